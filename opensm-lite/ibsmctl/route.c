#include "libroute/route/route.h"
#include "ibsmctl/source.h"
#include "ibsmctl/verdict.h"
#include "libroute/formats/dumps.h"
#include "libroute/route/lids.h"

static int route(struct call *call, struct lr_topology *topology)
{
	const char *tables[] = { "lfts_file", option_value(call, "lfts_file"), NULL };
	struct lr_route_request request = { .topology = topology,
					    .engines = option_value(call, "routing_engine"),
					    .options = tables[1] ? tables : NULL };
	struct lr_routes *routes;
	struct lr_verdict verdict;
	uint8_t default_lmc;

	if (lr_check_engines(request.engines, &default_lmc, &call->error))
		return EXIT_USAGE;
	uint64_t lmc = default_lmc;

	if (option_number(call, "lmc", 7, &lmc))
		return EXIT_USAGE;
	if (lr_assign_lids(topology, &(struct lr_lid_request){ .lmc = lmc }, &call->error))
		return EXIT_PROBLEM;

	int status = lr_route(&request, &routes, &verdict, &call->error) ? EXIT_PROBLEM : EXIT_FINE;
	json_t *result = json_pack("{s:s}", "engine", routes ? routes->engine : "");

	json_add_counts(result, topology);
	json_add_verdict(result, topology, &verdict);
	for (uint32_t i = 0; routes && i < routes->figure_count; i++)
		json_object_set_new(result, routes->figures[i].name,
				    json_integer(routes->figures[i].value));
	if (routes && option_value(call, "score"))
		json_object_set_new(result, "score", json_score(routes));
	print_json(call, result);
	if (routes && option_value(call, "out") &&
	    lr_write_dumps(option_value(call, "out"), &(struct lr_dump){ .routes = routes },
			   &call->error))
		status = EXIT_USAGE;
	lr_verdict_clear(&verdict);
	lr_routes_unref(routes);
	return status;
}

static int run_route(struct call *call)
{
	struct lr_topology *topology;
	int status = source_load(call, call->arguments[0], &topology);

	if (!status)
		status = route(call, topology);
	lr_topology_unref(topology);
	return status;
}

static const struct command_option options[] = {
	{ "routing_engine", 'R', "LIST", "engines or plugins to try in order (auto)" },
	{ "lmc", 'l', "N", "give each host 2^N LIDs (the engine's choice)" },
	{ "score", 0, NULL, "measure the routes" },
	{ "out", 0, "DIR", "write OpenSM's dump files" },
	{ "lfts_file", 'U', "FILE", "the tables for the file engine" },
	{ 0 },
};

const struct command route_command = {
	.name = "route",
	.usage = "TOPOLOGY",
	.summary = "Route a saved fabric and prove the result, touching nothing",
	.example = "ibsmctl route fabric.topo -R ftree --score",
	.options = options,
	.shared = TAKES_SOURCE,
	.most_arguments = 1,
	.run = run_route,
};
