/* Multicast trees. */
#include "tests/unit/site.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_MEMBERS = 160 };

static const char tree[] = "fat-tree levels=3 radix=6";

struct party {
	struct lr_group group;
	struct lr_member members[MOST_MEMBERS];
};

static void join(struct party *party, uint64_t guid, bool receives)
{
	party->group.members = party->members;
	party->members[party->group.member_count++] = (struct lr_member){ guid, receives };
}

static uint64_t host_on(const struct site *site, const char *name)
{
	return site->plan->ends[routed_host(site->plan, site_node(site, name), 0)].guid;
}

static void spread(const struct lr_multicast *multicast, uint16_t mlid, const struct lr_port *in,
		   uint32_t *copies, uint32_t hops)
{
	const struct lr_topology *topology = multicast->topology;
	const struct lr_branch *branch = lr_find_branch(multicast, in->node, mlid);

	assert_true(hops < topology->switch_count);
	for (uint32_t number = 0; branch && number < 256; number++) {
		if (!(branch->ports[number / 64] >> number % 64 & 1) || number == in->number)
			continue;
		assert_true(number <= topology->nodes[in->node].port_count);

		const struct lr_port *out = lr_node_port(topology, in->node, number);
		const struct lr_port *far = number ? &topology->ports[out->peer] : out;

		assert_true(!number || out->peer != LR_NONE);
		if (far->end != LR_NONE)
			copies[far->end]++;
		else
			spread(multicast, mlid, far, copies, hops + 1);
	}
}

static uint32_t present_end(const struct lr_topology *topology, uint64_t guid)
{
	uint32_t e = lr_find_end(topology, guid);

	return e == LR_NONE || topology->ends[e].kind == LR_DEST_ABSENT ? LR_NONE : e;
}

/* From each member, each other receiver gets one copy, and nobody else gets any. */
static void assert_delivers(const struct lr_multicast *multicast, const struct lr_group *group)
{
	const struct lr_topology *topology = multicast->topology;
	size_t size = topology->end_count * sizeof(uint32_t);

	for (uint32_t i = 0; i < group->member_count; i++) {
		uint32_t from = present_end(topology, group->members[i].guid);

		if (from == LR_NONE)
			continue;

		const struct lr_end *end = &topology->ends[from];
		uint32_t *copies = lr_alloc(1, size), *expected = lr_alloc(1, size);

		for (uint32_t j = 0; j < group->member_count; j++) {
			uint32_t to = present_end(topology, group->members[j].guid);

			if (to != LR_NONE && to != from)
				expected[to] |= group->members[j].receives;
		}
		spread(multicast, group->mlid, lr_node_port(topology, end->sw, end->switch_port),
		       copies, 0);
		assert_memory_equal(copies, expected, size);
		free(expected);
		free(copies);
	}
}

/* Takes over `previous`. */
static struct lr_multicast *route(const struct lr_routes *routes, const struct lr_group *groups,
				  uint32_t count, struct lr_multicast *previous)
{
	struct lr_multicast *multicast;
	struct lr_error error;

	if (lr_route_multicast(routes, groups, count, previous, &multicast, &error))
		fail_msg("%s", error.text);
	lr_multicast_unref(previous);
	assert_false(switches_loop(routes, multicast));
	for (uint32_t g = 0; g < count && !multicast->split_count; g++)
		assert_delivers(multicast, &groups[g]);
	return multicast;
}

static void assert_within(const struct lr_multicast *part, const struct lr_multicast *whole)
{
	for (uint32_t i = 0; i < part->branch_count; i++) {
		const struct lr_branch *branch = &part->branches[i];
		const struct lr_branch *other = lr_find_branch(whole, branch->sw, branch->mlid);

		assert_non_null(other);
		assert_int_equal(branch->ports[0] & ~other->ports[0], 0);
	}
}

