#include "tests/unit/site.h"

#include "libroute/plan/course.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

struct site *site_open(const char *shape, uint64_t seed, uint8_t lmc, const char *engine)
{
	struct lr_topology *plan = routed_fabric(shape, seed, lmc);
	struct site *site = lr_alloc(1, sizeof(*site));

	*site = (struct site){
		.engine = engine,
		.plan = plan,
		.gone = lr_alloc(plan->node_count, sizeof(bool)),
		.cut = lr_alloc(plan->port_count, sizeof(bool)),
		.drained = lr_alloc(plan->port_count, sizeof(bool)),
		.seed = { (unsigned short)seed },
		.lid_count = (lr_top_lid(plan) / LR_LFT_BLOCK + 1) * LR_LFT_BLOCK,
	};
	site->tables = memset(lr_alloc(plan->switch_count, site->lid_count), LR_NO_ROUTE,
			      (size_t)plan->switch_count * site->lid_count);
	return site;
}

void site_close(struct site *site)
{
	lr_update_clear(&site->update);
	lr_multicast_unref(site->broadcast);
	lr_topology_unref(site->plan);
	free(site->gone);
	free(site->cut);
	free(site->drained);
	free(site->tables);
	free(site);
}

static bool is_plugged(const struct site *site, uint32_t p)
{
	const struct lr_port *port = &site->plan->ports[p];

	return port->peer != LR_NONE && !site->cut[p] && !site->cut[port->peer] &&
	       !site->gone[port->node] && !site->gone[site->plan->ports[port->peer].node];
}

static bool was_plugged(const struct site *site, const struct lr_port *port)
{
	const struct lr_topology *last = site->update.routes ? site->update.routes->topology : NULL;
	uint32_t node = last ? lr_find_node(last, site->plan->nodes[port->node].guid) : LR_NONE;

	return node != LR_NONE && lr_node_port(last, node, port->number)->peer != LR_NONE;
}

struct lr_topology *site_discover(const struct site *site)
{
	const struct lr_topology *plan = site->plan;
	struct lr_builder *builder = lr_builder_from(plan);
	uint32_t *sets = lr_sets_new(plan->node_count);
	uint32_t manager = (bool *)memchr(site->gone, false, plan->switch_count) - site->gone;

	for (uint32_t p = 0; p < plan->port_count; p++) {
		const struct lr_port *port = &plan->ports[p];
		struct lr_port *copy = lr_builder_port(builder, port->node, port->number);

		copy->state = was_plugged(site, port) ? LR_STATE_ACTIVE : LR_STATE_INIT;
		copy->avoid = site->drained[p] ? LR_PORT_DRAINED : 0;
		if (is_plugged(site, p))
			lr_sets_join(sets, port->node, plan->ports[port->peer].node);
		else
			lr_builder_disconnect(builder, port->node, port->number);
	}
	for (uint32_t node = 0; node < plan->node_count; node++)
		if (lr_sets_find(sets, node) != lr_sets_find(sets, manager))
			lr_builder_remove_node(builder, node);
	for (uint32_t e = 0; site->update.routes && e < site->update.routes->topology->end_count;
	     e++) {
		const struct lr_topology *last = site->update.routes->topology;
		const struct lr_end *end = &last->ends[e];

		lr_builder_add_absent(builder, end->guid, end->lid, end->lmc,
				      last->nodes[end->sw].guid, end->switch_port);
	}
	free(sets);
	return routed_finish(builder);
}

static uint8_t *table_of(const struct site *site, const struct lr_topology *topology, uint32_t sw)
{
	return site->tables +
	       (size_t)lr_find_switch(site->plan, topology->nodes[sw].guid) * site->lid_count;
}

static struct lr_group everybody(const struct lr_topology *topology)
{
	struct lr_group group = { LR_FIRST_MLID, 0,
				  lr_alloc(topology->end_count, sizeof(struct lr_member)) };

	for (uint32_t e = 0; e < topology->end_count; e++)
		if (topology->ends[e].kind == LR_DEST_HOST)
			group.members[group.member_count++] =
				(struct lr_member){ topology->ends[e].guid, true };
	return group;
}

/* While the LFTs change, only what the old and the new tree have in common is in force. */
static struct lr_multicast *move_broadcast(struct site *site)
{
	struct lr_topology *topology = site->update.routes->topology;
	struct lr_group group = everybody(topology);
	struct lr_multicast *old = site->broadcast;
	struct lr_error error;

	if (lr_route_multicast(site->update.routes, &group, 1, old, &site->broadcast, &error))
		fail_msg("%s", error.text);
	assert_true(site->orderless || !site->broadcast->split_count);

	uint32_t count = site->broadcast->branch_count;
	struct lr_branch *common = lr_copy(site->broadcast->branches, count, sizeof(*common));

