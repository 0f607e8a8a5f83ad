#include "ibsmctl/outage.h"

#include "ibsmctl/verdict.h"
#include "libroute/plan/update.h"
#include "libroute/topology/builder.h"
#include "libroute/topology/lids.h"
#include "libroute/transition/order.h"

#include <assert.h>
#include <stdlib.h>

int outage_find_victims(struct call *call, const struct lr_topology *topology,
			struct outage *outage)
{
	uint32_t cursor = 0;

	*outage =
		(struct outage){ .victims = lr_alloc(call->given_count, sizeof(struct lr_thing)) };
	for (const char *name; (name = option_next(call, "fail", &cursor));) {
		struct lr_thing *victim = &outage->victims[outage->victim_count++];

		if (lr_name_thing(topology, name, victim, &call->error))
			return EXIT_USAGE;
		if (victim->port != LR_NONE && topology->ports[victim->port].peer == LR_NONE)
			return lr_fail(&call->error, EXIT_USAGE, "%s has no cable that could fail",
				       lr_port_label(topology, victim->port).text);
	}
	return EXIT_FINE;
}

/* Taking things away from a valid topology cannot make it invalid. */
static struct lr_topology *freeze(struct lr_builder *builder)
{
	struct lr_topology *topology = NULL;
	struct lr_error error;

	lr_builder_finish(builder, &topology, &error);
	assert(topology);
	return topology;
}

static struct lr_topology *remove_victims(const struct outage *outage,
					  const struct lr_topology *whole)
{
	struct lr_builder *builder = lr_builder_from(whole);

	for (uint32_t i = 0; i < outage->victim_count; i++) {
		const struct lr_thing *victim = &outage->victims[i];

		if (victim->port == LR_NONE)
			lr_builder_remove_node(builder, victim->node);
		else
			lr_builder_disconnect(builder, victim->node,
					      whole->ports[victim->port].number);
	}
	return freeze(builder);
}

/* As a manager in the largest part would find it: links up, and LIDs kept for those away. */
static struct lr_topology *largest_part(const struct lr_topology *broken,
					const struct lr_topology *whole)
{
	struct lr_builder *builder = lr_builder_from(broken);
	uint32_t *subnet = lr_alloc(broken->end_count, sizeof(*subnet));

	lr_find_subnets(broken, subnet);
	for (const struct lr_port *port = broken->ports; port < broken->ports + broken->port_count;
	     port++) {
		lr_builder_port(builder, port->node, port->number)->state = LR_STATE_ACTIVE;
		if (port->end == LR_NONE || !subnet[port->end])
			continue;
		if (port->number)
			lr_builder_disconnect(builder, port->node, port->number);
		else
			lr_builder_remove_node(builder, port->node);
	}
	for (const struct lr_end *end = whole->ends; end < whole->ends + whole->end_count; end++)
		if (end->kind != LR_DEST_SWITCH && end->sw != LR_NONE)
			lr_builder_add_absent(builder, end->guid, end->lid, end->lmc,
					      whole->nodes[end->sw].guid, end->switch_port);
	free(subnet);
	return freeze(builder);
}

static json_t *json_victims(const struct outage *outage, const struct lr_topology *whole)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < outage->victim_count; i++) {
		uint32_t port = outage->victims[i].port;
		json_t *victim = port == LR_NONE ? json_node(whole, outage->victims[i].node)
						 : json_port(whole, port);

		if (port != LR_NONE)
			json_object_set_new(victim, "peer",
					    json_port(whole, whole->ports[port].peer));
		json_array_append_new(list, victim);
	}
	return list;
}

/* Returns the number of hosts among them. A node that failed is not cut off. */
static uint32_t list_cut_off(json_t *list, const struct lr_topology *whole,
			     const struct lr_topology *broken, const struct lr_topology *rest)
{
	uint32_t hosts = 0;

	for (const struct lr_end *end = whole->ends; end < whole->ends + whole->end_count; end++) {
		uint32_t now = lr_find_end(rest, end->guid);

		if (end->port == LR_NONE || (now != LR_NONE && rest->ends[now].port != LR_NONE) ||
		    lr_find_node(broken, whole->nodes[whole->ports[end->port].node].guid) ==
			    LR_NONE)
			continue;
		json_array_append_new(list, json_port(whole, end->port));
		hosts += end->kind == LR_DEST_HOST;
	}
	return hosts;
}

static json_t *json_writes(const struct lr_routes *before, const struct lr_routes *after)
{
	uint32_t count = after->topology->switch_count, touched = 0;
	const uint8_t **held = lr_alloc(count, sizeof(*held));
	uint32_t *held_blocks = lr_alloc(count, sizeof(*held_blocks));
	bool *written = lr_alloc(count, sizeof(*written));
	struct lr_schedule schedule;

	for (uint32_t sw = 0; sw < count; sw++) {
		held[sw] = lr_lft(
			before, lr_find_switch(before->topology, after->topology->nodes[sw].guid));
		held_blocks[sw] = before->lid_count / LR_LFT_BLOCK;
	}
	lr_order_writes(&(struct lr_order_request){ .wanted = after,
						    .held = held,
						    .held_blocks = held_blocks,
						    .previous = before },
			&schedule);

	uint32_t writes = schedule.wave_count ? schedule.first_write[schedule.wave_count] : 0;

	for (uint32_t i = 0; i < writes; i++) {
		touched += !written[schedule.writes[i].sw];
		written[schedule.writes[i].sw] = true;
	}

	json_t *object = json_pack("{s:i, s:i, s:i, s:i}", "blocks", writes, "blocks_total",
				   count * (before->lid_count / LR_LFT_BLOCK), "switches_written",
				   touched, "waves", schedule.wave_count);

	lr_schedule_clear(&schedule);
	free(written);
	free(held_blocks);
	free(held);
	return object;
}

