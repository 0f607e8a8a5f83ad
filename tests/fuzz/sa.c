/*
 * An episode is steps, each a control byte and a MAD. The control byte names the sender (bits 0 to
 * 2) and what happens after the MAD (bits 3 to 5). It may put real GUIDs where a request usually
 * has them (bit 6), so that mutations reach past the look-up, and make the rest of the episode part
 * of the request (bit 7), as RMPP can.
 */
#include "tests/fuzz/series.h"
#include "tests/unit/sa_desk.h"

#include <err.h>
#include <string.h>

enum { STEP_SIZE = 1 + MAD_SIZE, REAL_GUIDS = 0x40, LONG = 0x80, HOSTS = 8, PAUSE_US = 1000 };
enum event { WAIT = 1, BOUNCE_HOST, RELOAD, RESTART, TOGGLE_MUTE, TRAP, TOGGLE_GRH };
enum { MULTIPATH_GIDS_AT = offsetof(union sa_request, data) + 24 };

static const char *const partitions[] = {
	NULL,
	"a=0x11, ipoib : ALL_CAS=full;",
	"Default=0x7fff, ipoib : ALL=limited, SELF=full; a=0x11, ipoib : ALL_CAS=limited, "
	"SELF=full;",
};

/* A variant is the policy at the start. Snapshots are made once, since routing takes long. */
struct world {
	struct desk *desk;
	struct {
		struct snapshot *whole, *without[2];
	} snapshots[LR_COUNT(partitions)];
	uint32_t policy;
};

static void put_guids(const struct desk *desk, uint32_t host, uint8_t *mad, size_t length)
{
	union sa_request *request = (union sa_request *)mad;
	uint16_t attribute = be16toh(request->packet.mad_hdr.attr_id);
	uint64_t guid = desk_host(desk, host)->guid;

	if (attribute == UMAD_SA_ATTR_PATH_REC) {
		gid_put(request->path.sgid.raw, guid);
		gid_put(request->path.dgid.raw,
			desk_host(desk, request->path.dgid.raw[GID_SIZE - 1] % HOSTS)->guid);
	}
	if (attribute == UMAD_SA_ATTR_SERVICE_REC)
		gid_put(request->data + 8, guid);
	if (attribute == UMAD_SA_ATTR_MCMEMBER_REC)
		gid_put(request->member.portgid, guid);
	if (attribute == UMAD_SA_ATTR_MULTI_PATH_REC)
		for (size_t at = MULTIPATH_GIDS_AT; at + GID_SIZE <= length; at += GID_SIZE)
			gid_put(mad + at,
				desk_host(desk, (host + mad[at + GID_SIZE - 1]) % HOSTS)->guid);
}

static void publish(struct desk *desk, struct snapshot *snapshot)
{
	struct snapshot *before = desk->snapshot;

	desk->snapshot = snapshot_ref(snapshot);
	sa_publish(desk->sa, snapshot);
	snapshot_unref(before);
}

/* Aborts unless the registry agrees with the counters and survives a restart. */
static void restart(struct desk *desk)
{
	struct sa_counters before = sa_counters(desk->sa);
	struct registry saved;

	sa_export(desk->sa, &saved);
	sa_publish(desk->sa, NULL);
	sa_import(desk->sa, &saved);
	sa_publish(desk->sa, desk->snapshot);

	struct sa_counters after = sa_counters(desk->sa);

	if (saved.member_count != before.members || saved.service_count != before.services ||
	    after.groups != before.groups || after.members != before.members ||
	    after.subscriptions != before.subscriptions || after.aliases != before.aliases) {
		warnx("before and after a restart: groups %u, %u; members %u, %u; subscriptions "
		      "%u, %u; "
		      "aliases %u, %u",
		      before.groups, after.groups, before.members, after.members,
		      before.subscriptions, after.subscriptions, before.aliases, after.aliases);
		abort();
	}
	registry_free(&saved);
}

