/* Compares the verifier with a check that follows each packet on its own, on damaged tables. */
#include "tests/unit/routed.h"

#include <stdlib.h>
#include <string.h>

enum { VLS = 2, MOST_LANES = 256, ROUNDS = 300 };

enum fate { ARRIVES, DROPPED, LOOPS };

struct naive {
	const struct lr_routes *routes;
	bool turn[2][MOST_LANES][MOST_LANES]; /* [between hosts only][from][to] */
	struct lr_verdict verdict;
	bool host_packet_loops;
};

static enum fate follow(const struct lr_routes *routes, uint32_t from, uint32_t to, uint32_t lid,
			uint32_t *lanes, uint32_t *count)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t sw = topology->ends[from].sw, in = topology->ends[from].switch_port;

	for (*count = 0; *count <= topology->switch_count;) {
		uint8_t out = lr_lft(routes, sw)[lid];

		if (!out)
			return to == topology->first_end[sw] ? ARRIVES : DROPPED;
		if (out > topology->nodes[sw].port_count)
			return DROPPED;

		const struct lr_port *port = lr_node_port(topology, sw, out);
		uint8_t vl = lr_hop_vl(routes->vl_map, sw, in, out, lr_path_sl(routes, from, to));

		if (port->peer == LR_NONE || vl == LR_VL_DROP)
			return DROPPED;
		sw = topology->ports[port->peer].node;
		in = topology->ports[port->peer].number;
		if (sw >= topology->switch_count)
			return port->peer == topology->ends[to].port ? ARRIVES : DROPPED;
		lanes[(*count)++] = (port - topology->ports) * VLS + vl;
	}
	return LOOPS;
}

static void check_pair(struct naive *naive, uint32_t from, uint32_t to)
{
	const struct lr_end *ends = naive->routes->topology->ends;
	bool absent = ends[to].kind == LR_DEST_ABSENT;
	bool hosts = ends[from].kind == LR_DEST_HOST && (absent || ends[to].kind == LR_DEST_HOST);
	bool lost = false;

	for (uint32_t offset = 0; offset < 1U << ends[to].lmc; offset++) {
		uint32_t lanes[MOST_LANES], count;
		enum fate fate =
			follow(naive->routes, from, to, ends[to].lid + offset, lanes, &count);

		lost |= fate != ARRIVES && !absent;
		naive->verdict.forwarding_loop |= fate == LOOPS;
		naive->host_packet_loops |= fate == LOOPS && hosts;
		for (uint32_t i = 1; i < count && fate != LOOPS; i++) {
			naive->turn[false][lanes[i - 1]][lanes[i]] = true;
			naive->turn[true][lanes[i - 1]][lanes[i]] |= hosts;
		}
	}
	*(hosts ? &naive->verdict.unreachable : &naive->verdict.unreachable_switch) += lost;
}

static bool cycle_from(bool turn[MOST_LANES][MOST_LANES], uint32_t lane, uint8_t *visits)
{
	if (visits[lane])
		return visits[lane] == 1;
	visits[lane] = 1;
	for (uint32_t next = 0; next < MOST_LANES; next++)
		if (turn[lane][next] && cycle_from(turn, next, visits))
			return true;
	visits[lane] = 2;
	return false;
}

static bool has_cycle(bool turn[MOST_LANES][MOST_LANES], uint32_t channel_count)
{
	uint8_t visits[MOST_LANES] = { 0 };

	for (uint32_t lane = 0; lane < channel_count; lane++)
		if (cycle_from(turn, lane, visits))
			return true;
	return false;
}

static struct naive *check_naively(const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t channel_count = lr_switch_port_count(topology) * VLS;
	struct naive *naive = lr_alloc(1, sizeof(*naive));
	struct lr_verdict *verdict = &naive->verdict;

	assert_true(channel_count <= MOST_LANES);
	naive->routes = routes;
	for (uint32_t from = 0; from < topology->end_count; from++)
		for (uint32_t to = 0; to < topology->end_count; to++)
			if (from != to && topology->ends[from].kind != LR_DEST_ABSENT)
				check_pair(naive, from, to);
	verdict->credit_loop = has_cycle(naive->turn[true], channel_count);
	verdict->credit_loop_switch = has_cycle(naive->turn[false], channel_count);
	verdict->verified =
		!verdict->unreachable && !verdict->credit_loop && !naive->host_packet_loops;
	return naive;
}

/* One switch loses its hosts, of which one keeps its LIDs; the freed ports are cabled together. */
static struct lr_topology *odd_fabric(uint32_t round)
{
	struct lr_topology *whole = routed_fabric(
		"random switches=8 degree=3 hosts=2 aggregation=1", round, round / 2 % 2);
	struct lr_builder *builder = lr_builder_from(whole);
	const struct lr_end *first = &whole->ends[routed_host(whole, 0, 0)];
	const struct lr_end *second = &whole->ends[routed_host(whole, 0, 1)];

	lr_builder_disconnect(builder, 0, first->switch_port);
	lr_builder_disconnect(builder, 0, second->switch_port);
	lr_builder_add_absent(builder, first->guid, first->lid, first->lmc, whole->nodes[0].guid,
			      first->switch_port);
	if (round % 3 == 0)
		lr_builder_connect(builder, 0, first->switch_port, 0, second->switch_port);
	lr_topology_unref(whole);
	return routed_finish(builder);
}

