#include "libroute/engine/accept.h"

#include "libroute/topology/sets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool has_placed_neighbour(const struct lr_input *input, uint32_t sw, const bool *placed)
{
	for (uint32_t l = input->first_link[sw]; l < input->first_link[sw + 1]; l++)
		if (placed[input->link_peer[l]])
			return true;
	return false;
}

static int check_switch_order(const struct lr_job *job, const struct lr_routes *routes,
			      struct lr_error *error)
{
	const struct lr_input *input = &job->input;
	bool *placed = lr_alloc(input->switch_count, sizeof(*placed));
	int status = 0;

	for (uint32_t i = 0; i < input->switch_count && !status; i++) {
		uint32_t sw = routes->switch_order[i];

		if (sw >= input->switch_count || placed[sw])
			status = lr_fail(error, -EINVAL,
					 "entry %u of its switch order is no switch, or a repeat",
					 i);
		else if (i && !has_placed_neighbour(input, sw, placed))
			status = lr_fail(error, -EINVAL,
					 "%s has no earlier neighbour in its switch order",
					 lr_node_label(routes->topology, sw).text);
		else
			placed[sw] = true;
	}
	free(placed);
	return status;
}

/* It need not span: a repair may find it broken, and multicast then joins its parts. */
static int check_backbone(const struct lr_routes *routes, struct lr_error *error)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t *parts = lr_sets_new(topology->switch_count);
	int status = 0;

	for (uint32_t l = 0; l < topology->link_count && !status; l++) {
		uint32_t back = topology->link_reverse[l], sw = topology->link_peer[back];

		if (routes->backbone[l] &&
		    (!routes->backbone[back] ||
		     (l < back && !lr_sets_join(parts, sw, topology->link_peer[l]))))
			status = lr_fail(error, -EINVAL, "its backbone %s at %s",
					 routes->backbone[back] ? "closes a ring"
								: "leads only one way",
					 lr_port_label(topology, topology->nodes[sw].first_port +
									 topology->link_port[l])
						 .text);
	}
	free(parts);
	return status;
}

static int take_host_order(const struct lr_job *job, struct lr_routes *routes,
			   struct lr_error *error)
{
	const struct lr_input *input = &job->input;

	if (routes->host_order_count > input->dest_count)
		return lr_fail(error, -EINVAL, "its host order has %u entries for %u destinations",
			       routes->host_order_count, input->dest_count);

	bool *listed = lr_alloc(input->dest_count, sizeof(*listed));
	uint32_t i = 0;

	for (; i < routes->host_order_count; i++) {
		uint32_t d = routes->host_order[i];

		if (d >= input->dest_count || input->dest_kind[d] != LR_DEST_HOST || listed[d])
			break;
		listed[d] = true;
		routes->host_order[i] = job->dest_end[d];
	}
	free(listed);
	if (i < routes->host_order_count)
		return lr_fail(error, -EINVAL, "entry %u of its host order is no host, or a repeat",
			       i);
	return 0;
}

/* Checks the path LIDs or the path SLs, and indexes them by end. */
static int take_paths(const struct lr_job *job, uint8_t **table, bool lids, struct lr_error *error)
{
	const struct lr_topology *topology = job->request->topology;
	const struct lr_input *input = &job->input;
	const uint8_t *choice = *table;

	for (uint32_t sw = 0; sw < input->switch_count; sw++)
		for (uint32_t d = 0; d < input->dest_count; d++, choice++)
			if (*choice >= (lids ? 1 << input->dest_lmc[d] : LR_SL_COUNT))
				return lr_fail(
					error, -EINVAL,
					"its path from %s to %s has %s %u, which is out of range",
					lr_node_label(topology, sw).text,
					lr_end_label(topology, job->dest_end[d]).text,
					lids ? "LID offset" : "SL", *choice);
	if (input->dest_count == topology->end_count)
		return 0;

	uint8_t *by_end = lr_alloc(input->switch_count, topology->end_count);

	choice = *table;
	for (size_t sw = 0; sw < input->switch_count; sw++)
		for (uint32_t d = 0; d < input->dest_count; d++)
			by_end[sw * topology->end_count + job->dest_end[d]] = *choice++;
	free(*table);
	*table = by_end;
	return 0;
}

/* Path SLs hold only with the tables that they were proven on, so those must be programmed. */
static void map_sls_to_same_vls(struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;

	routes->vl_map = lr_vl_map_new(routes->topology);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint32_t side = topology->nodes[sw].port_count + 1;
		uint64_t *pairs = lr_alloc(lr_port_pairs(topology, sw), sizeof(*pairs));

		for (uint32_t out = 0; out < side; out++) {
			uint8_t vls = lr_cable_vls(topology, lr_node_port(topology, sw, out));
			uint64_t map = 0;

			for (uint64_t sl = 0; sl < LR_SL_COUNT; sl++)
				map |= sl % vls << 4 * sl;
			for (uint32_t in = 0; in < side; in++)
				pairs[in * side + out] = map;
		}
		lr_vl_map_set(routes->vl_map, sw, pairs);
		free(pairs);
	}
}

