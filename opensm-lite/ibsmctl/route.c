/* The dry run: the daemon's LID, routing and verifying code on a saved topology. */
#include "ibsmctl/dump_folder.h"
#include "ibsmctl/outage.h"
#include "ibsmctl/policy_tables.h"
#include "ibsmctl/source.h"
#include "ibsmctl/verdict.h"
#include "libroute/formats/guid_files.h"
#include "libroute/topology/builder.h"
#include "libroute/topology/lids.h"

#include <stdlib.h>
#include <string.h>

struct dry_run {
	struct call *call;
	struct config *config;
	struct lr_topology *topology; /* as read */
	struct progress progress;
	bool scored;		  /* --score or --fail */
	json_t *reports;	  /* one for each list of engines that was tried */
	json_t *chosen;		  /* the first of them that has routes */
	struct lr_routes *routes; /* of that one; with --fail, those after the failure */
};

/* Warnings only: why an engine was passed over is in the report. */
static void log_message(void *context, uint32_t level, const char *text)
{
	if (level > LR_LOG_WARNING)
		return;
	progress_erase(context);
	print_message("warning: %s", text);
}

static void add_routes(json_t *report, const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	json_t *figures = json_object();
	uint32_t lids = 0;

	for (uint32_t i = 0; i < routes->figure_count; i++)
		json_object_set_new(figures, routes->figures[i].name,
				    json_integer(routes->figures[i].value));
	for (uint32_t end = 0; end < topology->end_count; end++)
		lids += 1U << topology->ends[end].lmc;
	json_object_update_new(
		report, json_pack("{s:o, s:o, s:i, s:i, s:i, s:o}", "engine",
				  json_text(routes->engine), "why", json_text(routes->why), "lids",
				  lids, "top_lid", lr_top_lid(topology), "lft_blocks",
				  topology->switch_count * (routes->lid_count / LR_LFT_BLOCK),
				  "figures", figures));
}

/* Returns proven routes, or NULL with `error` in the report. */
static struct lr_routes *route_and_prove(const struct dry_run *run,
					 struct lr_route_request *request, uint8_t lmc,
					 json_t *report)
{
	struct lr_lid_request lids = { .lmc = lmc, .reassign = run->config->reassign_lids };
	struct lr_verdict verdict = { 0 };
	struct lr_routes *routes = NULL;
	struct policy *policy = NULL;
	struct lr_error error;
	int failed = lr_assign_lids(request->topology, &lids, &error);

	if (!failed) {
		policy = policy_new(run->config, request->topology, 0);
		for (uint32_t i = 0; !json_array_size(run->reports) && i < policy->warning_count;
		     i++)
			print_message("warning: %s", policy->warnings[i]);
		request->proof.policy_sls = policy->sls;
		failed = lr_route(request, &routes, &verdict, &error) ||
			 policy_check_routes(policy, routes, &error);
	}
	verdict.verified = !failed;
	json_add_verdict(report, request->topology, &verdict);
	if (failed) {
		json_object_set_new(report, "error", json_text(error.text));
		lr_routes_unref(routes);
		routes = NULL;
	} else {
		add_routes(report, routes);
		json_add_policy_tables(report, policy, routes);
	}
	lr_verdict_clear(&verdict);
	policy_unref(policy);
	return routes;
}

/* Replaces `*routes` with those after the failure. Returns EXIT_*. */
static int rehearse(struct dry_run *run, const struct lr_route_request *request, uint8_t lmc,
		    json_t *report, struct lr_routes **routes)
{
	struct lr_routes *before = *routes;
	struct outage outage;
	/* A LID means what the file says, if it says any. */
	int status = outage_find_victims(
		run->call, lr_top_lid(run->topology) ? run->topology : before->topology, &outage);

	if (!status && outage.victim_count) {
		json_object_set_new(report, "failure",
				    outage_rehearse(&outage, request, lmc, before, routes));
		lr_routes_unref(before);
	}
	free(outage.victims);
	return status;
}

