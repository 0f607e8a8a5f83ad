/* Hosts that cannot join the groups of their partitions, because their links are too small. */
#include "config/policy.h"
#include "diag/checks.h"
#include "libroute/tables/walk.h"
#include "libroute/topology/codes.h"

#include <arpa/inet.h>

static const struct check too_small = {
	"group_members", SEVERITY_ERROR, "Links are below the MTU or rate of a multicast group",
	"These ports cannot join it, and IPoIB stays down without its broadcast group. Mend the "
	"link, or lower mtu or rate in partitions.conf and reload."
};

/* Without a policy, the group is the default partition's, of which every port is a member. */
static void check_group(struct diagnosis *diagnosis, const struct lr_topology *topology,
			const struct policy *policy, const struct group_record *group)
{
	uint32_t mtu = mtu_code_bytes(group->mtu), mbps = rate_code_mbps(group->rate);
	char mgid[INET6_ADDRSTRLEN];

	inet_ntop(AF_INET6, group->mgid, mgid, sizeof(mgid));
	for (uint32_t end = 0; end < topology->end_count; end++) {
		uint32_t index = topology->ends[end].port;

		if (index == LR_NONE || topology->ends[end].kind != LR_DEST_HOST)
			continue;

		const struct lr_port *port = &topology->ports[index];
		uint32_t own_mtu = lr_port_mtu(topology, port), own_mbps = lr_port_mbps(port);

		if (((own_mtu && own_mtu < mtu) || (own_mbps && own_mbps < mbps)) &&
		    (!policy || policy_membership(policy, end, group->pkey) != MEMBER_NONE))
			places_add(findings_add(diagnosis, &too_small,
						"%s has %u bytes and %g Gb/s; group %s needs %u "
						"bytes and %g Gb/s",
						lr_port_label(topology, index).text, own_mtu,
						own_mbps / 1000.0, mgid, mtu, mbps / 1000.0),
				   topology, index);
	}
}

/* A group that a host has created is only for those who want it. */
void check_groups(struct diagnosis *diagnosis, const struct view *view)
{
	const struct registry *registry = &view->registry;

	if (registry->group_count || view->probe.default_group.mtu)
		findings_checked(diagnosis, too_small.name);
	if (view->probe.default_group.mtu)
		check_group(diagnosis, view->topology, NULL, &view->probe.default_group);
	for (uint32_t i = 0; i < registry->group_count; i++) {
		const struct group_record *group = &registry->groups[i];

		if (group->permanent &&
		    (!view->hides_partitions || (group->pkey & PKEY_BASE) == PKEY_DEFAULT))
			check_group(diagnosis, view->topology, view->snapshot->policy, group);
	}
}
