#include "libroute/plan/failures.h"

#include "libroute/base/parallel.h"
#include "libroute/plan/outage.h"
#include "libroute/repair/repair.h"
#include "libroute/tables/reload.h"
#include "libroute/tables/score.h"
#include "libroute/topology/builder.h"

#include <stdlib.h>
#include <string.h>

/* So many of the worst cases go through the planner even if the shortcut found them. */
enum { CONFIRMED = 4 };

struct trial {
	const struct lr_plan *plan;
	const struct lr_policy *policy;
	const struct lr_plan_options *options;
	struct lr_topology *live; /* the whole fabric, as from lr_topology_after */
	struct lr_flows flows;
	uint32_t unit_mbps;
	double *slowness; /* [switch port]; 0 unless it is a trunk */
	bool shortcut;
	bool weighs_flows; /* a repair weighs no traffic but that of `flows` */
	struct lr_failure *failures;
	uint32_t count;
	atomic_uint done;
};

static uint32_t find_link(const struct lr_topology *topology, const struct lr_port *port)
{
	uint32_t link = topology->first_link[port->node];

	while (topology->link_port[link] != port->number)
		link++;
	return link;
}

/* As lr_choose_links after the loss of a trunk, where every trunk was a link. */
static void drop_links(struct lr_topology *topology, const struct lr_port *port)
{
	uint32_t near = find_link(topology, port), far = topology->link_reverse[near], kept = 0;

	for (uint32_t link = 0; link < topology->link_count; link++) {
		uint32_t back = topology->link_reverse[link];

		topology->link_peer[kept] = topology->link_peer[link];
		topology->link_port[kept] = topology->link_port[link];
		topology->link_reverse[kept] = back - (back > near) - (back > far);
		kept += link != near && link != far;
	}
	topology->link_count = kept;
	for (uint32_t sw = 0; sw <= topology->switch_count; sw++)
		topology->first_link[sw] -=
			(topology->first_link[sw] > near) + (topology->first_link[sw] > far);
}

/* What lr_topology_after gives, in a fraction of its time; or NULL if the fabric falls apart. */
static struct lr_topology *cut_trunk(const struct lr_topology *live, uint32_t port)
{
	struct lr_topology *rest = lr_topology_copy(live);
	uint32_t sides[] = { port, live->ports[port].peer };

	for (size_t i = 0; i < LR_COUNT(sides); i++) {
		rest->ports[sides[i]].peer = rest->peer_switch[sides[i]] = LR_NONE;
		rest->ports[sides[i]].state = LR_STATE_DOWN;
	}
	rest->cable_count--;
	if (live->link_count == 2 * (live->cable_count - live->end_port_count))
		drop_links(rest, &live->ports[port]);
	else
		lr_choose_links(rest);
	if (lr_count_subnets(rest) > 1) {
		lr_topology_unref(rest);
		rest = NULL;
	}
	return rest;
}

/*
 * Under a switch order that flawless tables obey, the planner's answer is the host's repair, and
 * that always passes the proof, which would take most of the time.
 */
static bool allows_shortcut(const struct lr_plan *plan, const struct lr_policy *policy)
{
	const struct lr_routes *routes = plan->routes;

	return routes == plan->written && routes->switch_order && !routes->repairer &&
	       !routes->link_rank && !lr_uses_vls(routes) && !plan->verdict.violation_count &&
	       !policy->qos.check;
}

/* It also counts hosts that are away and, without path LIDs, every LID of a host. */
static bool repair_weighs_flows(const struct lr_routes *routes)
{
	for (uint32_t e = 0; e < routes->topology->end_count; e++) {
		const struct lr_end *end = &routes->topology->ends[e];

		if (end->kind == LR_DEST_ABSENT || !end->lid || (end->lmc && !routes->path_lid))
			return false;
	}
	return true;
}

/* Hosts send by that entry, or the root does: to give it a way, sound entries may have to turn. */
static bool can_move_load(const void *context, uint32_t sw, uint32_t lid)
{
	const struct lr_flows *flows = context;
	const struct lr_routes *routes = flows->routes;
	uint32_t at = routes->switch_order[0];

	if (flows->hosts[(size_t)sw * routes->lid_count + lid])
		return true;
	while (at != sw && at != LR_NONE)
		at = lr_next_switch(routes->topology, at, lr_lft(routes, at)[lid]);
	return at == sw;
}

/* Right for the traffic between hosts; or NULL. */
static struct lr_routes *take_shortcut(const struct trial *trial, struct lr_topology *rest,
				       bool only_trunk_lost)
{
	struct lr_routes *installed = trial->plan->routes;

	return lr_repair(&(struct lr_repair){
		.topology = rest,
		.base = installed,
		.installed = installed,
		.order = installed->switch_order,
		.policy_sls = trial->policy->sls,
		.matters = only_trunk_lost && trial->weighs_flows ? can_move_load : NULL,
		.context = &trial->flows,
	});
}

static struct lr_routes *ask_planner(const struct trial *trial, struct lr_topology *rest,
				     struct lr_error *error)
{
	struct lr_plan_options options = { .flags = LR_WITHOUT_WRITES, .threads = 1 };
	struct lr_plan *after;

	if (lr_plan_after(trial->plan, rest, trial->policy, &options, &after, error))
		return NULL;

	struct lr_routes *routes = lr_routes_ref(after->written);

	lr_plan_unref(after);
	return routes;
}

