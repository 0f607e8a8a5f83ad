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
	"isolation", SEVERITY_WARNING, "Tenants meet in a partition of the file",
	"Unless that is meant, make these ports limited members there, and reload."
};
static const struct check hidden_tenant = { "isolation", SEVERITY_ERROR,
					    "The configuration does not suit the tenants",
					    "Change it and reload, or remove the tenant." };

static void report_stray(struct diagnosis *diagnosis, const struct view *view,
			 const struct stray_key *stray)
{
	const struct partition *partition = policy_partition(view->snapshot->policy, stray->pkey);
	const struct lr_topology *topology = view->topology;
	uint32_t end = lr_find_end(topology, stray->port_guid);

	if (end == LR_NONE || topology->ends[end].port == LR_NONE)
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

/* A port of no tenant is the operator's: the manager, or storage that all tenants use. */
static void check_shared(struct diagnosis *diagnosis, const struct view *view,
			 const struct partition *shared)
{
	const struct policy *policy = view->snapshot->policy;
	const struct lr_topology *topology = view->topology;
	bool *met = lr_alloc(policy->partition_count, sizeof(*met));

	for (uint32_t end = 0; end < topology->end_count; end++)
		if (topology->ends[end].port != LR_NONE &&
		    policy_membership(policy, end, shared->pkey))
			mark_tenants(policy, end, met);
	for (uint32_t end = 0; end < topology->end_count; end++) {
		if (topology->ends[end].port == LR_NONE || end == view->snapshot->local_end ||
		    !(policy_membership(policy, end, shared->pkey) & MEMBER_FULL) ||
		    !mark_tenants(policy, end, NULL))
			continue;

		uint32_t other = 0;

		while (other < policy->partition_count &&
		       (!met[other] ||
			policy_membership(policy, end, policy->partitions[other].pkey)))
			other++;
		if (other < policy->partition_count)
			places_add(
				findings_add(diagnosis, &meeting,
					     "%s reaches tenant %s as a full member of %s (0x%04x)",
					     lr_end_label(topology, end).text,
					     policy->partitions[other].name, shared->name,
					     shared->pkey),
				topology, topology->ends[end].port);
	}
	free(met);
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