static struct lr_routes *reroute(json_t *report, const struct lr_update_request *request,
				 uint8_t lmc)
{
	static const char *const kinds[] = { [LR_UPDATE_FRESH] = "routed afresh",
					     [LR_UPDATE_KEPT] = "kept",
					     [LR_UPDATE_REPAIRED] = "repaired" };
	struct lr_topology *rest = request->route.topology;
	struct lr_update update = { 0 };
	struct lr_routes *after = NULL;
	struct lr_error error = { "nothing is left of the fabric" };

	if (!rest->end_count ||
	    lr_assign_lids(rest, &(struct lr_lid_request){ .lmc = lmc }, &error) ||
	    lr_update_routes(request, &update, &error)) {
		json_object_set_new(report, "error", json_text(error.text));
	} else {
		after = lr_routes_ref(update.routes);
		json_object_update_new(report, json_pack("{s:s, s:s, s:o}", "engine", after->engine,
							 "tables", kinds[update.kind], "score",
							 json_score(after)));
		json_object_update_new(report, json_writes(request->route.installed, after));
	}
	json_add_verdict(report, rest, &update.verdict);
	lr_update_clear(&update);
	return after;
}

json_t *outage_rehearse(const struct outage *outage, const struct lr_route_request *request,
			uint8_t lmc, struct lr_routes *before, struct lr_routes **after)
{
	const struct lr_topology *whole = before->topology;
	struct lr_topology *broken = remove_victims(outage, whole);
	struct lr_topology *rest = largest_part(broken, whole);
	struct lr_update_request update = { .route = *request, .home = before };
	json_t *cut_off = json_array();
	uint32_t hosts = list_cut_off(cut_off, whole, broken, rest);
	json_t *report = json_pack("{s:o, s:o, s:i}", "failed", json_victims(outage, whole),
				   "cut_off", cut_off, "hosts_cut_off", hosts);

	update.route.topology = rest;
	update.route.installed = before;
	update.route.fall_back = true;
	json_add_counts(report, rest);
	*after = reroute(report, &update, lmc);
	json_object_set_new(report, "harmless", json_boolean(*after && !hosts));
	lr_topology_unref(rest);
	lr_topology_unref(broken);
	return report;
}

static void print_victim(const json_t *victim)
{
	const json_t *peer = json_object_get(victim, "peer");

	if (peer)
		printf("Failed   cable from \"%s\" port %.0f to \"%s\" port %.0f\n",
		       json_text_at(victim, "name"), json_number_at(victim, "port"),
		       json_text_at(peer, "name"), json_number_at(peer, "port"));
	else
		printf("Failed   %s \"%s\" (%s)\n", json_text_at(victim, "type"),
		       json_text_at(victim, "name"), json_text_at(victim, "guid"));
}

static void print_cut_off(const json_t *report)
{
	const json_t *list = json_object_get(report, "cut_off"), *end;
	struct table *table = table_new("\tNAME\t>PORT\tGUID\tTYPE");
	uint32_t hosts = json_number_at(report, "hosts_cut_off");
	size_t i;

	fputs("Cut off  ", stdout);
	if (hosts)
		print_coloured(RED, "%u host%s", hosts, plural(hosts));
	else
		print_coloured(GREEN, "no host");
	putchar('\n');
	json_array_foreach (list, i, end)
		table_row(table, PLAIN, "       \t%s\t%.0f\t%s\t%s", json_text_at(end, "name"),
			  json_number_at(end, "port"), json_text_at(end, "guid"),
			  json_text_at(end, "type"));
	table_sort(table);
	table_print(table);
}

void outage_print(const json_t *report, const json_t *score_before)
{
	const json_t *victim, *score = json_object_get(report, "score");
	size_t i;

	putchar('\n');
	json_array_foreach (json_object_get(report, "failed"), i, victim)
		print_victim(victim);
	print_cut_off(report);
	if (!score) {
		print_coloured(RED, "No routes: %s", json_text_at(report, "error"));
		putchar('\n');
		return;
	}
	printf("Tables   %s (%s); blocks to rewrite: %.0f of %.0f, switches: %.0f, waves: %.0f\n",
	       json_text_at(report, "tables"), json_text_at(report, "engine"),
	       json_number_at(report, "blocks"), json_number_at(report, "blocks_total"),
	       json_number_at(report, "switches_written"), json_number_at(report, "waves"));
	printf("Traffic  effective bisection bandwidth %.3f after, %.3f before\n",
	       json_number_at(score, "ebb"), json_number_at(score_before, "ebb"));
	print_verdict(report);
}
