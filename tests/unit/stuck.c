/* Routes that have to cross switches which take no tables, and what they must then do without. */
#include "libroute/plan/plan.h"
#include "tests/unit/routed.h"

#include <stdlib.h>

/* Behind port 1 of the switch at OPEN is something out of sight. Places count along the ring. */
enum { SWITCHES = 7, OPEN = 4, UNSEEN_PORT = 1 };

struct ring {
	struct lr_topology *topology;
	uint32_t at[SWITCHES];
	struct lr_routes *held;
	struct lr_installed_lft lfts[SWITCHES];
	struct lr_branch branches[SWITCHES];
	uint32_t branch_count;
	struct lr_policy policy;
	struct lr_multicast *mfts;
	struct lr_plan *plan;
};

static uint32_t find_place(const struct lr_topology *topology, uint32_t place)
{
	uint32_t sw = 0;

	while (strtoul(topology->nodes[sw].name + 2, NULL, 10) != place)
		sw++;
	return sw;
}

static uint8_t port_towards(const struct lr_topology *topology, uint32_t from, uint32_t to)
{
	uint8_t number = 1;

	while (lr_next_switch(topology, find_place(topology, from), number) !=
	       find_place(topology, to % SWITCHES))
		number++;
	return number;
}

/* With `cut`, it is a line. Its switches hold the routes that they would get. */
static struct ring ring_new(bool cut, uint8_t lmc)
{
	struct lr_topology *whole = routed_fabric("ring switches=7 hosts=2", 1, lmc);
	struct lr_builder *builder = lr_builder_from(whole);

	if (cut) {
		lr_builder_disconnect(builder, find_place(whole, SWITCHES - 1),
				      port_towards(whole, SWITCHES - 1, 0));
		lr_builder_remove_node(
			builder,
			whole->ports[lr_node_port(whole, find_place(whole, OPEN), UNSEEN_PORT)
					     ->peer]
				.node);
	}
	lr_topology_unref(whole);

	struct ring ring = { routed_finish(builder), .policy.engines = "updn" };
	struct lr_topology *topology = ring.topology;

	for (struct lr_port *port = topology->ports; port < topology->ports + topology->port_count;
	     port++)
		port->state = port->peer != LR_NONE || port->number == UNSEEN_PORT ? LR_STATE_ACTIVE
										   : LR_STATE_DOWN;
	ring.held = routed_by(lr_topology_ref(topology), "updn");
	for (uint32_t sw = 0; sw < SWITCHES; sw++) {
		ring.at[sw] = find_place(topology, sw);
		ring.lfts[sw] =
			(struct lr_installed_lft){ .entries = lr_lft(ring.held, sw),
						   .blocks = ring.held->lid_count / LR_LFT_BLOCK };
	}
	return ring;
}

static void make_plan(struct ring *ring)
{
	struct lr_error error;

	ring->mfts = lr_multicast_new(ring->topology,
				      lr_copy(ring->branches, SWITCHES, sizeof(*ring->branches)),
				      ring->branch_count);
	assert_int_equal(
		lr_plan_make(ring->topology, &ring->policy,
			     &(struct lr_installed){ .lfts = ring->lfts, .mfts = ring->mfts },
			     &(struct lr_plan_options){ .flags = LR_PORTS_AS_FOUND }, &ring->plan,
			     &error),
		0);
}

static void ring_end(struct ring *ring)
{
	lr_plan_unref(ring->plan);
	lr_multicast_unref(ring->mfts);
	lr_routes_unref(ring->held);
	lr_topology_unref(ring->topology);
}

static uint16_t lid_at(const struct ring *ring, uint32_t place)
{
	return ring->topology->ends[routed_host(ring->topology, ring->at[place], 0)].lid;
}

/* A bit for each place whose host the switch at `from` has an entry for. */
static uint32_t served_by(const struct ring *ring, uint32_t from)
{
	uint32_t places = 0;

	for (uint32_t to = 0; to < SWITCHES; to++)
		places |= (lr_lft(ring->plan->written, ring->at[from])[lid_at(ring, to)] !=
			   LR_NO_ROUTE)
			  << to;
	return places;
}

static void keep_tree(struct ring *ring, uint32_t place, uint64_t ports)
{
	ring->topology->nodes[ring->at[place]].no_multicast = true;
	ring->branches[ring->branch_count++] =
		(struct lr_branch){ { ports }, ring->at[place], LR_FIRST_MLID };
}

static void only_what_may_wait_for_the_unseen_is_given_up(void **state)
{
	static const struct {
		uint32_t first_stuck;
		bool leads_out;
		uint32_t served;
	} cases[] = { { OPEN, false, 0x7f },
		      { OPEN, true, 0x3f },
		      { OPEN - 1, false, 0x7f },
		      { OPEN - 1, true, 0x0f },
		      { OPEN - 2, true, 0x07 } };

	(void)state;
	for (size_t i = 0; i < LR_COUNT(cases); i++) {
		struct ring ring = ring_new(true, 0);
		uint32_t sender = cases[i].first_stuck - 1;

		for (uint32_t place = cases[i].first_stuck; place <= OPEN; place++)
			ring.lfts[ring.at[place]].read_only = true;
		if (cases[i].leads_out)
			lr_lft(ring.held, ring.at[OPEN])[lid_at(&ring, 6)] = UNSEEN_PORT;
		ring.topology
			->ports[ring.topology->nodes[ring.at[sender]].first_port +
				port_towards(ring.topology, sender, sender + 1)]
			.avoid = LR_PORT_FAULTY;
		make_plan(&ring);
		assert_int_equal(ring.plan->left_out_count, 0);
		assert_int_equal(served_by(&ring, sender), cases[i].served);
		assert_int_equal(served_by(&ring, OPEN + 1), 0x7f);
		/* That comes before any other write. */
		assert_int_equal(ring.plan->transition.waves_before_maps, cases[i].leads_out);
		ring_end(&ring);
	}
}

