/* Ports that can reach a tenant which they are not in. */
#include "config/policy.h"
#include "diag/checks.h"

#include <stdlib.h>

static const struct check stray_key = {
	"isolation", SEVERITY_ERROR, "Ports hold P_Keys that they were not given",
	"The manager writes their tables again now. If the keys come back, someone else knows the "
	"M_Key: change m_key."
};
static const struct check unread_table = {
	"isolation", SEVERITY_WARNING, "P_Key tables cannot be read back",
	"Nothing shows that these ports keep to their tenants. Check them, and run diag again."
};
static const struct check meeting = {
	"isolation", SEVERITY_WARNING, "Tenants meet in another partition",
	"Unless that is meant, make the tenants' ports limited members there, and reload. The "
	"manager's port is always a full one: keep it out of tenants."
};
static const struct check outsider = {
	"isolation", SEVERITY_WARNING, "Ports that are in no tenant can reach one",
	"Unless that is meant, as for storage, leave no host a full member there: see "
	"opensm-lite-tenants(7)."
};
static const struct check hidden_tenant = { "isolation", SEVERITY_ERROR,
					    "The configuration does not suit the tenants",
					    "Change it and reload, or remove the tenant." };

static void report_stray(struct diagnosis *diagnosis, const struct view *view,
			 const struct stray_key *stray)
{
	const struct partition *partition = policy_partition(view->snapshot->policy, stray->pkey);
	const struct lr_topology *topology = view->topology;
	uint32_t end = lr_find_present_end(topology, stray->port_guid);

	if (end == LR_NONE)
		return;

	struct lr_label port = lr_end_label(topology, end);

	places_add(stray->pkey
			   ? findings_add(diagnosis, &stray_key, "%s holds 0x%04x, a %s key of %s",
					  port.text, stray->pkey,
					  stray->pkey & PKEY_FULL ? "full" : "limited",
					  partition ? partition->name : "no partition")
			   : findings_add(diagnosis, &unread_table, "%s", port.text),
		   topology, topology->ends[end].port);
}

/* Marks the tenants that the end is in, if `marks` is given. Returns whether there are any. */
static bool mark_tenants(const struct policy *policy, uint32_t end, bool *marks)
{
	uint32_t count;
	bool any = false;

	for (const uint16_t *pkey = policy_pkeys(policy, end, &count); count--; pkey++) {
		const struct partition *partition = policy_partition(policy, *pkey);

		any |= partition->tenant;
		if (marks && partition->tenant)
			marks[partition - policy->partitions] = true;
	}
	return any;
}

/* Switches are the operator's, and so is the manager's port unless a tenant has it. */
static uint8_t host_membership(const struct view *view, uint32_t end, uint16_t pkey)
{
	const struct lr_end *host = &view->topology->ends[end];

	if (host->port == LR_NONE || host->kind == LR_DEST_SWITCH ||
	    (end == view->snapshot->local_end &&
	     !mark_tenants(view->snapshot->policy, end, NULL)) ||
	    view->topology->nodes[view->topology->ports[host->port].node].aggregation)
		return MEMBER_NONE;
	return policy_membership(view->snapshot->policy, end, pkey);
}

/* The first of the marked tenants that the end is not in, or NULL. */
static const struct partition *foreign_tenant(const struct policy *policy, uint32_t end,
					      const bool *marks)
{
	for (uint32_t i = 0; i < policy->partition_count; i++)
		if (marks[i] && !policy_membership(policy, end, policy->partitions[i].pkey))
			return &policy->partitions[i];
	return NULL;
}

/* A full member reaches all the others, and a limited one only those that are full. */
static void check_shared(struct diagnosis *diagnosis, const struct view *view,
			 const struct partition *shared)
{
	const struct policy *policy = view->snapshot->policy;
	const struct lr_topology *topology = view->topology;
	bool *with_any = lr_alloc(policy->partition_count, sizeof(*with_any));
	bool *with_full = lr_alloc(policy->partition_count, sizeof(*with_full));

	for (uint32_t end = 0; end < topology->end_count; end++) {
		uint8_t membership = host_membership(view, end, shared->pkey);

		if (membership)
			mark_tenants(policy, end, with_any);
		if (membership & MEMBER_FULL)
			mark_tenants(policy, end, with_full);
	}
	for (uint32_t end = 0; end < topology->end_count; end++) {
		uint8_t membership = host_membership(view, end, shared->pkey);
		bool full = membership & MEMBER_FULL;
		const struct partition *reached =
			membership ? foreign_tenant(policy, end, full ? with_any : with_full)
				   : NULL;

		if (reached)
			places_add(
				findings_add(diagnosis,
					     mark_tenants(policy, end, NULL) ? &meeting : &outsider,
					     "%s reaches tenant %s as a %s member of %s (0x%04x)",
					     lr_end_label(topology, end).text, reached->name,
					     full ? "full" : "limited", shared->name, shared->pkey),
				topology, topology->ends[end].port);
	}
	free(with_any);
	free(with_full);
}

void check_isolation(struct diagnosis *diagnosis, const struct view *view)
{
	const struct policy *policy = view->snapshot->policy;
	struct lr_error error;

	findings_checked(diagnosis, stray_key.name);
	for (uint32_t i = 0; i < view->strays.count; i++)
		report_stray(diagnosis, view, &view->strays.items[i]);
	for (uint32_t i = 0; i < policy->partition_count; i++)
		if (!policy->partitions[i].tenant && policy->partitions[i].full_count)
			check_shared(diagnosis, view, &policy->partitions[i]);
	if (tenants_check_config(policy->tenants, policy->config, &error))
		findings_add(diagnosis, &hidden_tenant, "%s", error.text);
}
