#include "libroute/topology/lids.h"
#include "tests/unit/routed.h"

#include <errno.h>
#include <stdlib.h>

static void assign(struct lr_topology *topology, struct lr_lid_request request)
{
	struct lr_error error;

	if (lr_assign_lids(topology, &request, &error))
		fail_msg("%s", error.text);

	uint32_t *owner = lr_ends_by_lid(topology);

	for (uint32_t e = 0; e < topology->end_count; e++) {
		const struct lr_end *end = &topology->ends[e];

		if (end->kind == LR_DEST_ABSENT && !end->lid)
			continue;
		assert_int_equal(end->lmc, end->kind == LR_DEST_HOST ? request.lmc : 0);
		assert_int_equal(end->lid % (1 << end->lmc), 0);
		assert_in_range(end->lid, 1, LR_LID_LIMIT - 1);
		for (uint32_t i = 0; i < 1U << end->lmc; i++)
			assert_int_equal(owner[end->lid + i], e);
	}
	free(owner);
}

/* Three switches with two hosts each, and no LIDs. */
static struct lr_topology *blank(void)
{
	struct lr_topology *topology = routed_fabric("ring switches=3", 1, 0);

	for (uint32_t e = 0; e < topology->end_count; e++)
		topology->ends[e].lid = 0;
	return topology;
}

static struct lr_end *host(struct lr_topology *topology, uint32_t number)
{
	return &topology->ends[routed_host(topology, number / 2, number % 2)];
}

static void fresh_lids_go_out_by_leaf_and_by_pod(void **state)
{
	(void)state;
	struct lr_topology *topology = routed_fabric("fat-tree levels=3 radix=8", 1, 0);
	uint32_t block_of_pod[8] = { 0 };

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		const struct lr_end *ends = &topology->ends[topology->first_end[sw]];

		if (!lr_count_hosts(topology, sw))
			continue;

		uint32_t pod = strtoul(topology->nodes[sw].name + 4, NULL, 10) / 4;
		uint32_t block = (ends[0].lid - 1) / (4 * 5) + 1;

		for (uint32_t i = 1; i <= 4; i++)
			assert_int_equal(ends[i].lid, ends[0].lid + i);
		assert_true(!block_of_pod[pod] || block_of_pod[pod] == block);
		block_of_pod[pod] = block;
	}
	assert_int_equal(lr_top_lid(topology), topology->end_count);
	assign(topology, (struct lr_lid_request){ .lmc = 2, .reassign = true });
	assert_int_equal(lr_top_lid(topology), topology->switch_count + 4 * topology->host_count);
	lr_topology_unref(topology);
}

static void held_lids_stay_unless_they_are_invalid(void **state)
{
	(void)state;
	static const uint16_t held[] = { 100, 0xc000, 103, 2048, 100, 1022 };
	struct lr_topology *topology = blank();

	topology->nodes[1].lft_capacity = 1024;
	for (uint32_t i = 0; i < LR_COUNT(held); i++)
		host(topology, i)->lid = held[i];
	assign(topology, (struct lr_lid_request){ .lmc = 1 });
	assert_true(host(topology, 0)->lid == 100 || host(topology, 4)->lid == 100);
	assert_int_equal(host(topology, 5)->lid, 1022);
	for (uint32_t i = 1; i <= 3; i++)
		assert_true(host(topology, i)->lid < 20);
	assign(topology, (struct lr_lid_request){ .lmc = 1, .reassign = true });
	assert_true(lr_top_lid(topology) < 20);
	lr_topology_unref(topology);
}