/* Returns EXIT_USAGE, or EXIT_FINE whatever the report says. */
static int try_engines(struct dry_run *run, const char *engines)
{
	const struct config *config = run->config;
	uint8_t lmc;
	int status = EXIT_FINE;

	if (lr_check_engines(engines, &lmc, &run->call->error))
		return EXIT_USAGE;
	lmc = config->lmc_set ? config->lmc : lmc;

	struct lr_route_request request = {
		.topology = run->scored ? lr_topology_copy(run->topology)
					: lr_topology_ref(run->topology),
		.engines = engines,
		.root_guids = config->root_guids,
		.root_count = config->root_count,
		.options = (const char *const *)config->engine_option_list,
		.proof.threads = config->engine_threads,
		.timeout_ms = config->engine_timeout,
		.log = log_message,
		.progress = progress_show,
		.context = &run->progress,
	};
	json_t *report = json_pack("{s:o, s:o, s:i}", "engine", json_text(engines), "asked",
				   json_text(engines), "lmc", lmc);

	json_add_counts(report, request.topology);

	struct lr_routes *routes = route_and_prove(run, &request, lmc, report);
	bool chosen = routes && !run->chosen;

	if (routes && run->scored) {
		progress_show(&run->progress, "scoring", 0, 0);
		json_object_set_new(report, "score", json_score(routes));
		status = rehearse(run, &request, lmc, report, &routes);
	}
	json_array_append_new(run->reports, report);
	if (chosen) {
		run->chosen = report;
		run->routes = routes;
	} else {
		lr_routes_unref(routes);
	}
	lr_topology_unref(request.topology);
	return status;
}

static int try_each_engine(struct dry_run *run)
{
	char *list = lr_format("%s", run->config->routing_engine), *rest = list;
	int status = EXIT_FINE;

	for (const char *name; !status && (name = strtok_r(rest, ",", &rest));)
		if (strcasecmp(name + strspn(name, " "), "no_fallback") != 0)
			status = try_engines(run, name + strspn(name, " "));
	free(list);
	return status || json_array_size(run->reports)
		       ? status
		       : try_engines(run, run->config->routing_engine);
}

struct qos_view {
	struct policy *policy;
	const struct lr_routes *routes;
};

static uint64_t qos_map(const void *context, uint32_t sw, uint8_t in, uint8_t out)
{
	const struct qos_view *view = context;
	uint32_t port = view->routes->topology->nodes[sw].first_port + out;

	return policy_sl2vl(view->policy, view->routes, port, in,
			    policy_link_vls(view->policy, port));
}

static int write_dumps(struct dry_run *run, const char *folder)
{
	struct qos_view view = { policy_new(run->config, run->routes->topology, 0), run->routes };
	struct lr_dump dump = { .routes = run->routes,
				.sl2vl = run->config->qos ? qos_map : NULL,
				.context = &view };

	progress_show(&run->progress, "writing the dump files", 0, 0);

	int status = dump_folder_write(run->call, folder, &dump);

	policy_unref(view.policy);
	return status;
}

static void print_routing(const json_t *report)
{
	const char *engine = json_text_at(report, "engine"), *asked = json_text_at(report, "asked");
	const char *name, *separator = "Figures  ";
	json_t *figures = json_object_get(report, "figures"), *value;

	printf(strcmp(engine, asked) ? "Engine   %s (asked for %s)\n" : "Engine   %s\n", engine,
	       asked);
	if (*json_text_at(report, "why"))
		printf("         passed over: %s\n", json_text_at(report, "why"));
	if (figures)
		printf("LIDs     %.0f, up to %.0f, with LMC %.0f; table blocks: %.0f\n",
		       json_number_at(report, "lids"), json_number_at(report, "top_lid"),
		       json_number_at(report, "lmc"), json_number_at(report, "lft_blocks"));
	json_object_foreach (figures, name, value) {
		printf("%s%s %.0f", separator, name, json_number_value(value));
		separator = ", ";
	}
	if (json_object_size(figures))
		putchar('\n');
	if (figures || json_array_size(json_object_get(report, "faults")))
		print_verdict(report);
}

static void print_comparison(const json_t *reports)
{
	json_t *columns = json_array(), *report;
	size_t i;

	json_array_foreach (reports, i, report) {
		json_t *after = json_object_get(json_object_get(report, "failure"), "score");

		json_array_append(columns, report);
		if (after)
			json_array_append_new(columns, json_pack("{s:s, s:O}", "engine", "after",
								 "score", after));
	}
	print_scores(columns);
	json_decref(columns);
}

static void print_reports(const struct dry_run *run)
{
	const json_t *report;
	size_t i;

	printf("Fabric   %s\n", counts_label(run->topology).text);
	json_array_foreach (run->reports, i, report) {
		if (json_array_size(run->reports) > 1)
			putchar('\n');
		print_routing(report);
		if (json_array_size(run->reports) > 1 && json_object_get(report, "error") &&
		    !json_array_size(json_object_get(report, "faults")))
			printf("         %s\n", json_text_at(report, "error"));
		if (json_object_get(report, "failure"))
			outage_print(json_object_get(report, "failure"),
				     json_object_get(report, "score"));
	}
	if (run->chosen && option_value(run->call, "score"))
		print_comparison(run->reports);
	print_policy_tables(run->chosen);
}

