#include "libroute/plan/failures.h"

#include "libroute/plan/outage.h"
#include "libroute/tables/score.h"
#include "tests/unit/routed.h"

#include <stdlib.h>

/* The long way, as `route --fail` goes it. */
static void assert_as_planned(const struct lr_plan *plan, const struct lr_policy *policy,
			      const struct lr_failure *failure)
{
	struct lr_topology *rest = lr_topology_after(plan->topology, &failure->victim, 1, 0);
	struct lr_plan *after;
	struct lr_error error;

	lr_plan_after(plan, rest, policy, &(struct lr_plan_options){ .threads = 1 }, &after,
		      &error);
	assert_int_equal(failure->hosts_cut_off, plan->topology->host_count - rest->host_count);
	assert_int_equal(!after, failure->error != NULL);
	if (after) {
		uint64_t *loads = lr_port_loads(after->written, 1);

		assert_int_equal(failure->max_load,
				 lr_max_load(rest, loads, lr_fastest_trunk(plan->topology)));
		free(loads);
	}
	lr_plan_unref(after);
	lr_topology_unref(rest);
}

static void check(struct lr_topology *topology, const struct lr_policy *policy)
{
	struct lr_plan *plan;
	struct lr_error error;

	if (lr_plan_make(topology, policy, NULL, NULL, &plan, &error))
		fail_msg("%s", error.text);
	for (int switches = 0; switches < 2; switches++) {
		struct lr_failures failures = lr_try_failures(
			plan, policy, &(struct lr_plan_options){ .threads = 3 }, switches);

		assert_int_equal(failures.count,
				 switches ? topology->switch_count
					  : topology->cable_count - topology->end_port_count);
		for (const struct lr_failure *at = failures.items;
		     at < failures.items + failures.count; at++) {
			assert_as_planned(plan, policy, at);
			assert_true(at == failures.items ||
				    at[-1].hosts_cut_off > at->hosts_cut_off ||
				    (at[-1].hosts_cut_off == at->hosts_cut_off &&
				     at[-1].max_load >= at->max_load));
		}
		lr_failures_clear(&failures);
	}
	lr_plan_unref(plan);
	lr_topology_unref(topology);
}

static void each_failure_is_as_the_planner_has_it(void **state)
{
	static const struct {
		const char *shape, *engine;
		uint8_t lmc;
	} cases[] = {
		{ "fat-tree levels=3 radix=6 aggregation=1", "auto", 0 },
		{ "fat-tree radix=8 failed=30%", "auto", 0 },
		{ "fat-tree radix=8 parallel=2", "ftree", 1 },
		{ "fat-tree radix=6", "minhop", 0 },
		{ "torus sides=4x3 failed=9", "updn", 0 },
		{ "random switches=24 degree=3", "updn", 1 },
		{ "fat-tree levels=3 radix=6 failed=10%", "updn", 0 },
		{ "random switches=10", "auto", 0 },
		{ "random switches=12 degree=3", "renamed", 2 },
		{ "ring switches=1", "auto", 0 },
	};

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++)
		check(routed_fabric(cases[i].shape, i, cases[i].lmc),
		      &(struct lr_policy){
			      .engines = cases[i].engine, .lmc = cases[i].lmc, .lmc_set = true });
}

static void so_it_is_with_a_drain_and_a_slow_cable(void **state)
{
	struct lr_topology *topology = routed_fabric("ring switches=6", 1, 0);
	struct lr_port *slow = &topology->ports[topology->link_port[0]];
	struct lr_drain drain = { topology->nodes[3].guid,
				  topology->link_port[topology->first_link[3]], false };

	(void)state;
	slow->lanes = topology->ports[slow->peer].lanes = 1;
	check(topology,
	      &(struct lr_policy){ .engines = "updn", .drains = &drain, .drain_count = 1 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_failure_is_as_the_planner_has_it),
		cmocka_unit_test(so_it_is_with_a_drain_and_a_slow_cable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
