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

/* Up to this size, the planner is quick enough. */
enum { FEW_LINKS = 128 };

struct trial {
	const struct lr_plan *plan;
	const struct lr_policy *policy;
	const struct lr_plan_options *options;
	struct lr_topology
		*live; /* the plan's fabric as lr_topology_after gives it: all links up */
	struct lr_flows flows;
	uint32_t unit_mbps;
	bool shortcut;
	struct lr_failure *failures;
	uint32_t count;
	atomic_uint done;
};

/* What lr_topology_after gives, in a fraction of its time; or NULL if the fabric falls apart. */
static struct lr_topology *cut_trunk(const struct lr_topology *live, uint32_t port)
{
	struct lr_topology *rest = lr_topology_copy(live);
	uint32_t sides[] = { port, live->ports[port].peer };
	uint32_t *subnet = lr_alloc(live->end_count, sizeof(*subnet));

	for (size_t i = 0; i < LR_COUNT(sides); i++) {
		rest->ports[sides[i]].peer = rest->peer_switch[sides[i]] = LR_NONE;
		rest->ports[sides[i]].state = LR_STATE_DOWN;
	}
	rest->cable_count--;
	lr_choose_links(rest);
	if (lr_find_subnets(rest, subnet) > 1) {
		lr_topology_unref(rest);
		rest = NULL;
	}
	free(subnet);
	return rest;
}

/*
 * Under a switch order that flawless tables obey, the planner's answer is the host's repair, and
 * that always passes the proof, which would take most of the time.
 */
static bool allows_shortcut(const struct lr_plan *plan, const struct lr_policy *policy)
{
	const struct lr_routes *routes = plan->routes;

	return routes->switch_order && !routes->repairer && !routes->link_rank &&
	       !lr_uses_vls(routes) && !plan->verdict.violation_count && !policy->qos.check;
}

static struct lr_routes *find_routes(const struct trial *trial, struct lr_topology *rest,
				     bool shortcut, struct lr_error *error)
{
	struct lr_routes *installed = trial->plan->routes, *routes = NULL;
	struct lr_plan_options options = { .flags = LR_WITHOUT_WRITES, .threads = 1 };
	struct lr_plan *after;

	if (shortcut && rest->switch_count)
		routes = lr_repair(&(struct lr_repair){ .topology = rest,
							.base = installed,
							.installed = installed,
							.order = installed->switch_order,
							.policy_sls = trial->policy->sls });
	if (routes || lr_plan_after(trial->plan, rest, trial->policy, &options, &after, error))
		return routes;
	routes = lr_routes_ref(after->written);
	lr_plan_unref(after);
	return routes;
}

static struct lr_failure try_failure(const struct trial *trial, struct lr_target victim,
				     bool shortcut)
{
	const struct lr_topology *whole = trial->plan->topology;
	struct lr_topology *rest =
		victim.port == LR_NONE ? NULL : cut_trunk(trial->live, victim.port);
	struct lr_error error;

	if (!rest)
		rest = lr_topology_after(whole, &victim, 1, trial->policy->manager_guid);

	struct lr_routes *routes = find_routes(trial, rest, shortcut, &error);
	uint64_t *loads = routes ? lr_loads_after(&trial->flows, routes) : NULL;
	struct lr_failure failure = {
		.victim = victim,
		.hosts_cut_off = whole->host_count - rest->host_count,
		.max_load = routes ? lr_max_load(rest, loads, trial->unit_mbps) : UINT64_MAX,
		.error = routes ? NULL : lr_format("%s", error.text),
	};

	free(loads);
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
		.shortcut = topology->link_count > FEW_LINKS && allows_shortcut(plan, policy),
		.failures = lr_alloc(ports + 1, sizeof(struct lr_failure)),
	};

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
