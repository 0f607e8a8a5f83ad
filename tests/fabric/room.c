#include "tests/fabric/room.h"

#include "daemon/wiring.h"
#include "libroute/topology/builder.h"

#include <stdlib.h>
#include <string.h>

const struct manager_status *room_status(const struct room *room)
{
	return manager_status(room->scene.sm->manager);
}

/* Each write of a step leaves every LID reachable, and adds no loop. */
static void after_write(void *context, const struct fake_write *write)
{
	struct room *room = context;
	uint16_t *lid =
		&room->lids[fake_end_port(write->node->ports + 1) - room->scene.fabric->ports];
	uint16_t now = fake_end_port(write->node->ports + 1)->lid;

	*lid = *lid ? *lid : now;
	assert_true(!now || now == *lid);
	if (!(room->scene.sm->manager->sweep.kind & SWEEP_CONVERGE))
		return;
	if (room->step_sweep != room_status(room)->sweeps)
		room->writes_in_row = 0;
	room->step_sweep = room_status(room)->sweeps;
	room->step_writes += write->attribute == UMAD_SM_ATTR_LINEAR_FT;
	room->writes_in_row += write->attribute == UMAD_SM_ATTR_LINEAR_FT;
	room->largest_step = LR_MAX(room->largest_step, room->writes_in_row);
	if (!room->broken)
		assert_string_equal(fake_check_delivery(room->scene.home).text, "");
	assert_string_equal(fake_waits_update(room->waits).text, "");
}

struct room *room_new(const char *shape)
{
	struct room *room = lr_alloc(1, sizeof(*room));

	room->scene = scene_new(shape);
	room->scene.fabric->training_us = 1000;
	room->scene.fabric->after_set = after_write;
	room->scene.fabric->after_set_context = room;
	room->waits = fake_waits_new(room->scene.fabric);
	room->lids = lr_alloc(room->scene.fabric->port_count, sizeof(*room->lids));
	return room;
}

void room_end(struct room *room)
{
	fake_waits_free(room->waits);
	room->scene.fabric->after_set = NULL;
	scene_end(&room->scene);
	free(room->lids);
	free(room);
}

void room_settle(struct room *room)
{
	scene_run(&room->scene, 2);
	scene_assert_works(&room->scene);
}

static struct lr_score score_of(const struct lr_routes *routes)
{
	struct lr_score score;

	lr_score(routes, 1, &score);
	free(score.loads);
	score.loads = NULL;
	return score;
}

struct lr_score room_live_score(const struct room *room)
{
	const struct lr_routes *known = manager_snapshot(room->scene.sm->manager)->routes;
	struct lr_routes *live = lr_routes_new(known->topology, 0);

	for (uint32_t sw = 0; sw < room->scene.fabric->switch_count; sw++) {
		struct fake_node *node = &room->scene.fabric->nodes[sw];
		uint32_t index = lr_find_switch(known->topology, node->facts.guid);

		for (uint32_t lid = 1; index != LR_NONE && lid < live->lid_count; lid++)
			lr_lft(live, index)[lid] = *fake_lft(node, lid);
	}

	struct lr_score score = score_of(live);

	lr_routes_unref(live);
	return score;
}

struct lr_score room_fresh_score(const struct room *room)
{
	const struct snapshot *snapshot = manager_snapshot(room->scene.sm->manager);
	const struct lr_topology *known = snapshot->topology;
	struct lr_policy policy = { .engines = snapshot->config->routing_engine };
	struct lr_builder *builder = lr_builder_new();
	struct lr_topology *topology;
	struct lr_plan *plan;
	struct lr_error error;

	for (uint32_t node = 0; node < known->node_count; node++)
		lr_builder_add_node(builder, &known->nodes[node]);
	for (uint32_t p = 0; p < known->port_count; p++) {
		const struct lr_port *port = &known->ports[p];

		lr_builder_port(builder, port->node, port->number)->guid = port->guid;
		if (port->peer < p)
			lr_builder_connect(builder, port->node, port->number,
					   known->ports[port->peer].node,
					   known->ports[port->peer].number);
	}
	assert_int_equal(lr_builder_finish(builder, &topology, &error), 0);
	assert_int_equal(lr_plan_make(topology, &policy, NULL, NULL, &plan, &error), 0);

	struct lr_score score = score_of(plan->routes);

	lr_plan_unref(plan);
	lr_topology_unref(topology);
	return score;
}

double room_load_ratio(const struct room *room)
{
	return (double)room_live_score(room).max_load / (double)room_fresh_score(room).max_load;
}

void room_assert_no_writes_for(struct room *room, uint32_t seconds)
{
	scene_recount(&room->scene);
	scene_run(&room->scene, seconds);
	assert_int_equal(room->scene.fabric->counts.sets[UMAD_SM_ATTR_LINEAR_FT], 0);
}

void room_assert_heals(struct room *room)
{
	room_settle(room);
	scene_run(&room->scene, GRACE_S);
	scene_assert_works(&room->scene);
	assert_in_range((uint64_t)(100 * room_load_ratio(room)), 1, 110);
	assert_true(room_live_score(room).ebb >= 0.97 * room_fresh_score(room).ebb);
	assert_int_equal(room_status(room)->balance.state, BALANCE_STEADY);
	room_assert_no_writes_for(room, 60);
}

struct nodes room_pick(struct room *room, const char *prefix, uint32_t share)
{
	struct fake_fabric *fabric = room->scene.fabric;
	struct nodes nodes = { 0 };

	for (struct fake_node *node = fabric->nodes; node < fabric->nodes + fabric->node_count;
	     node++) {
		if (strncmp(node->facts.name, prefix, strlen(prefix)) != 0 ||
		    node == room->scene.home->node || node == room->scene.home->peer->node)
			continue;

		uint32_t place = fake_random(fabric, nodes.count + 1);

		nodes.at[nodes.count++] = nodes.at[place];
		nodes.at[place] = node;
	}
	nodes.count = (nodes.count + share - 1) / share;
	return nodes;
}

void room_power_off(const struct nodes *nodes)
{
	for (uint32_t i = 0; i < nodes->count; i++)
		fake_power_off(nodes->at[i]);
}

void room_power_on(struct room *room, const struct nodes *nodes, uint32_t batch)
{
	for (uint32_t i = 0; i < nodes->count; i++) {
		fake_power_on(nodes->at[i]);
		if ((i + 1) % batch == 0 || i + 1 == nodes->count)
			room_settle(room);
	}
}

void room_flap(struct room *room, struct fake_port *const *ports, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		fake_unplug(ports[i]);
	scene_run(&room->scene, 1);
	for (uint32_t i = 0; i < count; i++)
		fake_plug(ports[i]);
	scene_run(&room->scene, 1);
}
