#include "sa/aliases.h"

#include "mad/attributes.h"
#include "sa/client.h"
#include "sa/groups.h"
#include "sa/ports.h"
#include "sa/reports.h"
#include "sa/services.h"
#include "sa/tables.h"

#include <errno.h>
#include <infiniband/umad_sm.h>
#include <utlist.h>

enum {
	BLOCK_NUMBER_AT = 2,
	GUIDS_AT = 8,
	STRIDE = GUIDS_AT + SMP_DATA_SIZE,
	GUIDS_PER_BLOCK = 8,
	TABLE_BLOCKS = 32,
	HAS_LID_AND_BLOCK = 3,
	FIRST_GUID_COMPONENT = 4,
};

/* A Set of one block in flight. There is at most one for each block, so that none overtakes. */
struct guid_write {
	struct sa *sa;
	struct host *host;
	uint8_t block;
	bool answers; /* the request below waits for it */
	struct mad_address from;
	uint8_t request[MAD_SIZE];
	uint8_t record[STRIDE];
	struct guid_write *prev, *next; /* of the host */
};

static struct alias *find_index(const struct host *host, uint32_t index)
{
	struct alias *alias = host->aliases;

	while (alias && alias->index != index)
		alias = alias->next;
	return alias;
}

static bool is_taken(const struct sa *sa, uint64_t guid)
{
	return port_alias(sa, guid) || lr_find_end(sa->snapshot->topology, guid) != LR_NONE;
}

static uint32_t table_size(const struct sa *sa, uint32_t end)
{
	return LR_MAX(1, attribute_get(port_info_of(sa->snapshot, end), IB_PORT_GUID_CAP_F));
}

static void mark_unwritten(struct host *host, uint32_t index)
{
	host->unwritten_blocks |= UINT32_C(1) << index / GUIDS_PER_BLOCK;
}

static void add_alias(struct sa *sa, struct host *host, uint8_t index, uint64_t guid)
{
	struct alias *alias = lr_alloc(1, sizeof(*alias));

	alias->guid = guid;
	alias->host = host;
	alias->index = index;
	HASH_ADD(hh, sa->aliases, guid, sizeof(alias->guid), alias);
	DL_APPEND(host->aliases, alias);
	mark_unwritten(host, index);
	sa->counters.aliases++;
	sa_registry_changed(sa);
}

/* Its services stay, out of sight, in case it is set again. */
static void suspend_alias(struct sa *sa, const struct snapshot *snapshot, struct alias *alias)
{
	struct host *host = alias->host;

	groups_drop_host(sa, host, alias->guid);
	if (alias->acknowledged)
		reports_post_port(sa, TRAP_PORT_WENT, snapshot, host->end, alias->guid);
	mark_unwritten(host, alias->index);
	HASH_DEL(sa->aliases, alias);
	DL_DELETE(host->aliases, alias);
	sa->counters.aliases--;
	free(alias);
	sa_registry_changed(sa);
}

static void remove_alias(struct sa *sa, struct alias *alias)
{
	services_drop_host(sa, alias->host, alias->guid);
	suspend_alias(sa, sa->snapshot, alias);
}

static void encode_block(const struct sa *sa, uint32_t end, uint32_t block, uint8_t *guids)
{
	const struct host *host = sa->hosts[end];

	memset(guids, 0, SMP_DATA_SIZE);
	if (block == 0)
		put_be64(guids, sa_end(sa, end)->guid);
	for (const struct alias *alias = host ? host->aliases : NULL; alias; alias = alias->next)
		if (alias->index / GUIDS_PER_BLOCK == block)
			put_be64(guids + 8 * (alias->index % GUIDS_PER_BLOCK), alias->guid);
}

static void settle_block(struct sa *sa, struct host *host, uint8_t block, bool accepted)
{
	struct alias *alias;
	struct alias *following;

	DL_FOREACH_SAFE (host->aliases, alias, following) {
		if (alias->index / GUIDS_PER_BLOCK != block || alias->acknowledged)
			continue;
		alias->acknowledged = accepted;
		if (accepted)
			reports_post_port(sa, TRAP_PORT_CAME, sa->snapshot, host->end, alias->guid);
		else
			remove_alias(sa, alias);
	}
	if (accepted)
		return;
	host->unwritten_blocks &= ~(UINT32_C(1) << block);
	client_complain(sa, host->end, COMPLAINT_ALIAS,
			"refused its alias GUIDs; its virtual functions cannot use the fabric");
}

