#include "model/snapshot.h"

#include "config/policy.h"
#include "libroute/plan/plan.h"
#include "mad/attributes.h"
#include "model/fabric.h"

#include <infiniband/umad_types.h>
#include <stdlib.h>

const char *trouble_kind_name(enum trouble_kind kind)
{
	static const char *const names[] = {
		[TROUBLE_UNRESPONSIVE] = "mute",
		[TROUBLE_DUPLICATE_GUID] = "duplicate_guid",
		[TROUBLE_SET_FAILED] = "set_failed",
		[TROUBLE_UNUSABLE] = "unusable",
		[TROUBLE_SILENT_CABLE] = "mute",
		[TROUBLE_LIMITED] = "limited",
		[TROUBLE_SLOW] = "slow",
		[TROUBLE_ADAPTIVE_ROUTING] = "adaptive_routing",
		[TROUBLE_DRAINED] = "drained_not_ready",
	};

	return names[kind];
}

struct details *details_new(const struct lr_topology *topology)
{
	struct details *details = lr_alloc(1, sizeof(*details));

	atomic_init(&details->references, 1);
	details->nodes = lr_alloc(topology->node_count, sizeof(*details->nodes));
	details->ports = lr_alloc(topology->port_count, sizeof(*details->ports));
	return details;
}

void details_unref(struct details *details)
{
	if (!details || atomic_fetch_sub(&details->references, 1) > 1)
		return;
	free(details->nodes);
	free(details->ports);
	free(details->pkeys);
	free(details->troubles);
	free(details);
}

uint16_t snapshot_pkey_index(const struct snapshot *snapshot, uint16_t pkey)
{
	const struct details *details = snapshot->details;
	const struct port_detail *port =
		&details->ports[snapshot->topology->ends[snapshot->local_end].port];
	uint16_t found = 0;

	for (uint16_t i = 0; i < port->pkey_count; i++) {
		uint16_t held = details->pkeys[port->first_pkey + i];

		if (held == (pkey | PKEY_FULL))
			return i;
		if (held == (pkey & PKEY_BASE))
			found = i;
	}
	return found;
}

uint16_t snapshot_pkey_index_to(const struct snapshot *snapshot, uint32_t end, uint16_t index)
{
	const struct details *details = snapshot->details;
	const struct port_detail *port =
		&details->ports[snapshot->topology->ends[snapshot->local_end].port];

	if (index < port->pkey_count &&
	    policy_may_talk(snapshot->policy, snapshot->local_end, end,
			    details->pkeys[port->first_pkey + index] & PKEY_BASE))
		return index;
	return snapshot_pkey_index(snapshot, PKEY_DEFAULT);
}

struct mad_address snapshot_address_of(const struct snapshot *snapshot, uint32_t end)
{
	const struct lr_routes *routes = snapshot->routes;

	return (struct mad_address){
		.qp = 1,
		.qkey = UMAD_QKEY,
		.lid = routes ? lr_path_dlid(routes, snapshot->local_end, end)
			      : snapshot->topology->ends[end].lid,
		.sl = routes ? lr_path_sl(routes, snapshot->local_end, end) : 0,
		.pkey_index = snapshot_pkey_index(snapshot, PKEY_DEFAULT),
	};
}

/* A port is no member of a partition for whose key it has no room. */
static struct policy *policy_in_force(const struct snapshot *parts)
{
	const struct lr_topology *topology = parts->policy->topology;
	const struct details *details = parts->details;

	if (!details || topology != parts->topology || parts->policy->partition_count == 1)
		return policy_ref(parts->policy);

	struct held_pkeys *tables = lr_alloc(topology->end_count, sizeof(*tables));

	for (uint32_t end = 0; end < topology->end_count; end++) {
		uint32_t port = topology->ends[end].port;

		if (port != LR_NONE && details->pkeys)
			tables[end] = (struct held_pkeys){
				details->pkeys + details->ports[port].first_pkey,
				details->ports[port].pkey_count,
				attribute_get(details->nodes[topology->ports[port].node].node_info,
					      IB_NODE_PARTITION_CAP_F)
			};
	}

	struct policy *policy = policy_fit(parts->policy, tables);

	free(tables);
	return policy;
}

struct snapshot *snapshot_new(const struct snapshot *parts)
{
	struct snapshot *snapshot = lr_alloc(1, sizeof(*snapshot));

	atomic_init(&snapshot->references, 1);
	snapshot->generation = parts->generation;
	snapshot->wall_ms = parts->wall_ms;
	snapshot->local_end = parts->local_end;
	snapshot->topology = lr_topology_ref(parts->topology);
	snapshot->routes = parts->routes ? lr_routes_ref(parts->routes) : NULL;
	snapshot->multicast = parts->multicast ? lr_multicast_ref(parts->multicast) : NULL;
	snapshot->plan = parts->plan ? lr_plan_ref(parts->plan) : NULL;
	snapshot->config = parts->config ? config_ref(parts->config) : NULL;
	snapshot->policy = parts->policy ? policy_in_force(parts) : NULL;
	snapshot->details = parts->details;
	if (parts->details)
		atomic_fetch_add(&parts->details->references, 1);
	snapshot->end_by_lid = lr_ends_by_lid(parts->topology);
	return snapshot;
}

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
	atomic_fetch_add(&snapshot->references, 1);
	return snapshot;
}

void snapshot_unref(struct snapshot *snapshot)
{
	if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) > 1)
		return;
	lr_topology_unref(snapshot->topology);
	lr_routes_unref(snapshot->routes);
	lr_multicast_unref(snapshot->multicast);
	lr_plan_unref(snapshot->plan);
	details_unref(snapshot->details);
	config_unref(snapshot->config);
	policy_unref(snapshot->policy);
	free(snapshot->end_by_lid);
	free(snapshot);
}

struct smp_route snapshot_route_to(const struct snapshot *snapshot, uint32_t port)
{
	const struct lr_topology *topology = snapshot->topology;
	const struct lr_port *wanted = &topology->ports[port];

	if (wanted->node < topology->switch_count)
		return snapshot->details->nodes[wanted->node].route;
	if (wanted->peer == LR_NONE || wanted->end == snapshot->local_end)
		return (struct smp_route){ 0 };

	const struct lr_port *before = &topology->ports[wanted->peer];
	struct smp_route route = snapshot->details->nodes[before->node].route;

	if (route.hops < SMP_MAX_HOPS)
		route.port[route.hops++] = before->number;
	return route;
}

struct smp_request snapshot_smp(const struct snapshot *snapshot, const struct fabric *fabric,
				uint32_t port, uint16_t attribute, uint32_t modifier)
{
	const struct lr_topology *topology = snapshot->topology;
	const struct lr_node *node = &topology->nodes[topology->ports[port].node];
	uint32_t holder = node->type == LR_NODE_SWITCH ? node->first_port : port;

	return (struct smp_request){
		.route = snapshot_route_to(snapshot, port),
		.target = node->guid,
		.m_key = fabric_m_key(fabric, topology->ports[holder].guid),
		.modifier = modifier,
		.attribute = attribute,
	};
}
