#include "command/answers.h"
#include "config/policy.h"
#include "libroute/tables/score.h"
#include "libroute/topology/names.h"

#include <errno.h>

/* As the SA chooses for a query that names nothing but the two ports. */
static uint8_t choose_sl(const struct snapshot *snapshot, uint32_t from, uint32_t to,
			 uint16_t *pkey)
{
	const struct policy *policy = snapshot->policy;
	const struct qos_level *level =
		policy_match(policy, &(struct qos_query){ .source = from, .destination = to });

	*pkey = policy_shared_pkey(policy, from, to, level);

	const struct partition *partition = *pkey ? policy_partition(policy, *pkey) : NULL;
	uint8_t sl = level && level->has_sl ? level->sl : partition ? partition->sl : 0;

	return sl ? sl : lr_path_sl(snapshot->routes, from, to);
}

static uint8_t lane_at(const struct snapshot *snapshot, uint32_t port, uint8_t in_number,
		       uint8_t sl)
{
	const struct policy *policy = snapshot->policy;

	if (!policy_programs_vls(policy, snapshot->routes))
		return sl;
	return policy_sl2vl(policy, snapshot->routes, port, in_number,
			    policy_link_vls(policy, port)) >>
		       4 * sl &
	       15;
}

static json_t *describe_path(const struct view *view, uint32_t from, uint32_t to)
{
	const struct lr_topology *topology = view->topology;
	const struct lr_routes *routes = view->snapshot->routes;
	const uint64_t *loads = lr_routes_loads(routes);
	uint16_t dlid = lr_path_dlid(routes, from, to), pkey;
	uint8_t sl = choose_sl(view->snapshot, from, to, &pkey), in_number = 0;
	uint32_t exits[LR_MAX_HOPS], count = 0;
	bool arrives = dlid && lr_walk(routes, from, to, dlid, exits, &count);
	json_t *hops = json_array();

	for (uint32_t i = 0; i < count && topology->ports[exits[i]].peer != LR_NONE; i++) {
		const struct lr_port *port = &topology->ports[exits[i]];

		json_array_append_new(hops,
				      json_pack("{s:o, s:o, s:i, s:s, s:I}", "from",
						json_port(topology, exits[i]), "to",
						json_port(topology, port->peer), "vl",
						lane_at(view->snapshot, exits[i], in_number, sl),
						"rate", rate_label(port).text, "load",
						(json_int_t)loads[exits[i]]));
		in_number = topology->ports[port->peer].number;
	}
	return json_pack("{s:b, s:i, s:i, s:o?, s:o}", "arrives", arrives, "dlid", dlid, "sl", sl,
			 "pkey", pkey ? json_sprintf("0x%04x", pkey) : NULL, "hops", hops);
}

/* A guest is to learn nothing of the partitions. */
static void hide_in_path(const struct policy *policy, json_t *path)
{
	json_t *hop;
	size_t i;

	json_object_del(path, "pkey");
	/* An SL that the policy hands out tells which ports it has put together. */
	if (!policy->sls)
		return;
	json_object_del(path, "sl");
	json_array_foreach (json_object_get(path, "hops"), i, hop)
		json_object_del(hop, "vl");
}

int query_trace(const struct view *view, const struct request *request, json_t **result,
		struct lr_error *error)
{
	const struct lr_topology *topology = view->topology;
	uint32_t from, to;
	int failure = lr_name_end(topology, request->from, &from, error);

	if (!failure)
		failure = lr_name_end(topology, request->to, &to, error);
	if (failure)
		return failure;
	if (!view->snapshot->routes)
		return lr_fail(error, -EAGAIN,
			       "this daemon has no routes in force: ask the master, or see ibsmctl "
			       "status");
	*result = json_pack("{s:o, s:o, s:o, s:o}", "from", json_end(topology, from), "to",
			    json_end(topology, to), "forward", describe_path(view, from, to),
			    "back", describe_path(view, to, from));
	if (request->rank == RANK_GUEST) {
		hide_in_path(view->snapshot->policy, json_object_get(*result, "forward"));
		hide_in_path(view->snapshot->policy, json_object_get(*result, "back"));
	}
	return 0;
}