static void on_written(void *context, const struct mad_reply *reply)
{
	struct guid_write *write = context;
	struct request request = { .sa = write->sa, .mad = write->request, .from = &write->from };

	DL_DELETE(write->host->guid_writes, write);
	if (reply->error == -ETIMEDOUT) {
		/* The requester asks again, and so does the next snapshot. */
		mark_unwritten(write->host, write->block * GUIDS_PER_BLOCK);
	} else {
		settle_block(write->sa, write->host, write->block, !reply->error);
		if (write->answers)
			client_answer(&request, reply->error ? SA_DENIED : SA_OK,
				      reply->error ? NULL : write->record, STRIDE);
	}
	free(write);
}

static bool is_being_written(const struct host *host, uint32_t block)
{
	const struct guid_write *write = host->guid_writes;

	while (write && write->block != block)
		write = write->next;
	return write != NULL;
}

static struct guid_write *write_block(struct sa *sa, struct host *host, uint8_t block)
{
	struct guid_write *write = lr_alloc(1, sizeof(*write));
	struct smp_request smp = snapshot_smp(sa->snapshot, sa->fabric, sa_end(sa, host->end)->port,
					      UMAD_SM_ATTR_GUID_INFO, block);

	write->sa = sa;
	write->host = host;
	write->block = block;
	DL_APPEND(host->guid_writes, write);
	host->unwritten_blocks &= ~(UINT32_C(1) << block);
	smp.set = true;
	encode_block(sa, host->end, block, smp.data);
	mad_send_smp(sa->port, &smp, on_written, write);
	return write;
}

void aliases_write(struct sa *sa, struct host *host)
{
	for (uint8_t block = 0; host->unwritten_blocks && block < TABLE_BLOCKS; block++)
		if ((host->unwritten_blocks >> block & 1) && !is_being_written(host, block))
			write_block(sa, host, block);
}

void sa_port_reset(struct sa *sa, uint64_t port_guid)
{
	uint32_t end = sa->aliases ? lr_find_end(sa->snapshot->topology, port_guid) : LR_NONE;

	if (end == LR_NONE || !sa->hosts[end])
		return;
	for (const struct alias *alias = sa->hosts[end]->aliases; alias; alias = alias->next)
		mark_unwritten(alias->host, alias->index);
	aliases_write(sa, sa->hosts[end]);
}

/* From the LID and the index, so that another manager would hand out the same one. */
static uint64_t assign_guid(const struct sa *sa, const struct host *host, uint8_t index)
{
	uint64_t guid = (uint64_t)UMAD_OPENIB_OUI << 40 | sa_end(sa, host->end)->lid << 8 | index;

	while (is_taken(sa, guid))
		guid += 1 << 24;
	return guid;
}

/* Returns the GUID that the slot was given: one of ours for 0, and 0 for one that is in use. */
static uint64_t set_slot(struct sa *sa, struct host *host, uint8_t index, uint64_t guid)
{
	struct alias *present = find_index(host, index);

	if (present && (!guid || guid == present->guid))
		return present->guid;
	if (guid && is_taken(sa, guid))
		return 0;
	if (present)
		remove_alias(sa, present);
	if (!guid)
		guid = assign_guid(sa, host, index);
	add_alias(sa, host, index, guid);
	return guid;
}

static uint64_t clear_slot(struct sa *sa, struct host *host, uint8_t index, uint64_t guid)
{
	struct alias *present = find_index(host, index);

	(void)guid;
	if (present)
		remove_alias(sa, present);
	return 0;
}

static uint16_t check_change(const struct request *request, uint32_t end, uint8_t slots)
{
	uint32_t first = request->data[BLOCK_NUMBER_AT] * GUIDS_PER_BLOCK;

	if (!request_has(request, HAS_LID_AND_BLOCK) || !slots)
		return SA_TOO_FEW_COMPONENTS;
	if (end == LR_NONE)
		return SA_NO_RECORDS;
	if (!request->trusted && end != request->end)
		return SA_DENIED;
	for (uint32_t slot = 0; slot < GUIDS_PER_BLOCK; slot++)
		if ((slots >> slot & 1) &&
		    (first + slot == 0 || first + slot >= table_size(request->sa, end)))
			return SA_INVALID;
	return SA_OK;
}