static struct site *boot(const char *shape, uint64_t seed)
{
	struct site *site = site_open(shape, seed, 0, "ftree,updn");

	site->unchecked = true;
	site_settle(site);
	return site;
}

static void random_groups_are_served_through_faults(void **state)
{
	(void)state;
	static const char *const shapes[] = { tree, "torus sides=4x4", "random",
					      "fat-tree parallel=2 pods=4" };

	for (uint32_t round = 0; round < 16; round++) {
		struct site *site = boot(shapes[round % 4], round);
		const struct lr_topology *plan = site->plan;
		struct party parties[4] = { 0 };
		struct lr_group groups[LR_COUNT(parties)];
		struct lr_multicast *multicast = NULL;

		site->orderless = round % 8 >= 4;
		for (uint32_t step = 0; step < 8; step++) {
			for (size_t g = 0; g < LR_COUNT(parties); g++) {
				parties[g].group.mlid = LR_FIRST_MLID + 5 * g;
				parties[g].group.member_count -= step % 3 == 2;
				for (size_t i = 0; i <= g; i++)
					join(&parties[g],
					     plan->ends[routed_random(site->seed, plan->end_count)]
						     .guid,
					     routed_random(site->seed, 4));
				groups[g] = parties[g].group;
			}
			site->cut[site_trunk(site, routed_random(site->seed, plan->link_count))] =
				step % 2;
			site->gone[1 + routed_random(site->seed, plan->node_count - 1)] =
				step % 3 == 1;
			site_settle(site);
			multicast = route(site->update.routes, groups, LR_COUNT(groups), multicast);
			assert_true(site->orderless || !multicast->split_count);
		}
		lr_multicast_unref(multicast);
		site_close(site);
	}
}

static void a_join_only_adds_and_a_leave_only_takes_away(void **state)
{
	(void)state;
	struct site *site = boot(tree, 1);
	struct party party = { .group.mlid = LR_FIRST_MLID };
	uint32_t count = site->plan->end_count;
	struct lr_multicast *before = route(site->update.routes, &party.group, 1, NULL);

	for (uint32_t step = 0; step < 2 * count; step++) {
		if (step < count) {
			join(&party, site->plan->ends[site->plan->ends_by_guid[step]].guid, true);
		} else {
			party.group.members++;
			party.group.member_count--;
		}

		struct lr_multicast *after =
			route(site->update.routes, &party.group, 1, lr_multicast_ref(before));

		assert_within(step < count ? before : after, step < count ? after : before);
		lr_multicast_unref(before);
		before = after;
	}
	assert_int_equal(before->branch_count, 0);
	lr_multicast_unref(before);
	site_close(site);
}

static void groups_spread_over_the_top_and_stay_low_when_they_can(void **state)
{
	(void)state;
	struct site *site = boot(tree, 1);
	struct party far = { 0 }, near = { 0 };
	struct lr_group groups[180];
	uint32_t root = site->update.routes->switch_order[0], cores = 0;

	assert_true(root != site_node(site, "leaf7") && root != site_node(site, "leaf16"));
	join(&far, host_on(site, "leaf7"), true);
	join(&far, host_on(site, "leaf16"), true);
	join(&near, host_on(site, "leaf7"), true);
	join(&near, host_on(site, "leaf8"), true);
	for (size_t g = 0; g < LR_COUNT(groups); g++) {
		groups[g] = g % 2 ? far.group : near.group;
		groups[g].mlid = LR_FIRST_MLID + g;
	}

	struct lr_multicast *multicast = route(site->update.routes, groups, LR_COUNT(groups), NULL);

	assert_int_equal(multicast->branch_count, 90 * 5 + 90 * 3);
	for (uint32_t sw = 0; sw < site->plan->switch_count; sw++) {
		if (strncmp(site->plan->nodes[sw].name, "core", 4) != 0)
			continue;
		assert_in_range(multicast->first_branch[sw + 1] - multicast->first_branch[sw], 3,
				20);
		cores++;
	}
	assert_int_equal(cores, 9);
	lr_multicast_unref(multicast);
	site_close(site);
}