static void take_sl2vl(struct lr_routes *routes)
{
	const uint64_t *pairs = routes->sl2vl;

	lr_vl_map_unref(routes->vl_map);
	routes->vl_map = lr_vl_map_new(routes->topology);
	for (uint32_t sw = 0; sw < routes->topology->switch_count; sw++) {
		lr_vl_map_set(routes->vl_map, sw, pairs);
		pairs += lr_port_pairs(routes->topology, sw);
	}
	free(routes->sl2vl);
	routes->sl2vl = NULL;
}

static int check_port_vls(const struct lr_routes *routes, const struct lr_port *port,
			  struct lr_error *error)
{
	const struct lr_topology *topology = routes->topology;
	uint8_t vls = lr_cable_vls(topology, port);

	for (uint32_t in = 0; in <= topology->nodes[port->node].port_count; in++) {
		for (uint32_t sl = 0; sl < LR_SL_COUNT; sl++) {
			uint8_t vl = lr_hop_vl(routes->vl_map, port->node, in, port->number, sl);

			if (vl >= vls && vl != LR_VL_DROP)
				return lr_fail(
					error, -EINVAL,
					"it maps SL %u to VL %u on %s, which has %u data VL%s", sl,
					vl, lr_port_label(topology, port - topology->ports).text,
					vls, vls == 1 ? "" : "s");
		}
	}
	return 0;
}

static int check_vls(const struct lr_routes *routes, struct lr_error *error)
{
	const struct lr_topology *topology = routes->topology;
	int status = 0;

	for (uint32_t p = 0; p < topology->port_count && !status; p++) {
		const struct lr_port *port = &topology->ports[p];

		if (port->node < topology->switch_count && port->peer != LR_NONE)
			status = check_port_vls(routes, port, error);
	}
	return status;
}

static int take_tables(const struct lr_job *job, struct lr_routes *routes, struct lr_error *error)
{
	if (!routes->host_order)
		routes->host_order_count = 0;
	if (routes->sl2vl && routes->vl_by_port_kind)
		return lr_fail(error, -EINVAL, "it gives maps both by port and by kind of port");
	if (routes->vl_by_port_kind)
		routes->vl_map = lr_vl_map_by_kind(routes->topology, routes->vl_by_port_kind);
	if (routes->sl2vl)
		take_sl2vl(routes);
	if (routes->path_sl && !routes->vl_map)
		map_sls_to_same_vls(routes);
	/* The proof covers the LIDs in use, so no other entry may reach a switch. */
	lr_empty_unowned(routes);
	if ((routes->switch_order && check_switch_order(job, routes, error)) ||
	    (routes->backbone && check_backbone(routes, error)) ||
	    (routes->host_order && take_host_order(job, routes, error)) ||
	    (routes->path_lid && take_paths(job, &routes->path_lid, true, error)) ||
	    (routes->path_sl && take_paths(job, &routes->path_sl, false, error)) ||
	    (routes->vl_map && check_vls(routes, error)))
		return -EINVAL;
	return 0;
}

static bool obeys_link_ranks(const struct lr_routes *routes)
{
	struct lr_cdg *cdg = lr_cdg_of_routes(routes);
	bool obeyed = true;

	lr_cdg_rank_links(cdg, routes->link_rank);
	for (uint32_t channel = 0, next; channel < cdg->channel_count; channel++)
		for (struct lr_successors list = lr_cdg_successors(cdg, channel);
		     (next = lr_next_successor(&list)) != LR_NONE;)
			obeyed &= lr_cdg_is_legal(cdg, channel, next);
	lr_cdg_free(cdg);
	return obeyed;
}

int lr_accept(const struct lr_job *job, struct lr_routes *routes, struct lr_verdict *verdict,
	      struct lr_error *error)
{
	struct lr_error cause;

	if (take_tables(job, routes, &cause))
		return lr_fail(error, -EINVAL, "gave malformed tables: %s", cause.text);
	routes->policy_sls = job->request->proof.policy_sls;
	lr_verdict_clear(verdict);
	lr_job_progress(job, "verifying", 0, 1);
	lr_verify(routes, &job->request->proof, verdict);
	lr_job_progress(job, "verifying", 1, 1);
	if (!verdict->verified) {
		verdict->refused = lr_routes_ref(routes);
		return lr_fail(error, -EINVAL, "refused by the verifier: %s",
			       verdict->violations[0].text);
	}
	/* It promises that every LID can be repaired, which takes a graph without any cycle. */
	if (routes->backbone && verdict->credit_loop_switch)
		return lr_fail(error, -EINVAL, "refused by the verifier: %s",
			       verdict->violations[verdict->violation_count - 1].text);
	if (verdict->breaks_order) {
		lr_job_log(job, LR_LOG_WARNING,
			   "%s: its routes break its own switch order, which is therefore ignored",
			   routes->engine);
		free(routes->switch_order);
		routes->switch_order = NULL;
	}
	if (routes->link_rank && !obeys_link_ranks(routes)) {
		lr_job_log(job, LR_LOG_WARNING,
			   "%s: its routes break its own link ranks, which are therefore ignored",
			   routes->engine);
		free(routes->link_rank);
		routes->link_rank = NULL;
	}
	return 0;
}