/* The answer waits until the port has taken the block. */
static uint16_t change(const struct request *request, uint8_t *record,
		       uint64_t (*change_slot)(struct sa *, struct host *, uint8_t, uint64_t))
{
	struct sa *sa = request->sa;
	uint32_t end = port_by_lid(sa, get_be16(request->data));
	uint8_t block = request->data[BLOCK_NUMBER_AT];
	uint8_t slots = request->mask >> FIRST_GUID_COMPONENT;
	uint16_t status = check_change(request, end, slots);

	if (status != SA_OK)
		return status;

	struct host *host = port_host(sa, end);

	if (is_being_written(host, block))
		return SA_ANSWER_LATER; /* to the copy in hand, or to the requester's next try */
	memcpy(record, request->data, BLOCK_NUMBER_AT + 1);
	encode_block(sa, end, block, record + GUIDS_AT);
	for (size_t slot = 0, at = GUIDS_AT; slot < GUIDS_PER_BLOCK; slot++, at += 8)
		if (slots >> slot & 1)
			put_be64(record + at, change_slot(sa, host, block * GUIDS_PER_BLOCK + slot,
							  get_be64(request->data + at)));

	struct guid_write *write = write_block(sa, host, block);

	write->answers = true;
	write->from = *request->from;
	memcpy(write->request, request->mad, MAD_SIZE);
	memcpy(write->record, record, STRIDE);
	return SA_ANSWER_LATER;
}

static uint16_t set(const struct request *request, uint8_t *record)
{
	return change(request, record, set_slot);
}

static uint16_t clear(const struct request *request, uint8_t *record)
{
	return change(request, record, clear_slot);
}

static void visit(struct query *query, uint32_t end, uint32_t other)
{
	const struct sa *sa = query->request.sa;
	uint32_t size = request_sees(&query->request, end) ? table_size(sa, end) : 0;
	uint8_t record[STRIDE] = { 0 };

	(void)other;
	for (uint32_t block = 0; block * GUIDS_PER_BLOCK < size; block++) {
		put_be16(record, sa_end(sa, end)->lid);
		record[BLOCK_NUMBER_AT] = block;
		encode_block(sa, end, block, record + GUIDS_AT);
		query_offer(query, record);
	}
}

const struct table sa_guid_info_records = {
	.attribute = UMAD_SA_ATTR_GUID_INFO_REC,
	.stride = STRIDE,
	.widths = (const uint16_t[]){ 16, 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64, 0 },
	.plan = query_plan_by_lid,
	.visit = visit,
	.set = set,
	.remove = clear,
};

void aliases_drop_host(struct sa *sa, const struct snapshot *snapshot, struct host *host)
{
	struct alias *alias;
	struct alias *following;

	DL_FOREACH_SAFE (host->aliases, alias, following)
		suspend_alias(sa, snapshot, alias);
	host->unwritten_blocks = 0;
	while (host->guid_writes) {
		struct guid_write *write = host->guid_writes;

		host->guid_writes = write->next;
		mad_cancel(sa->port, write);
		free(write);
	}
}

void aliases_yield(struct sa *sa, uint64_t guid)
{
	struct alias *alias = port_alias(sa, guid);

	if (alias)
		remove_alias(sa, alias);
}

void aliases_export_host(const struct host *host, struct registry *registry)
{
	for (const struct alias *alias = host->aliases; alias; alias = alias->next)
		registry->aliases[registry->alias_count++] =
			(struct alias_record){ host->guid, alias->guid, alias->index };
}

void aliases_import(struct sa *sa, const struct alias_record *saved)
{
	uint32_t end = port_by_guid(sa, saved->port_guid);

	if (end != LR_NONE && saved->guid && saved->index && saved->index < table_size(sa, end) &&
	    !is_taken(sa, saved->guid) && !find_index(port_host(sa, end), saved->index))
		add_alias(sa, port_host(sa, end), saved->index, saved->guid);
}
