#include "daemon/tenancy.h"

#include "config/policy.h"
#include "daemon/journal.h"
#include "mad/attributes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

enum { MEMBERS_NAMED = 4 }; /* in an event */

struct tenant_batch *tenant_batch_new(struct subnet *subnet, struct tenant_batch **list)
{
	struct tenant_batch *batch = lr_alloc(1, sizeof(*batch));

	batch->subnet = subnet;
	batch->list = list;
	DL_APPEND(*list, batch);
	return batch;
}

void tenant_batch_free(struct tenant_batch *batch)
{
	DL_DELETE(*batch->list, batch);
	while (batch->count)
		free(batch->refusals[--batch->count]);
	tenants_unref(batch->result);
	free(batch);
}

static struct lr_label label_of(const struct subnet *subnet, uint64_t port_guid)
{
	const struct snapshot *snapshot = subnet->snapshot;
	uint32_t end = snapshot ? lr_find_present_end(snapshot->topology, port_guid) : LR_NONE;
	struct lr_label label;

	if (end != LR_NONE)
		return lr_end_label(snapshot->topology, end);
	snprintf(label.text, sizeof(label.text), "0x%016" PRIx64, port_guid);
	return label;
}

static int check_role(const struct subnet *subnet, struct lr_error *error)
{
	struct manager_record *records = NULL;
	uint64_t master = 0;

	if (is_master(subnet))
		return subnet->snapshot && subnet->snapshot->routes
			       ? 0
			       : lr_fail(error, -EAGAIN,
					 "the subnet is not up yet: see ibsmctl status");
	for (uint32_t i = subnet_managers(subnet, &records); i--;)
		if (!records[i].local && records[i].answers && records[i].state == SM_MASTER)
			master = records[i].guid;
	free(records);
	if (!master)
		return lr_fail(error, -EAGAIN, "this manager is %s, and knows of no master yet",
			       sm_state_name(subnet->status.state));
	return lr_fail(
		error, -EREMOTE,
		"this manager is %s: change tenants on the master, %s, port GUID 0x%016" PRIx64,
		sm_state_name(subnet->status.state), label_of(subnet, master).text, master);
}

/* A switch port with too small a table would have to stop checking the keys of its host. */
static uint32_t room_for_keys(const struct snapshot *snapshot, uint32_t end, bool *at_switch)
{
	const struct lr_topology *topology = snapshot->topology;
	const struct lr_port *port = &topology->ports[topology->ends[end].port];
	const struct node_detail *nodes = snapshot->details->nodes;
	uint32_t own = attribute_get(nodes[port->node].node_info, IB_NODE_PARTITION_CAP_F);
	uint32_t peer = port->peer == LR_NONE ? LR_NONE : topology->ports[port->peer].node;
	uint32_t far =
		peer < topology->switch_count && snapshot->config->part_enforce
			? attribute_get(nodes[peer].switch_info, IB_SW_PARTITION_ENFORCE_CAP_F)
			: 0;

	*at_switch = far && far < own;
	return *at_switch ? far : own;
}

/* `needed` are its memberships among the tenants. */
static int check_port(const struct subnet *subnet, const struct tenant_edit *edit, uint32_t end,
		      uint32_t needed, struct lr_error *error)
{
	const struct policy *policy = subnet->snapshot->policy;
	const struct partition *first = policy_partition(policy, policy->index0[end]);
	uint32_t count;
	const uint16_t *pkeys = policy_pkeys(policy, end, &count);
	bool at_switch;
	uint32_t room = room_for_keys(subnet->snapshot, end, &at_switch);

	while (count--)
		needed += !policy_partition(policy, pkeys[count])->tenant;
	if (needed > room)
		return lr_fail(error, -ENOSPC,
			       "%s would be in %u partitions, but the P_Key table of %s holds %u",
			       lr_end_label(policy->topology, end).text, needed,
			       at_switch ? "its switch port" : "its port", room);
	if (edit->index0 && first && !first->tenant && first->pkey != PKEY_DEFAULT)
		return lr_fail(error, -EEXIST, "%s gives index 0 of %s to \"%s\" (0x%04x)",
			       policy->config->partition_config_file,
			       lr_end_label(policy->topology, end).text, first->name, first->pkey);
	return 0;
}

