#include "command/answers.h"
#include "config/policy.h"
#include "libroute/tables/score.h"
#include "libroute/topology/names.h"

#include <errno.h>

/* As the SA answers a query that names nothing but the two ports. The past has no policy. */
static json_t *describe_path(const struct view *view, uint32_t from, uint32_t to, bool guest)
{
	const struct lr_topology *topology = view->topology;
	const struct policy *policy = view->snapshot->policy;
	const struct lr_routes *routes = view->snapshot->routes;
	const uint64_t *loads = lr_routes_loads(routes);
	struct lr_walker walker = { .topology = topology, .routes = routes };
	struct lr_hop hops[LR_MAX_HOPS];
	struct lr_path path = { .from = from,
				.to = to,
				.dlid = lr_path_dlid(routes, from, to),
				.room = LR_MAX_HOPS,
				.hops = hops };
	uint16_t pkey = 0;

	if (policy) {
		const struct qos_level *level = policy_match(
			policy, &(struct qos_query){ .source = from, .destination = to });

		pkey = policy_shared_pkey(policy, from, to, level);
		walker = policy_walker(policy, routes);
		path.sl = policy_choose_sl(policy, routes, level, pkey, from, to).sl;
	}

	bool arrives = path.dlid && lr_walk(&walker, &path) == LR_ARRIVES && (pkey || guest);
	json_t *list = json_array();

	for (const struct lr_hop *hop = hops; hop < hops + path.hop_count; hop++) {
		const struct lr_port *port = &topology->ports[hop->port];

		if (port->peer != LR_NONE)
			json_array_append_new(list,
					      json_pack("{s:o, s:o, s:i, s:s, s:I}", "from",
							json_port(topology, hop->port), "to",
							json_port(topology, port->peer), "vl",
							hop->vl, "rate", rate_label(port).text,
							"load", (json_int_t)loads[hop->port]));
	}
	return json_pack("{s:b, s:i, s:i, s:o?, s:o}", "arrives", arrives, "dlid", path.dlid, "sl",
			 path.sl, "pkey", pkey ? json_sprintf("0x%04x", pkey) : NULL, "hops", list);
}

/* A guest is to learn nothing of the partitions. */
static void hide_in_path(const struct policy *policy, json_t *path)
{
	json_t *hop;
	size_t i;

	json_object_del(path, "pkey");
	/* An SL that the policy hands out tells which ports it has put together. */
	if (policy && !policy->sls)
		return;
	json_object_del(path, "sl");
	json_array_foreach (json_object_get(path, "hops"), i, hop)
		json_object_del(hop, "vl");
}

int query_trace(const struct view *view, const struct request *request, json_t **result,
		struct lr_error *error)
{
	const struct lr_topology *topology = view->topology;
	bool guest = request->rank == RANK_GUEST || !view->snapshot->policy;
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
			    json_end(topology, to), "forward", describe_path(view, from, to, guest),
			    "back", describe_path(view, to, from, guest));
	if (guest) {
		hide_in_path(view->snapshot->policy, json_object_get(*result, "forward"));
		hide_in_path(view->snapshot->policy, json_object_get(*result, "back"));
	}
	return 0;
}