/* As lr_max_load, whose search for the speeds would take as long as a repair. */
static uint64_t find_max_load(const struct trial *trial, const struct lr_routes *routes)
{
	uint32_t ports = lr_switch_port_count(trial->live);
	uint64_t *loads = lr_loads_after(&trial->flows, routes);
	double most = 0;

	if (lr_switch_port_count(routes->topology) == ports)
		for (uint32_t p = 0; p < ports; p++)
			most = LR_MAX(most, (double)loads[p] * trial->slowness[p]);
	else
		most = (double)lr_max_load(routes->topology, loads, trial->unit_mbps);
	free(loads);
	return (uint64_t)(most + 0.5);
}

static struct lr_failure try_failure(const struct trial *trial, struct lr_target victim,
				     bool shortcut)
{
	const struct lr_topology *whole = trial->plan->topology;
	struct lr_topology *rest =
		victim.port == LR_NONE ? NULL : cut_trunk(trial->live, victim.port);
	bool only_trunk_lost = rest;
	struct lr_routes *routes = NULL;
	struct lr_error error;

	if (!rest)
		rest = lr_topology_after(whole, &victim, 1, trial->policy->manager_guid);
	if (shortcut && rest->switch_count)
		routes = take_shortcut(trial, rest, only_trunk_lost);
	if (!routes)
		routes = ask_planner(trial, rest, &error);

	struct lr_failure failure = {
		.victim = victim,
		.hosts_cut_off = whole->host_count - rest->host_count,
		.max_load = routes ? find_max_load(trial, routes) : UINT64_MAX,
		.error = routes ? NULL : lr_format("%s", error.text),
	};

	lr_routes_unref(routes);
	lr_topology_unref(rest);
	return failure;
}

static void run_task(void *context, uint32_t index, uint32_t worker)
{
	struct trial *trial = context;
	struct lr_failure *failure = &trial->failures[index];

	free(failure->error);
	*failure = try_failure(trial, failure->victim, trial->shortcut);

	uint32_t done = ++trial->done;

	if (!worker && trial->options->progress)
		trial->options->progress(trial->options->context, "trying failures", done,
					 trial->count);
}

static int compare_failures(const void *one, const void *other, void *nodes)
{
	const struct lr_failure *a = one, *b = other;
	const struct lr_node *all = nodes;

	if (a->hosts_cut_off != b->hosts_cut_off)
		return a->hosts_cut_off > b->hosts_cut_off ? -1 : 1;
	if (a->max_load != b->max_load)
		return a->max_load > b->max_load ? -1 : 1;

	int order = strverscmp(all[a->victim.node].name, all[b->victim.node].name);

	if (order || a->victim.node == b->victim.node)
		return order ? order
			     : (a->victim.port > b->victim.port) -
				       (a->victim.port < b->victim.port);
	return a->victim.node > b->victim.node ? 1 : -1;
}

static void try_all(struct trial *trial)
{
	trial->done = 0;
	lr_parallel_for(lr_workers(trial->options->threads), trial->count, run_task, trial);
	qsort_r(trial->failures, trial->count, sizeof(*trial->failures), compare_failures,
		trial->plan->topology->nodes);
}

static bool planner_agrees(const struct trial *trial)
{
	bool agrees = true;

	for (uint32_t i = 0; agrees && i < LR_MIN(trial->count, CONFIRMED); i++) {
		struct lr_failure planned = try_failure(trial, trial->failures[i].victim, false);

		agrees = planned.max_load == trial->failures[i].max_load;
		free(planned.error);
	}
	return agrees;
}

/* A cable goes by its end on the switch whose name comes first. */
static bool names_trunk(const struct lr_topology *topology, uint32_t port)
{
	uint32_t peer = topology->peer_switch[port];

	if (peer == LR_NONE)
		return false;

	int order = strverscmp(topology->nodes[topology->ports[port].node].name,
			       topology->nodes[peer].name);

	return order ? order < 0 : port < topology->ports[port].peer;
}

struct lr_failures lr_try_failures(const struct lr_plan *plan, const struct lr_policy *policy,
				   const struct lr_plan_options *options, bool switches)
{
	const struct lr_topology *topology = plan->topology;
	uint32_t ports = lr_switch_port_count(topology);
	struct trial trial = {
		plan,
		policy,
		options,
		.live = lr_topology_after(topology, NULL, 0, policy->manager_guid),
		.flows = lr_flows_of(plan->written),
		.unit_mbps = lr_fastest_trunk(topology),
		.slowness = lr_alloc(ports + 1, sizeof(double)),
		.weighs_flows = repair_weighs_flows(plan->routes),
		.shortcut = allows_shortcut(plan, policy),
		.failures = lr_alloc(ports + 1, sizeof(struct lr_failure)),
	};

	for (uint32_t p = 0; p < ports; p++)
		if (topology->peer_switch[p] != LR_NONE)
			trial.slowness[p] = lr_slowness(topology, p, trial.unit_mbps);
	for (uint32_t p = 0; p < ports; p++)
		if (switches ? !topology->ports[p].number : names_trunk(topology, p))
			trial.failures[trial.count++].victim =
				(struct lr_target){ topology->ports[p].node,
						    switches ? LR_NONE : p };
	try_all(&trial);
	if (trial.shortcut && !planner_agrees(&trial)) {
		trial.shortcut = false;
		try_all(&trial);
	}
	free(trial.slowness);
	lr_flows_clear(&trial.flows);
	lr_topology_unref(trial.live);
	return (struct lr_failures){ trial.failures, trial.count };
}

void lr_failures_clear(struct lr_failures *failures)
{
	for (uint32_t i = 0; i < failures->count; i++)
		free(failures->items[i].error);
	free(failures->items);
	*failures = (struct lr_failures){ 0 };
}
