#include "tests/unit/switches.h"

#include <stdlib.h>
#include <string.h>

struct watch {
	const struct lr_topology *topology;
	uint8_t *const *rows;
	uint32_t lid_count;
	const struct lr_multicast *multicast; /* of the same topology */
	bool trunks_up;
	uint32_t ports;
	bool *turns; /* [port * ports + port] */
};

/* The port at the far end of a trunk that carries traffic, or NULL. */
static const struct lr_port *cross(const struct watch *watch, uint32_t sw, uint32_t number)
{
	if (number > watch->topology->nodes[sw].port_count)
		return NULL;

	const struct lr_port *port = lr_node_port(watch->topology, sw, number);

	if (port->peer >= watch->ports || (!watch->trunks_up && port->state < LR_STATE_ARMED))
		return NULL;
	return &watch->topology->ports[port->peer];
}

static void note_turn(const struct watch *watch, bool *turns, const struct lr_port *in,
		      uint32_t exit)
{
	const struct lr_port *beyond = cross(watch, in->node, exit);

	if (beyond)
		turns[(size_t)in->peer * watch->ports + beyond->peer] = true;
}

static bool forwards(const struct lr_branch *branch, uint32_t number)
{
	return branch && branch->ports[number / 64] >> number % 64 & 1;
}

static void note_branch(const struct watch *watch, bool *turns, const struct lr_branch *branch)
{
	for (uint32_t exit = 1; exit <= watch->topology->nodes[branch->sw].port_count; exit++) {
		const struct lr_port *in =
			forwards(branch, exit) ? cross(watch, branch->sw, exit) : NULL;

		for (uint32_t next = 1; in && next <= watch->topology->nodes[in->node].port_count;
		     next++)
			if (next != in->number &&
			    forwards(lr_find_branch(watch->multicast, in->node, branch->mlid),
				     next))
				note_turn(watch, turns, in, next);
	}
}

static bool *list_turns(const struct watch *watch)
{
	bool *turns = lr_alloc((size_t)watch->ports * watch->ports, sizeof(*turns));

	for (uint32_t sw = 0; sw < watch->topology->switch_count; sw++) {
		for (uint32_t lid = 0; lid < watch->lid_count; lid++) {
			const struct lr_port *in = cross(watch, sw, watch->rows[sw][lid]);

			if (in)
				note_turn(watch, turns, in, watch->rows[in->node][lid]);
		}
	}
	for (uint32_t i = 0; watch->multicast && i < watch->multicast->branch_count; i++)
		note_branch(watch, turns, &watch->multicast->branches[i]);
	return turns;
}

static bool leads_to(const struct watch *watch, uint32_t from, uint32_t goal, bool *seen)
{
	const bool *row = &watch->turns[(size_t)from * watch->ports];

	if (from == goal)
		return true;
	seen[from] = true;
	for (const bool *at = row; (at = memchr(at, true, row + watch->ports - at)); at++)
		if (!seen[at - row] && leads_to(watch, at - row, goal, seen))
			return true;
	return false;
}

/* Whether a turn that is new since the last call lies on a cycle. */
static bool has_new_loop(struct watch *watch)
{
	size_t count = (size_t)watch->ports * watch->ports;
	bool *before = watch->turns, *seen = lr_alloc(watch->ports, sizeof(*seen));
	bool *turns = watch->turns = list_turns(watch);
	bool loop = false;

	for (bool *at = turns; !loop && (at = memchr(at, true, turns + count - at)); at++) {
		size_t turn = at - turns;

		if (!before || !before[turn])
			loop = leads_to(watch, turn % watch->ports, turn / watch->ports,
					memset(seen, false, watch->ports));
	}
	free(seen);
	free(before);
	return loop;
}

bool switches_loop(const struct lr_routes *routes, const struct lr_multicast *multicast)
{
	const struct lr_topology *topology = routes->topology;
	uint8_t **rows = lr_alloc(topology->switch_count, sizeof(*rows));
	struct watch watch = { topology,  rows, routes->lid_count,
			       multicast, true, lr_switch_port_count(topology),
			       NULL };

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		rows[sw] = lr_lft(routes, sw);

	bool loop = has_new_loop(&watch);

	free(watch.turns);
	free(rows);
	return loop;
}

static uint8_t wanted_entry(const struct lr_routes *wanted, uint32_t sw, uint32_t lid)
{
	return lid < wanted->lid_count ? lr_lft(wanted, sw)[lid] : LR_NO_ROUTE;
}

static void land(const struct watch *watch, const struct lr_routes *wanted,
		 const struct lr_write *write, struct played *played)
{
	uint8_t *row = watch->rows[write->sw];
	bool final = true;

	for (uint32_t i = 0, lid = write->block * LR_LFT_BLOCK; i < LR_LFT_BLOCK; i++, lid++) {
		bool interim = write->entries[i] != wanted_entry(wanted, write->sw, lid);

		played->withdrawn += interim && write->entries[i] != row[lid];
		final &= !interim;
		row[lid] = write->entries[i];
	}
	played->writes++;
	played->blocks += final;
}

static void shuffle_wave(struct lr_write *writes, uint32_t count, unsigned short seed[3])
{
	for (uint32_t i = 1; i < count; i++)
		assert_true((writes[i - 1].sw << 10 | writes[i - 1].block) <
			    (writes[i].sw << 10 | writes[i].block));
	for (; count > 1; count--) {
		uint32_t other = routed_random(seed, count);
		struct lr_write write = writes[other];

		writes[other] = writes[count - 1];
		writes[count - 1] = write;
	}
}

struct played switches_play(const struct lr_routes *wanted, uint8_t *const *rows,
			    uint32_t lid_count, const struct lr_multicast *multicast, bool check,
			    unsigned short seed[3])
{
	const struct lr_topology *topology = wanted->topology;
	struct watch watch = { topology,  rows,	 lid_count,
			       multicast, false, lr_switch_port_count(topology),
			       NULL };
	uint32_t *blocks = lr_alloc(topology->switch_count, sizeof(*blocks));
	struct lr_order_request request = { .wanted = wanted,
					    .installed = (const uint8_t *const *)rows,
					    .installed_blocks = blocks,
					    .multicast = multicast };
	struct lr_transition transition;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		blocks[sw] = lid_count / LR_LFT_BLOCK;
	lr_order_writes(&request, &transition);

	struct played played = { .waves = transition.wave_count,
				 .waves_before_trunks = transition.waves_before_trunks,
				 .looped = check && has_new_loop(&watch) };

	assert_in_range(transition.waves_before_trunks, 0, transition.wave_count);
	for (uint32_t wave = 0; wave < transition.wave_count; wave++) {
		uint32_t first = transition.first_write[wave],
			 bound = transition.first_write[wave + 1];

		watch.trunks_up = wave >= transition.waves_before_trunks;
		assert_false(check && has_new_loop(&watch));
		shuffle_wave(transition.writes + first, bound - first, seed);
		for (uint32_t i = first; i < bound; i++) {
			land(&watch, wanted, &transition.writes[i], &played);
			assert_false(check && has_new_loop(&watch));
		}
	}
	watch.trunks_up = true;
	assert_false(check && has_new_loop(&watch));
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		assert_memory_equal(rows[sw], lr_lft(wanted, sw), wanted->lid_count);
		for (uint32_t lid = wanted->lid_count; lid < lid_count; lid++)
			assert_int_equal(rows[sw][lid], LR_NO_ROUTE);
	}
	lr_transition_clear(&transition);
	free(watch.turns);
	free(blocks);
	return played;
}