static void damage_tables(struct lr_routes *routes, unsigned short seed[3])
{
	const struct lr_topology *topology = routes->topology;

	for (uint32_t left = routed_random(seed, 4); left; left--) {
		uint32_t sw = routed_random(seed, topology->switch_count);
		uint32_t lid = routed_random(seed, lr_top_lid(topology) + 1);
		uint32_t port = routed_random(seed, topology->nodes[sw].port_count + 3);

		lr_lft(routes, sw)[lid] = routed_random(seed, 8) ? port : LR_NO_ROUTE;
	}
}

static void scatter_vls(struct lr_routes *routes, unsigned short seed[3])
{
	const struct lr_topology *topology = routes->topology;

	routes->path_sl = lr_alloc(topology->switch_count, topology->end_count);
	for (uint32_t i = 0; i < topology->switch_count * topology->end_count; i++)
		routes->path_sl[i] = routed_random(seed, 3);
	routes->vl_map = lr_vl_map_new(routes->topology);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint64_t *pairs = lr_alloc(lr_port_pairs(topology, sw), sizeof(*pairs));

		for (uint32_t i = 0; i < lr_port_pairs(topology, sw); i++)
			for (uint32_t sl = 0; sl < 3; sl++)
				pairs[i] |= (routed_random(seed, 2000) ? routed_random(seed, VLS)
								       : LR_VL_DROP)
					    << 4 * sl;
		lr_vl_map_set(routes->vl_map, sw, pairs);
		free(pairs);
	}
}

static void choose_vls_by_kind(struct lr_routes *routes, unsigned short seed[3])
{
	uint64_t maps[4];

	for (size_t i = 0; i < LR_COUNT(maps); i++)
		maps[i] = routed_random(seed, 100) ? routed_random(seed, VLS) : LR_VL_DROP;
	routes->vl_map = lr_vl_map_by_kind(routes->topology, maps);
}

static void assert_loop_is_real(const struct naive *naive, const struct lr_violation *fault)
{
	const struct lr_port *ports = naive->routes->topology->ports;

	assert_true(fault->channel_count > 0);
	for (uint32_t i = 0; i < fault->channel_count; i++) {
		struct lr_channel from = fault->channels[i],
				  to = fault->channels[(i + 1) % fault->channel_count];

		assert_int_equal(ports[ports[from.port].peer].node, ports[to.port].node);
		if (fault->kind == LR_CREDIT_LOOP && !strstr(fault->text, "loop if"))
			assert_true(naive->turn[fault->refusal][from.port * VLS + from.vl]
					       [to.port * VLS + to.vl]);
	}
}

static void assert_agreement(const struct lr_routes *routes, const struct lr_verdict *verdict)
{
	struct naive *naive = check_naively(routes);

	assert_int_equal(verdict->unreachable, naive->verdict.unreachable);
	assert_int_equal(verdict->unreachable_switch, naive->verdict.unreachable_switch);
	assert_int_equal(verdict->forwarding_loop, naive->verdict.forwarding_loop);
	assert_int_equal(verdict->credit_loop, naive->verdict.credit_loop);
	assert_int_equal(verdict->credit_loop_switch, naive->verdict.credit_loop_switch);
	assert_int_equal(verdict->verified, naive->verdict.verified);
	for (uint32_t i = 0; i < verdict->violation_count; i++)
		if (verdict->violations[i].kind != LR_BLACK_HOLE)
			assert_loop_is_real(naive, &verdict->violations[i]);
	free(naive);
}

static void compare(void (*add_vls)(struct lr_routes *routes, unsigned short seed[3]))
{
	unsigned short seed[3] = { 1, 2, add_vls != NULL };
	uint32_t flawless = 0, found[3][2] = { { 0 } }; /* [kind][refusal] */

	for (uint32_t round = 0; round < ROUNDS; round++) {
		struct lr_topology *topology = odd_fabric(round);
		struct lr_routes *routes =
			round % 2 ? routed_shortest(topology) : routed_by(topology, "updn");
		struct lr_verdict verdict;

		damage_tables(routes, seed);
		if (add_vls)
			add_vls(routes, seed);
		lr_verify(routes, &(struct lr_proof_options){ .threads = 1 }, &verdict);
		assert_agreement(routes, &verdict);
		flawless += !verdict.violation_count;
		for (uint32_t i = 0; i < verdict.violation_count; i++)
			found[verdict.violations[i].kind][verdict.violations[i].refusal]++;
		lr_verdict_clear(&verdict);
		lr_routes_unref(routes);
	}
	/* Agreement means little unless every outcome occurred. */
	assert_true(flawless > 0);
	for (size_t kind = 0; kind < LR_COUNT(found); kind++)
		assert_true(found[kind][false] > 0 && found[kind][true] > 0);
}

static void agrees_on_one_vl(void **state)
{
	(void)state;
	compare(NULL);
}

static void agrees_with_path_sls_and_vl_tables(void **state)
{
	(void)state;
	compare(scatter_vls);
}

static void agrees_with_vls_by_kind_of_port(void **state)
{
	(void)state;
	compare(choose_vls_by_kind);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_on_one_vl),
		cmocka_unit_test(agrees_with_vls_by_kind_of_port),
		cmocka_unit_test(agrees_with_path_sls_and_vl_tables),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