static void the_lid_of_a_host_that_left_is_unseen_too(void **state)
{
	struct ring ring = ring_new(true, 0);

	(void)state;
	for (uint32_t place = 1; place <= 2; place++) {
		ring.lfts[ring.at[place]].read_only = true;
		lr_lft(ring.held, ring.at[place])[LR_LFT_BLOCK - 1] =
			port_towards(ring.topology, place, place + 1);
	}
	make_plan(&ring);
	assert_int_equal(served_by(&ring, 0), 0x03);
	ring_end(&ring);
}

static void old_trees_may_lead_out_of_sight_as_well(void **state)
{
	(void)state;
	for (uint32_t leads_out = 0; leads_out < 2; leads_out++) {
		struct ring ring = ring_new(true, 0);

		keep_tree(&ring, OPEN - 1, 1U << port_towards(ring.topology, OPEN - 1, OPEN));
		keep_tree(&ring, OPEN, 1U << (UNSEEN_PORT + !leads_out));
		make_plan(&ring);
		assert_int_equal(served_by(&ring, OPEN - 2), leads_out ? 0x0f : 0x7f);
		ring_end(&ring);
	}
}

/* One blank entry in a block that is only in doubt is no reason. */
static void nothing_crosses_a_switch_with_a_block_that_was_never_read(void **state)
{
	(void)state;
	for (uint32_t i = 0; i < 4; i++) {
		struct ring ring = ring_new(true, 3);
		struct lr_installed_lft *lft = &ring.lfts[ring.at[2]];
		struct lr_member ends[] = {
			{ ring.topology->ends[routed_host(ring.topology, ring.at[0], 0)].guid,
			  true },
			{ ring.topology->ends[routed_host(ring.topology, ring.at[6], 0)].guid,
			  true },
		};
		bool never_read = i & 1, with_tree = i & 2;

		lft->read_only = lft->partly_unread = true;
		lft->blocks -= never_read;
		lr_lft(ring.held, ring.at[2])[lid_at(&ring, 3) + 1] = LR_NO_ROUTE;
		ring.policy.groups = &(struct lr_group){ LR_FIRST_MLID, LR_COUNT(ends), ends };
		ring.policy.group_count = with_tree;
		make_plan(&ring);
		assert_int_equal(served_by(&ring, 1), never_read ? 0x07 : 0x7f);
		assert_int_equal(ring.plan->left_out_count, never_read && with_tree);
		ring_end(&ring);
	}
}

/* Somewhere they have the one turn that the routes round the ring lack. */
static void routes_close_no_loop_with_the_old_trees_of_two_neighbours(void **state)
{
	uint32_t untouched = 0;

	(void)state;
	for (uint32_t first = 0; first < SWITCHES; first++) {
		struct ring ring = ring_new(false, 0);
		struct lr_verdict verdict;

		keep_tree(&ring, first, 0x1e);
		keep_tree(&ring, (first + 1) % SWITCHES, 0x1e);
		make_plan(&ring);
		lr_verify(ring.plan->written, &(struct lr_proof_options){ .multicast = ring.mfts },
			  &verdict);
		assert_false(verdict.credit_loop || verdict.credit_loop_switch);
		untouched += ring.plan->written == ring.plan->routes;
		lr_verdict_clear(&verdict);
		ring_end(&ring);
	}
	assert_int_equal(untouched, SWITCHES - 2);
}

static void a_write_that_was_never_answered_is_proven_too(void **state)
{
	enum { HARMLESS, OUT_OF_SIGHT, BACKWARDS };

	(void)state;
	for (int kind = HARMLESS; kind <= BACKWARDS; kind++) {
		struct ring ring = ring_new(true, 0);
		uint8_t *held = lr_lft(ring.held, ring.at[OPEN]);
		uint8_t *sent = lr_copy(held, LR_LFT_BLOCK, 1);

		if (kind != HARMLESS)
			sent[lid_at(&ring, 6)] =
				kind == OUT_OF_SIGHT ? UNSEEN_PORT
						     : port_towards(ring.topology, OPEN, OPEN - 1);
		ring.lfts[ring.at[OPEN]].read_only = true;
		ring.lfts[ring.at[OPEN]].unanswered = sent;
		make_plan(&ring);
		assert_int_equal(ring.plan->left_out_count, kind == BACKWARDS);
		assert_int_equal(served_by(&ring, OPEN - 1), kind == OUT_OF_SIGHT ? 0x3f : 0x7f);
		assert_memory_equal(lr_lft(ring.plan->written, ring.at[OPEN]), held, LR_LFT_BLOCK);
		free(sent);
		ring_end(&ring);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_may_wait_for_the_unseen_is_given_up),
		cmocka_unit_test(the_lid_of_a_host_that_left_is_unseen_too),
		cmocka_unit_test(old_trees_may_lead_out_of_sight_as_well),
		cmocka_unit_test(nothing_crosses_a_switch_with_a_block_that_was_never_read),
		cmocka_unit_test(routes_close_no_loop_with_the_old_trees_of_two_neighbours),
		cmocka_unit_test(a_write_that_was_never_answered_is_proven_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
