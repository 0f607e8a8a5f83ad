#include "daemon/read_back.h"

#include <stdlib.h>
#include <utlist.h>

enum { READERS = 8 }; /* they share the window with the sweep */

struct read_back {
	struct read_back **list, *prev, *next;
	struct scheduler *scheduler;
	struct snapshot *snapshot; /* at the start, for its ports and the ways to them */
	struct stray_keys *found;
	struct manager_reply reply;
	uint32_t capacity, next_end, busy;
	struct reader {
		struct read_back *owner;
		struct snapshot *before; /* the latest when the block was asked for */
		uint32_t end, block;
	} readers[READERS];
};

static void read_back_free(struct read_back *reading)
{
	DL_DELETE(*reading->list, reading);
	for (uint32_t i = 0; i < READERS; i++)
		snapshot_unref(reading->readers[i].before);
	snapshot_unref(reading->snapshot);
	free(reading);
}

void read_back_free_all(struct read_back **list)
{
	while (*list)
		read_back_free(*list);
}

/* While a sweep runs, a key that the port is known to hold may be on its way out. */
static bool may_hold(const struct snapshot *snapshot, uint64_t guid, uint16_t pkey, bool sweeping)
{
	uint32_t end = lr_find_present_end(snapshot->topology, guid);

	if (end == LR_NONE)
		return true;

	const struct details *details = snapshot->details;
	const struct port_detail *port = &details->ports[snapshot->topology->ends[end].port];

	for (uint32_t i = 0; sweeping && i < port->pkey_count; i++)
		if (details->pkeys[port->first_pkey + i] == pkey)
			return true;
	return policy_membership(snapshot->policy, end, pkey) &
	       (pkey & PKEY_FULL ? MEMBER_FULL : MEMBER_BOTH);
}

static void note(struct read_back *reading, uint64_t guid, uint16_t pkey)
{
	struct stray_keys *found = reading->found;

	found->items =
		lr_grow(found->items, found->count, &reading->capacity, sizeof(*found->items));
	found->items[found->count++] = (struct stray_key){ guid, pkey };
}

static void ask_next(struct reader *reader);

static void answered(void *context, const struct mad_reply *reply)
{
	struct reader *reader = context;
	struct read_back *reading = reader->owner;
	const struct subnet *subnet = reading->scheduler->subnet;
	uint64_t guid = reading->snapshot->topology->ends[reader->end].guid;
	bool changing = is_sweeping(subnet) || subnet->snapshot != reader->before;

	for (size_t at = 0; !reply->error && at < SMP_DATA_SIZE; at += 2) {
		uint16_t pkey = reply->data[at] << 8 | reply->data[at + 1];

		if ((pkey & PKEY_BASE) && !may_hold(reader->before, guid, pkey, changing) &&
		    !may_hold(subnet->snapshot, guid, pkey, changing))
			note(reading, guid, pkey);
	}
	if (reply->error)
		note(reading, guid, 0);
	reader->block = reply->error ? UINT16_MAX : reader->block + 1;
	ask_next(reader);
}

/* A host that is not Active reaches nobody. */
static uint32_t blocks_of(const struct snapshot *snapshot, uint32_t end)
{
	const struct lr_topology *topology = snapshot->topology;
	uint32_t port = end < topology->end_count ? topology->ends[end].port : LR_NONE;

	if (port == LR_NONE ||
	    (topology->ports[port].number && topology->ports[port].state != LR_STATE_ACTIVE))
		return 0;

	uint32_t slots =
		attribute_get(snapshot->details->nodes[topology->ports[port].node].node_info,
			      IB_NODE_PARTITION_CAP_F);

	return (slots + PKEYS_PER_BLOCK - 1) / PKEYS_PER_BLOCK;
}

static void finish(struct read_back *reading)
{
	struct manager_reply reply = reading->reply;
	uint32_t strays = 0;

	for (uint32_t i = 0; i < reading->found->count; i++)
		strays += reading->found->items[i].pkey != 0;
	if (strays) {
		journal_event(reading->scheduler->subnet, LOG_ERR, "isolation", 0, 0,
			      "ports hold P_Keys that they were not given, %u in all: their tables "
			      "are written again",
			      strays);
		scheduler_want(reading->scheduler, WANT_PKEYS);
	}
	reading->found->read = true;
	read_back_free(reading);
	reply.done(reply.context, NULL);
}

static void ask_next(struct reader *reader)
{
	struct read_back *reading = reader->owner;
	const struct snapshot *snapshot = reading->snapshot;
	const struct subnet *subnet = reading->scheduler->subnet;

	for (; reader->block >= blocks_of(snapshot, reader->end); reader->block = 0) {
		if (reading->next_end < snapshot->topology->end_count) {
			reader->end = reading->next_end++;
			continue;
		}
		if (!--reading->busy)
			finish(reading);
		return;
	}

	struct smp_request smp =
		snapshot_smp(snapshot, &subnet->fabric, snapshot->topology->ends[reader->end].port,
			     IB_ATTR_PKEY_TBL, reader->block);

	snapshot_unref(reader->before);
	reader->before = snapshot_ref(subnet->snapshot);
	mad_send_smp(subnet->port, &smp, answered, reader);
}

void read_back_start(struct read_back **list, struct scheduler *scheduler, struct stray_keys *found,
		     struct manager_reply reply)
{
	struct read_back *reading = lr_alloc(1, sizeof(*reading));

	*reading = (struct read_back){ .list = list,
				       .scheduler = scheduler,
				       .snapshot = snapshot_ref(scheduler->subnet->snapshot),
				       .found = found,
				       .reply = reply,
				       .busy = READERS };
	DL_APPEND(*list, reading);
	for (uint32_t i = 0; i < READERS; i++) {
		reading->readers[i] = (struct reader){ .owner = reading, .end = LR_NONE };
		ask_next(&reading->readers[i]);
	}
}