static void a_small_mft_is_avoided_or_reported(void **state)
{
	(void)state;
	struct site *site = boot("fat-tree radix=4", 1);
	struct lr_topology *topology = site->update.routes->topology;
	struct party party = { .group.mlid = LR_FIRST_MLID + 32 };

	join(&party, host_on(site, "leaf1"), true);
	join(&party, host_on(site, "leaf2"), true);
	for (uint32_t small = 1; small < 4; small++) {
		topology->nodes[site_node(site, "spine0")].mft_capacity = small & 1 ? 32 : 33;
		topology->nodes[site_node(site, "spine1")].mft_capacity = small & 2 ? 32 : 33;

		struct lr_multicast *multicast = route(site->update.routes, &party.group, 1, NULL);

		for (uint32_t i = 0; i < multicast->branch_count; i++)
			assert_int_not_equal(
				topology->nodes[multicast->branches[i].sw].mft_capacity, 32);
		assert_int_equal(multicast->split_count, small == 3);
		assert_true(small < 3 || multicast->split[0] == party.group.mlid);
		lr_multicast_unref(multicast);
	}
	site_close(site);
}

/* Neither gives a switch order, and the routes of both have a cycle on one VL. */
static void engines_without_a_turn_rule_get_proven_trees(void **state)
{
	(void)state;
	static const char *const cases[][2] = { { "ring", TEST_ENGINE_DIR "/dateline.so" },
						{ "fat-tree radix=16", "minhop" } };

	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct lr_routes *routes = routed_by(routed_fabric(cases[i][0], 1, 0), cases[i][1]);
		struct party party = { .group.mlid = LR_FIRST_MLID };
		struct lr_multicast *multicast;
		struct lr_verdict verdict;
		struct lr_error error = { "" };

		assert_true(switches_loop(routes, NULL));
		for (uint32_t e = 0; e < routes->topology->end_count; e++)
			if (routes->topology->ends[e].kind == LR_DEST_HOST)
				join(&party, routes->topology->ends[e].guid, true);
		assert_int_equal(
			lr_route_multicast(routes, &party.group, 1, NULL, &multicast, &error), 0);
		assert_string_equal(error.text, "");
		assert_delivers(multicast, &party.group);
		lr_verify(routes, &(struct lr_proof_options){ .multicast = multicast }, &verdict);
		assert_true(verdict.verified);
		lr_verdict_clear(&verdict);
		lr_multicast_unref(multicast);
		lr_routes_unref(routes);
	}
}

static void a_wrong_or_repeated_mlid_is_refused(void **state)
{
	(void)state;
	struct lr_routes *routes = routed_by(routed_fabric("ring", 1, 0), "updn");
	static const uint16_t mlids[] = { 0xbfff, 0xffff, LR_FIRST_MLID };

	for (size_t i = 0; i < LR_COUNT(mlids); i++) {
		const struct lr_group groups[] = { { .mlid = LR_FIRST_MLID },
						   { .mlid = mlids[i] } };
		struct lr_multicast *multicast;
		struct lr_error error;

		assert_int_equal(lr_route_multicast(routes, groups, 2, NULL, &multicast, &error),
				 -EINVAL);
		assert_mentions(error.text, "MLID");
	}
	lr_routes_unref(routes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_groups_are_served_through_faults),
		cmocka_unit_test(a_join_only_adds_and_a_leave_only_takes_away),
		cmocka_unit_test(groups_spread_over_the_top_and_stay_low_when_they_can),
		cmocka_unit_test(a_small_mft_is_avoided_or_reported),
		cmocka_unit_test(engines_without_a_turn_rule_get_proven_trees),
		cmocka_unit_test(a_wrong_or_repeated_mlid_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