/* Of a port that has yet to come, nothing is known. */
static int check_ports(const struct subnet *subnet, const struct tenants *before,
		       const struct tenants *after, const struct tenant_edit *edit,
		       struct lr_error *error)
{
	const struct lr_topology *topology = subnet->snapshot->topology;
	uint32_t *needed = lr_alloc(edit->guid_count, sizeof(*needed));
	int result = 0;

	for (uint32_t i = 0; edit->guid_count && i < after->member_count; i++) {
		const uint64_t *named = tenant_edit_find(edit, after->members[i].port_guid);

		if (named)
			needed[named - edit->guids]++;
	}
	for (uint32_t i = 0; !result && i < edit->guid_count; i++) {
		const struct tenant_member *held =
			tenants_member(before, edit->pkey, edit->guids[i]);
		uint32_t end = lr_find_present_end(topology, edit->guids[i]);

		if (end != LR_NONE && (!held || (edit->index0 && !held->index0)))
			result = check_port(subnet, edit, end, needed[i], error);
	}
	free(needed);
	return result;
}

static int try_wish(struct tenant_batch *batch, struct tenant_wish *wish, struct lr_error *error)
{
	struct tenants *next = NULL;
	int result = check_role(batch->subnet, error);

	if (!result)
		result = tenants_edit(batch->result, batch->subnet->config, wish->edit, &next,
				      error);
	if (!result && wish->edit->verb <= TENANT_REPLACE)
		result = check_ports(batch->subnet, batch->result, next, wish->edit, error);
	wish->changes = !result && !tenants_equal(batch->result, next);
	tenants_unref(wish->changes ? batch->result : next);
	if (wish->changes)
		batch->result = next;
	return result;
}

int tenant_batch_judge(struct tenant_batch *batch, struct intent_change *change,
		       struct lr_error *error)
{
	struct tenants *stored = subnet_tenants(batch->subnet);
	uint32_t kept = 0;

	batch->result = tenants_ref(stored);
	for (uint32_t i = 0; i < batch->count; i++) {
		struct tenant_wish wish = batch->wishes[i];

		wish.edit->failure = try_wish(batch, &wish, error);
		if (wish.edit->failure && batch->result == stored) {
			wish.reply.done(wish.reply.context, error);
			continue;
		}
		batch->refusals[kept] = wish.edit->failure ? lr_format("%s", error->text) : NULL;
		batch->wishes[kept++] = wish;
	}
	batch->count = kept;
	change->tenants = batch->result;
	return !kept ? -EINVAL : batch->result == stored ? -EALREADY : 0;
}

static void journal_edit(struct subnet *subnet, const struct tenant_edit *edit)
{
	static const char *const verbs[] = { [TENANT_ADD] = "added",
					     [TENANT_REPLACE] = "replaced the members by",
					     [TENANT_REMOVE_MEMBERS] = "removed",
					     [TENANT_REMOVE] = "removed" };
	char *members = lr_format("%s", edit->guid_count	       ? ""
					: edit->verb == TENANT_REPLACE ? " none"
								       : " the partition");

	for (uint32_t i = 0; i < LR_MIN(edit->guid_count, MEMBERS_NAMED + 1); i++) {
		char *before = members;

		members = i < MEMBERS_NAMED
				  ? lr_format("%s%s %s", before, i ? "," : "",
					      label_of(subnet, edit->guids[i]).text)
				  : lr_format("%s and %u more", before, edit->guid_count - i);
		free(before);
	}
	journal_event(subnet, LOG_NOTICE, "tenant", 0, 0, "tenant %s (0x%04x): %s %s%s", edit->name,
		      edit->pkey, edit->who, verbs[edit->verb], members);
	free(members);
}

void tenant_batch_journal(const struct tenant_batch *batch)
{
	for (uint32_t i = 0; i < batch->count; i++)
		if (batch->wishes[i].changes)
			journal_edit(batch->subnet, batch->wishes[i].edit);
}

void tenant_batch_answer(void *context, const struct lr_error *error)
{
	struct tenant_batch *batch = context;

	/* The change is made, whatever else is wrong with the subnet. */
	if (error == &batch->subnet->status.problem)
		error = NULL;
	for (uint32_t i = 0; i < batch->count; i++) {
		const struct tenant_wish *wish = &batch->wishes[i];
		struct lr_error refusal;

		if (error)
			wish->edit->failure = -EIO;
		else if (batch->refusals[i])
			lr_error_set(&refusal, "%s", batch->refusals[i]);
		wish->reply.done(wish->reply.context,
				 error || !batch->refusals[i] ? error : &refusal);
	}
	tenant_batch_free(batch);
}
