/*
 * Feeds the SA a sequence of steps. Each is a control byte and a MAD. The control byte names the
 * sender (bits 0 to 2) and what happens after the MAD (bits 3 to 5), and may put the sender's
 * GUID where a request usually has it (bit 6), so that mutations reach past the look-up.
 */
#include "tests/fuzz/target.h"
#include "tests/unit/sa_desk.h"

#include <string.h>

enum { STEP_SIZE = 1 + MAD_SIZE, MOST_STEPS = 24, OWN_GUID = 0x40 };
enum event { WAIT = 1, BOUNCE_HOST, RELOAD, RESTART, TOGGLE_MUTE, TRAP };

static void put_own_guid(union sa_request *request, uint64_t guid)
{
	uint16_t attribute = be16toh(request->packet.mad_hdr.attr_id);

	if (attribute == UMAD_SA_ATTR_PATH_REC)
		gid_put(request->path.sgid.raw, guid);
	if (attribute == UMAD_SA_ATTR_PATH_REC || attribute == UMAD_SA_ATTR_SERVICE_REC)
		gid_put(request->data + 8, guid);
	if (attribute == UMAD_SA_ATTR_MCMEMBER_REC)
		gid_put(request->member.portgid, guid);
}

static void bounce(struct desk *desk, uint32_t host)
{
	struct lr_topology *whole = lr_topology_ref(desk->snapshot->topology);

	desk_publish(desk, desk_without(whole, host));
	desk_publish(desk, whole);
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
	    after.subscriptions != before.subscriptions || after.aliases != before.aliases)
		abort();
	registry_free(&saved);
}

static void happen(struct desk *desk, enum event event, uint32_t host, const uint8_t *notice)
{
	static const char *const qos[] = { "qos", "TRUE", NULL };

	if (event == WAIT)
		fake_clock_run(desk->clock, 3 * US_PER_S);
	else if (event == BOUNCE_HOST && host)
		bounce(desk, host);
	else if (event == RELOAD)
		desk_configure(desk, qos, host % 2 ? "a=0x11, ipoib : ALL_CAS=full;" : NULL, NULL);
	else if (event == RESTART)
		restart(desk);
	else if (event == TOGGLE_MUTE)
		desk->mute = !desk->mute;
	else if (event == TRAP)
		sa_forward_trap(desk->sa, notice);
}

static void send_checked(struct desk *desk, uint32_t host, const union sa_request *request)
{
	uint32_t changes = desk->registry_changes;

	desk->answer_count = 0;
	desk_send(desk, desk_host(desk, host)->lid, request->mad);
	if (desk->answer_count && answer_read(desk->answer, desk->answer_length).status &&
	    desk->registry_changes != changes)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct desk *desk = desk_new(NULL);
	uint32_t count;

	desk_publish(desk, desk_fabric("fat-tree radix=4", 1));
	for (size_t at = 0; at < size && at < MOST_STEPS * STEP_SIZE; at += STEP_SIZE) {
		union sa_request request = { 0 };
		uint32_t host = data[at] & 7;

		memcpy(request.mad, data + at + 1, LR_MIN(size - at - 1, MAD_SIZE));
		request.packet.mad_hdr.mgmt_class = UMAD_CLASS_SUBN_ADM;
		if (data[at] & OWN_GUID)
			put_own_guid(&request, desk_host(desk, host)->guid);
		send_checked(desk, host, &request);
		happen(desk, data[at] >> 3 & 7, host, request.data);
	}
	fake_clock_run(desk->clock, US_PER_S);

	struct lr_group *groups = sa_multicast_groups(desk->sa, &count);

	sa_multicast_groups_free(groups, count);
	desk_free(desk);
	return 0;
}