static void rival_claims_go_to_the_port_in_service(void **state)
{
	(void)state;
	for (uint32_t flip = 0; flip < 2; flip++) {
		struct lr_topology *topology = blank();
		struct lr_end *running = host(topology, flip), *newcomer = host(topology, !flip);
		struct lr_end *rebooted = host(topology, 2), *moved = host(topology, 4);
		const struct lr_lease leases[] = { { running->guid, 50, 0, true },
						   { newcomer->guid, 55, 0, false },
						   { rebooted->guid, 60, 0, true },
						   { moved->guid, 70, 0, false },
						   { 0xaaaa, 80, 0, true } };

		running->lid = newcomer->lid = 50;
		host(topology, 3)->lid = 60;
		moved->lid = 71;
		host(topology, 5)->lid = 80;
		topology->ports[host(topology, 5)->port].state =
			flip ? LR_STATE_ACTIVE : LR_STATE_INIT;
		assign(topology, (struct lr_lid_request){ .leases = leases, .lease_count = 5 });
		assert_int_equal(running->lid, 50);
		assert_int_equal(newcomer->lid, 55);
		assert_int_equal(rebooted->lid, 60);
		assert_int_equal(moved->lid, 71);
		assert_int_equal(host(topology, 5)->lid == 80, flip);
		lr_topology_unref(topology);
	}
}

static void one_range_gives_way_to_several_single_lids(void **state)
{
	(void)state;
	struct lr_topology *topology = blank();

	host(topology, 0)->lid = 40;
	for (uint32_t sw = 0; sw < 3; sw++)
		topology->ends[topology->first_end[sw]].lid = 41 + sw;
	assign(topology, (struct lr_lid_request){ .lmc = 2 });
	for (uint32_t sw = 0; sw < 3; sw++)
		assert_int_equal(topology->ends[topology->first_end[sw]].lid, 41 + sw);
	lr_topology_unref(topology);
}

static void leases_of_absent_ports_are_given_up_last_and_oldest_first(void **state)
{
	(void)state;
	static const struct lr_lease leases[] = { { 0xa1, 2, 0, true }, { 0xa2, 1, 0, true } };

	for (uint32_t spare = 0; spare <= 2; spare++) {
		struct lr_topology *topology = blank();
		struct lr_builder *builder = lr_builder_from(topology);

		/* They take the two ports of one trunk. */
		lr_builder_disconnect(builder, 0, topology->link_port[0]);
		for (uint32_t i = 0, link = 0; i < LR_COUNT(leases); i++) {
			link = topology->link_reverse[link];
			lr_builder_add_absent(builder, leases[i].guid, leases[i].lid, 0,
					      topology->nodes[topology->link_peer[link]].guid,
					      topology->link_port[topology->link_reverse[link]]);
		}
		lr_builder_node(builder, 0)->lft_capacity = 10 + spare;
		lr_topology_unref(topology);
		topology = routed_finish(builder);
		assign(topology, (struct lr_lid_request){ .leases = leases, .lease_count = 2 });
		assert_int_equal(topology->ends[lr_find_end(topology, 0xa1)].lid,
				 spare > 1 ? 2 : 0);
		assert_int_equal(topology->ends[lr_find_end(topology, 0xa2)].lid,
				 spare > 0 ? 1 : 0);
		lr_topology_unref(topology);
	}
}

static void a_fabric_that_does_not_fit_is_explained(void **state)
{
	(void)state;
	struct lr_topology *topology = routed_fabric("fat-tree radix=32", 1, 0);
	struct lr_error error;

	assert_int_equal(lr_assign_lids(topology, &(struct lr_lid_request){ .lmc = 7 }, &error),
			 -ENOSPC);
	assert_mentions(error.text,
			"needs 65584 LIDs with lmc 7 and a subnet has 49151: lower lmc");
	topology->nodes[3].lft_capacity = 512;
	assert_int_equal(lr_assign_lids(topology, &(struct lr_lid_request){ 0 }, &error), -ENOSPC);
	assert_mentions(error.text, lr_node_label(topology, 3).text);
	assert_int_equal(lr_assign_lids(topology, &(struct lr_lid_request){ .lmc = 8 }, &error),
			 -EINVAL);
	lr_topology_unref(topology);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(fresh_lids_go_out_by_leaf_and_by_pod),
		cmocka_unit_test(held_lids_stay_unless_they_are_invalid),
		cmocka_unit_test(rival_claims_go_to_the_port_in_service),
		cmocka_unit_test(one_range_gives_way_to_several_single_lids),
		cmocka_unit_test(leases_of_absent_ports_are_given_up_last_and_oldest_first),
		cmocka_unit_test(a_fabric_that_does_not_fit_is_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
