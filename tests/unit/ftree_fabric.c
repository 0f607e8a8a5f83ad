#include "tests/unit/ftree_fabric.h"

#include "libroute/formats/generate.h"
#include "libroute/topology/lids.h"

#include <stdlib.h>
#include <string.h>

enum { SPARE_PORTS = 32, ADDED_GUIDS = 0x10000 };

struct site site_open(const char *description, uint64_t seed)
{
	struct site site = { .builder = lr_builder_new() };
	struct lr_error error;

	if (lr_generate(description, seed, &site.plan, &error))
		fail_msg("%s: %s", description, error.text);
	site.added_ports = lr_alloc(site.plan->switch_count, 1);
	for (uint32_t n = 0; n < site.plan->node_count; n++) {
		struct lr_node node = site.plan->nodes[n];

		node.port_count += n < site.plan->switch_count ? SPARE_PORTS : 0;
		lr_builder_add_node(site.builder, &node);
	}
	for (uint32_t p = 0; p < site.plan->port_count; p++) {
		const struct lr_port *port = &site.plan->ports[p];
		struct lr_port *copy = lr_builder_port(site.builder, port->node, port->number);

		copy->guid = port->guid;
		copy->speed = port->speed;
		copy->lanes = port->lanes;
		if (port->peer < p)
			lr_builder_connect(site.builder, port->node, port->number,
					   site.plan->ports[port->peer].node,
					   site.plan->ports[port->peer].number);
	}
	return site;
}

uint32_t switch_named(const struct lr_topology *topology, const char *name)
{
	uint32_t sw = 0;

	while (sw < topology->switch_count && strcmp(topology->nodes[sw].name, name) != 0)
		sw++;
	assert_in_range(sw, 0, topology->switch_count - 1);
	return sw;
}

uint32_t site_switch(const struct site *site, const char *name)
{
	return switch_named(site->plan, name);
}

void site_set_speed(struct site *site, uint32_t sw, uint8_t port, uint8_t speed)
{
	const struct lr_port *peer = &site->plan->ports[lr_node_port(site->plan, sw, port)->peer];

	lr_builder_port(site->builder, sw, port)->speed = speed;
	lr_builder_port(site->builder, peer->node, peer->number)->speed = speed;
}

static uint8_t take_spare_port(struct site *site, uint32_t sw)
{
	uint8_t port = site->plan->nodes[sw].port_count + ++site->added_ports[sw];

	assert_in_range(site->added_ports[sw], 1, SPARE_PORTS);
	lr_builder_port(site->builder, sw, port)->speed = LR_EDR;
	return port;
}

void site_add_hosts(struct site *site, uint32_t sw, uint32_t count)
{
	while (count--) {
		struct lr_node node = { .guid = ADDED_GUIDS + 2 * site->added_hosts++,
					.type = LR_NODE_CA,
					.port_count = 1,
					.name = "storage" };
		uint32_t host = lr_builder_add_node(site->builder, &node);

		lr_builder_port(site->builder, host, 1)->guid = node.guid + 1;
		lr_builder_connect(site->builder, host, 1, sw, take_spare_port(site, sw));
	}
}

void site_keep_hosts(struct site *site, uint32_t sw, uint32_t count)
{
	const struct lr_topology *plan = site->plan;

	for (uint32_t e = plan->first_end[sw], seen = 0; e < plan->first_end[sw + 1]; e++)
		if (plan->ends[e].kind == LR_DEST_HOST && seen++ >= count)
			lr_builder_remove_node(site->builder, plan->ports[plan->ends[e].port].node);
}

void site_add_cable(struct site *site, uint32_t sw, uint32_t other)
{
	uint8_t port = take_spare_port(site, sw);

	lr_builder_connect(site->builder, sw, port, other, take_spare_port(site, other));
}

uint8_t site_port(const struct site *site, uint32_t sw, uint32_t other)
{
	const struct lr_topology *plan = site->plan;

	for (uint32_t link = plan->first_link[sw]; link < plan->first_link[sw + 1]; link++)
		if (plan->link_peer[link] == other)
			return plan->link_port[link];
	fail_msg("no cable from %s to %s", plan->nodes[sw].name, plan->nodes[other].name);
	return 0;
}

struct lr_topology *site_close(struct site *site, uint8_t lmc)
{
	struct lr_lid_request lids = { .lmc = lmc, .reassign = true };
	struct lr_topology *topology = NULL;
	struct lr_error error;

	if (lr_builder_finish(site->builder, &topology, &error) ||
	    lr_assign_lids(topology, &lids, &error))
		fail_msg("%s", error.text);
	lr_topology_unref(site->plan);
	free(site->added_ports);
	return topology;
}

struct lr_topology *plain_fabric(const char *description, uint64_t seed)
{
	struct site site = site_open(description, seed);

	return site_close(&site, 0);
}

struct lr_routes *route_request(struct lr_route_request request)
{
	struct lr_verdict verdict = { 0 };
	struct lr_routes *routes = NULL;
	struct lr_error error = { "" };

	request.engines = "ftree";
	lr_route(&request, &routes, &verdict, &error);
	assert_string_equal(routes ? "" : error.text, "");
	assert_string_equal(verdict.violation_count ? verdict.violations[0].text : "", "");
	assert_false(verdict.breaks_order);
	assert_true(routes && routes->switch_order &&
		    routes->host_order_count == request.topology->host_count);
	lr_verdict_clear(&verdict);
	return routes;
}

struct lr_routes *route_fabric(struct lr_topology *topology)
{
	struct lr_routes *routes = route_request(
		(struct lr_route_request){ .topology = topology, .proof.threads = 1 });

	lr_topology_unref(topology);
	return routes;
}

struct lr_score score_routes(struct lr_routes *routes)
{
	struct lr_score score, figures;

	lr_score(routes, 1, &score);
	figures = score;
	figures.loads = NULL;
	lr_score_clear(&score);
	lr_routes_unref(routes);
	return figures;
}

int64_t figure_of(const struct lr_routes *routes, const char *name)
{
	for (uint32_t i = 0; i < routes->figure_count; i++)
		if (!strcmp(routes->figures[i].name, name))
			return routes->figures[i].value;
	return -1;
}