	for (uint32_t i = 0; i < count; i++) {
		uint64_t guid = topology->nodes[common[i].sw].guid;
		uint32_t sw = old ? lr_find_switch(old->topology, guid) : LR_NONE;
		const struct lr_branch *was =
			sw == LR_NONE ? NULL : lr_find_branch(old, sw, group.mlid);

		for (size_t word = 0; word < LR_COUNT(common->ports); word++)
			common[i].ports[word] &= was ? was->ports[word] : 0;
	}
	lr_multicast_unref(old);
	free(group.members);
	return lr_multicast_new(topology, common, count);
}

static void follow(struct site *site, struct lr_update_request *request)
{
	struct lr_topology *topology = request->route.topology;
	uint8_t **rows = lr_alloc(topology->switch_count, sizeof(*rows));
	struct lr_update update;
	struct lr_error error = { "" };

	request->route.engines = site->engine;
	request->route.proof.threads = 1;
	if (lr_update_routes(request, &update, &error))
		fail_msg("%s", error.text);
	assert_string_equal(error.text, "");
	assert_true(update.verdict.verified);
	assert_false(update.verdict.breaks_order);
	assert_int_equal(update.verdict.unreachable_switch, 0);
	lr_update_clear(&site->update);
	site->update = update;
	if (site->orderless) {
		free(update.routes->switch_order);
		update.routes->switch_order = NULL;
	}
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		rows[sw] = table_of(site, topology, sw);

	struct lr_multicast *in_force = move_broadcast(site);

	site->played = switches_play(update.routes, rows, site->lid_count, in_force,
				     !site->unchecked, site->seed);
	assert_false(!site->unchecked && switches_loop(update.routes, site->broadcast));
	lr_multicast_unref(in_force);
	lr_topology_unref(topology);
	free(rows);
}

void site_settle(struct site *site)
{
	follow(site, &(struct lr_update_request){ .route = { .topology = site_discover(site),
							     .installed = site->update.routes },
						  .baseline = site->update.baseline,
						  .stopgap = site->update.stopgap });
}

bool site_converge(struct site *site, uint32_t most_steps)
{
	struct lr_group group = everybody(site->update.routes->topology);
	struct lr_course_request request = { .route = { .topology = site->update.routes->topology,
							.engines = site->engine,
							.installed = site->update.routes,
							.proof.threads = 1 },
					     .groups = &group,
					     .group_count = 1,
					     .multicast = site->broadcast,
					     .least_gain = 0.01,
					     .max_writes = SITE_STEP_BLOCKS };
	struct lr_course *course;
	struct lr_error error;

	assert_int_equal(lr_course_plot(&request, &course, &error), 0);
	for (uint32_t step = 0; step < LR_MIN(course->step_count, most_steps); step++) {
		struct lr_topology *topology = site_discover(site);
		struct lr_routes *next =
			lr_course_tables(course, step, site->update.routes, topology);

		assert_non_null(next);
		follow(site,
		       &(struct lr_update_request){
			       .route = { .topology = topology, .installed = site->update.routes },
			       .baseline = site->update.baseline,
			       .step = next });
		assert_int_equal(site->played.withdrawn, 0);
		assert_true(course->steps[step].routes || site->played.writes <= SITE_STEP_BLOCKS);
		lr_routes_unref(next);
	}

	bool moved = course->step_count;

	lr_course_free(course);
	free(group.members);
	return moved;
}

void site_restart(struct site *site, bool with_stored_order)
{
	struct lr_topology *topology = site_discover(site);
	struct lr_routes *found = lr_routes_new(topology, site->lid_count);
	const struct lr_routes *stored = site->update.routes;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		memcpy(lr_lft(found, sw), table_of(site, topology, sw), site->lid_count);
	if (with_stored_order) {
		assert_int_equal(stored->topology->switch_count, topology->switch_count);
		if (stored->switch_order)
			found->switch_order = lr_copy(stored->switch_order, topology->switch_count,
						      sizeof(uint32_t));
		memcpy(found->asked, stored->asked, sizeof(found->asked));
	}
	follow(site, &(struct lr_update_request){ .route.topology = topology, .inherited = found });
	lr_routes_unref(found);
}

uint32_t site_node(const struct site *site, const char *name)
{
	uint32_t node = 0;

	while (strcmp(site->plan->nodes[node].name, name) != 0)
		assert_true(++node < site->plan->node_count);
	return node;
}

uint32_t site_trunk(const struct site *site, uint32_t link)
{
	const struct lr_topology *plan = site->plan;

	return plan->nodes[plan->link_peer[plan->link_reverse[link]]].first_port +
	       plan->link_port[link];
}

uint32_t site_cable(const struct site *site, const char *from, const char *to)
{
	uint32_t sw = site_node(site, from), peer = site_node(site, to);
	uint32_t link = site->plan->first_link[sw];

	while (site->plan->link_peer[link] != peer)
		assert_true(++link < site->plan->first_link[sw + 1]);
	return site_trunk(site, link);
}