static int conclude(struct dry_run *run)
{
	json_t *report = run->chosen ? run->chosen : json_array_get(run->reports, 0);
	const json_t *failure = json_object_get(report, "failure");

	if (run->call->json) {
		json_t *result = json_copy(report);

		if (option_value(run->call, "score"))
			json_object_set(result, "engines", run->reports);
		print_json(run->call, result);
	} else {
		print_reports(run);
	}
	if (!run->chosen)
		return lr_fail(&run->call->error, EXIT_PROBLEM, "%s",
			       json_text_at(report, "error"));
	return json_is_false(json_object_get(failure, "harmless")) ? EXIT_PROBLEM : EXIT_FINE;
}

/* The links that routes may use are settled when a topology is frozen, so it is frozen again. */
static int apply_drains(struct dry_run *run)
{
	struct lr_topology *read = run->topology;
	struct lr_builder *builder = lr_builder_from(read);

	for (uint32_t i = 0; i < run->config->drain_count; i++) {
		const struct drain_record *drain = &run->config->drains[i];
		uint32_t node = lr_find_node(read, drain->node_guid);

		for (uint32_t port = 1; node != LR_NONE && port <= read->nodes[node].port_count;
		     port++)
			if (!drain->port || drain->port == port)
				lr_builder_port(builder, node, port)->avoid |= LR_PORT_DRAINED;
	}
	run->topology = NULL;
	lr_topology_unref(read);
	return lr_builder_finish(builder, &run->topology, &run->call->error) ? EXIT_USAGE
									     : EXIT_FINE;
}

static int run_route(struct call *call)
{
	bool compare = option_value(call, "score");
	const char *folder = option_value(call, "out");
	struct dry_run run = { .call = call,
			       .scored = compare || option_value(call, "fail"),
			       .reports = json_array() };
	int status = source_load_config(call, &run.config);

	progress_start(&run.progress);
	if (!status)
		status = source_load(call, call->arguments[0], &run.topology);
	if (!status && !option_value(call, "node-name-map"))
		lr_apply_name_map(run.config->names, run.topology);
	if (!status && run.config->drain_count)
		status = apply_drains(&run);
	if (!status)
		status = compare ? try_each_engine(&run)
				 : try_engines(&run, run.config->routing_engine);
	if (!status && folder && run.routes)
		status = write_dumps(&run, folder);
	progress_erase(&run.progress);
	if (!status)
		status = conclude(&run);
	json_decref(run.reports);
	lr_routes_unref(run.routes);
	lr_topology_unref(run.topology);
	config_unref(run.config);
	return status;
}

static const struct command_option options[] = {
	{ "routing_engine", 'R', "LIST", "engines or plugins, tried in order (auto)" },
	{ "lmc", 'l', "N", "give each host 2^N LIDs (the engine's choice)" },
	{ "score", 0, NULL, "measure the routes of every listed engine" },
	{ "fail", 0, "CABLE|NODE", "then show what its failure costs; repeatable" },
	{ "out", 0, "DIR", "write OpenSM's dump files" },
	{ "force", 0, NULL, "with --out: replace dump files that are not ours" },
	{ "reassign_lids", 'r', NULL, "ignore the LIDs in the topology" },
	{ "root_guid_file", 'a', "FILE", "the switches to use as roots" },
	{ "lfts_file", 'U', "FILE", "the tables for the file engine" },
	{ "config", 'F', "FILE", "take settings from this opensm.conf" },
	{ "Pconfig", 'P', "FILE", "show the P_Key tables of this partitions.conf" },
	{ "qos", 'Q', NULL, "show the SL2VL and VLArb tables" },
	{ "qos_policy_file", 'Y', "FILE", "with -Q, prove the SLs of this qos-policy.conf" },
	{ 0 },
};

const struct command route_command = {
	.name = "route",
	.usage = "TOPOLOGY",
	.summary = "Route a saved fabric and prove the result, touching nothing",
	.details =
		"Engines are auto, ftree, updn, renamed, minhop, file, or the path of a plugin.\n"
		"Name a node by description, glob, GUID or LID, and a cable as NODE:PORT or\n"
		"NODE--NODE.\n",
	.example = "ibsmctl route fabric.topo -R ftree,updn --score --fail leaf3:21",
	.options = options,
	.shared = TAKES_SOURCE,
	.most_arguments = 1,
	.run = run_route,
};