static void happen(struct world *world, enum event event, uint32_t host, const uint8_t *notice)
{
	struct desk *desk = world->desk;

	if (event == WAIT)
		fake_clock_run(desk->clock, 3 * US_PER_S);
	else if (event == BOUNCE_HOST)
		publish(desk, world->snapshots[world->policy].without[host % 2]);
	else if (event == RELOAD)
		world->policy = host % LR_COUNT(partitions);
	else if (event == RESTART)
		restart(desk);
	else if (event == TOGGLE_MUTE)
		desk->mute = !desk->mute;
	else if (event == TRAP)
		sa_forward_trap(desk->sa, notice);
	else if (event == TOGGLE_GRH)
		desk->source_guid = desk->source_guid ? 0 : desk_host(desk, host)->guid;
	if (event == BOUNCE_HOST || event == RELOAD)
		publish(desk, world->snapshots[world->policy].whole);
}

/* A request that is refused must change nothing. */
static void send_checked(struct desk *desk, uint32_t host, const uint8_t *mad, size_t length)
{
	struct mad_address from = { .qp = desk->qp,
				    .lid = desk_host(desk, host)->lid,
				    .has_grh = desk->source_guid };
	const struct transport_listener *listener = &desk->transport.listener;
	uint32_t changes = desk->registry_changes;

	gid_put(from.gid, desk->source_guid);
	desk->answer_count = 0;
	listener->received(listener->context, &from, mad, length, false);
	if (desk->answer_count && answer_read(desk->answer, desk->answer_length).status &&
	    desk->registry_changes != changes)
		abort();
}

static void play(void *context, const uint8_t *episode, size_t size)
{
	struct world *world = context;

	for (size_t at = 0, taken; at < size; at += 1 + taken) {
		uint8_t control = episode[at];
		uint32_t host = control % HOSTS;

		taken = control & LONG ? size - at - 1 : LR_MIN(size - at - 1, MAD_SIZE);

		/* Of its exact size, so that reading beyond it is caught. */
		size_t length = LR_MAX(taken, MAD_SIZE);
		uint8_t *mad = memcpy(lr_alloc(length, 1), episode + at + 1, taken);

		mad[offsetof(struct umad_hdr, mgmt_class)] = UMAD_CLASS_SUBN_ADM;
		if (control & REAL_GUIDS)
			put_guids(world->desk, host, mad, length);
		send_checked(world->desk, host, mad, length);
		happen(world, control >> 3 & 7, host, mad + offsetof(union sa_request, data));
		free(mad);
	}
	fake_clock_run(world->desk->clock, PAUSE_US);
}

static void *open_world(uint8_t variant)
{
	static const char *const qos[] = { "qos", "TRUE", NULL };
	struct world *world = lr_alloc(1, sizeof(*world));
	struct desk *desk = desk_new(NULL);
	struct lr_topology *whole = desk_fabric("fat-tree radix=4", 1);

	for (uint32_t i = 0; i < LR_COUNT(partitions); i++) {
		desk_configure(desk, i ? qos : NULL, partitions[i], NULL);
		for (uint32_t odd = 0; odd < 2; odd++) {
			desk_publish(desk, desk_without(whole, 2 - odd));
			world->snapshots[i].without[odd] = snapshot_ref(desk->snapshot);
		}
		desk_publish(desk, lr_topology_ref(whole));
		world->snapshots[i].whole = snapshot_ref(desk->snapshot);
	}
	lr_topology_unref(whole);
	world->desk = desk;
	world->policy = variant;
	publish(desk, world->snapshots[variant].whole);
	return world;
}

static void close_world(void *context)
{
	struct world *world = context;
	uint32_t count;

	fake_clock_run(world->desk->clock, US_PER_S);

	struct lr_group *groups = sa_multicast_groups(world->desk->sa, &count);

	sa_multicast_groups_free(groups, count);
	desk_free(world->desk);
	for (uint32_t i = 0; i < LR_COUNT(partitions); i++) {
		snapshot_unref(world->snapshots[i].whole);
		snapshot_unref(world->snapshots[i].without[0]);
		snapshot_unref(world->snapshots[i].without[1]);
	}
	free(world);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct series series = {
		.variants = LR_COUNT(partitions), open_world, play, close_world
	};

	series_play(&series, data, size);
	return 0;
}
