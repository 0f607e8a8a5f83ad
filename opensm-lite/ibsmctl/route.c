/* The dry run: on a saved topology, or by the daemon on its own fabric. */
#include "command/dry_run.h"
#include "config/policy.h"
#include "control/client.h"
#include "ibsmctl/ask.h"
#include "ibsmctl/daemons.h"
#include "ibsmctl/dump_folder.h"
#include "ibsmctl/inputs.h"
#include "ibsmctl/outage.h"
#include "ibsmctl/policy_tables.h"
#include "ibsmctl/source.h"
#include "ibsmctl/verdict.h"

#include <stdlib.h>
#include <string.h>

enum { FAILURES_PRINTED = 10, LINES_NAMED = 16 };

struct routing {
	struct call *call;
	struct name_list fail, hosts;
	enum fail_each fail_each;
	uint64_t top;
	bool score;
	struct lr_path_table paths;
	struct config *config;
	struct lr_topology *topology; /* as read */
	struct progress progress;
	json_t *reports;      /* one for each list of engines that was tried */
	json_t *chosen;	      /* the first of them that has routes; proven ones if any */
	struct lr_plan *plan; /* of that one; with --fail, after the failure */
};

/* Warnings only: why an engine was passed over is in the report. */
static void log_message(void *context, uint32_t level, const char *text)
{
	if (level > LR_LOG_WARNING)
		return;
	progress_erase(context);
	print_message("warning: %s", text);
}

/* Takes the reference. Returns whether it is now the chosen one. */
static bool add_report(struct routing *run, json_t *report)
{
	json_array_append_new(run->reports, report);
	if (!json_object_get(report, "error") &&
	    (!run->chosen ||
	     (json_flag_at(run->chosen, "unproven") && !json_flag_at(report, "unproven"))))
		run->chosen = report;
	return run->chosen == report;
}

/* Returns EXIT_USAGE, or EXIT_FINE whatever the report says. */
static int try_engines(struct routing *run, const char *engines)
{
	struct dry_run dry_run = {
		.topology = run->topology,
		.config = run->config,
		.policy = plan_request(run->config, NULL, 0),
		.options = { .threads = run->config->engine_threads,
			     .log = log_message,
			     .progress = progress_show,
			     .context = &run->progress },
		.fail = &run->fail,
		.fail_each = run->fail_each,
		.top = run->top,
		.score = run->score,
		.hosts = &run->hosts,
		.pattern = option_value(run->call, "pattern"),
		.paths = run->paths.count ? &run->paths : NULL,
		.unproven = option_value(run->call, "unproven"),
		.with_partitions = true,
	};
	struct lr_plan *plan = NULL;
	json_t *report = NULL;

	dry_run.policy.engines = engines;
	dry_run.policy.in_process = option_value(run->call, "in-process");

	bool failed = lr_settle_lmc(&dry_run.policy, &run->call->error) ||
		      dry_run_report(&dry_run, &report, &plan, &run->call->error);

	if (!failed && add_report(run, report)) {
		lr_plan_unref(run->plan);
		run->plan = plan;
	} else {
		lr_plan_unref(plan);
	}
	plan_request_clear(&dry_run.policy);
	return failed ? EXIT_USAGE : EXIT_FINE;
}

static int try_each_engine(struct routing *run)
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

static int write_dumps(struct routing *run, const char *folder)
{
	struct qos_view view = { policy_new(run->config, run->plan->topology, 0),
				 run->plan->routes };
	struct lr_dump dump = { .routes = view.routes,
				.sl2vl = run->config->qos ? qos_map : NULL,
				.context = &view,
				.unproven = json_flag_at(run->chosen, "unproven") };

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
	size_t i;

	printf(strcmp(engine, asked) ? "Engine   %s (asked for %s)\n" : "Engine   %s\n", engine,
	       asked);
	if (*json_text_at(report, "why"))
		printf("         passed over: %s\n", json_text_at(report, "why"));
	print_compared(report, 9);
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
	if (json_flag_at(report, "unproven")) {
		print_coloured(RED, "Unproven These tables are for comparison only");
		putchar('\n');
	}
	json_array_foreach (json_object_get(report, "paths_at_fault"), i, value)
		printf("%-9sline %.0f: %s\n", i ? "" : "At fault", json_number_at(value, "line"),
		       json_text_at(value, "path"));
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

static void print_reports(const struct routing *run)
{
	const json_t *report;
	size_t i;

	print_counts(json_array_get(run->reports, 0));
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
		if (json_object_get(report, "failures"))
			outage_print_each(report);
	}
	if (run->chosen && run->score)
		print_comparison(run->reports);
	print_policy_tables(run->chosen);
}

static int fail_as_reported(struct call *call, const json_t *report)
{
	char lines[256] = "";
	const json_t *path;
	size_t i;

	json_array_foreach (json_object_get(report, "paths_at_fault"), i, path)
		snprintf(strchr(lines, '\0'), sizeof(lines) - strlen(lines),
			 i > LINES_NAMED    ? ""
			 : i == LINES_NAMED ? ", ..."
			 : i		    ? ", %.0f"
					    : "; see lines %.0f",
			 json_number_at(path, "line"));
	return lr_fail(&call->error, EXIT_PROBLEM, "%s%s", json_text_at(report, "error"), lines);
}

static int conclude(struct routing *run)
{
	json_t *report = run->chosen ? run->chosen : json_array_get(run->reports, 0);
	const json_t *failure = json_object_get(report, "failure");

	if (run->call->json) {
		json_t *result = json_copy(report);

		if (run->score)
			json_object_set(result, "engines", run->reports);
		print_json(run->call, result);
	} else {
		print_reports(run);
	}
	if (!run->chosen)
		return fail_as_reported(run->call, report);
	for (size_t i = 0; i < json_array_size(run->reports); i++)
		if (json_flag_at(json_array_get(run->reports, i), "unproven"))
			return EXIT_PROBLEM;
	return !json_flag_at(report, "verified") ||
			       json_is_false(json_object_get(report, "harmless")) ||
			       json_is_false(json_object_get(failure, "harmless"))
		       ? EXIT_PROBLEM
		       : EXIT_FINE;
}

static int read_paths(struct routing *run)
{
	const char *file = option_value(run->call, "paths"), *topology = run->call->arguments[0];
	struct lr_error *error = &run->call->error;

	if (!file)
		return EXIT_FINE;
	if (strcasecmp(run->config->routing_engine, "renamed") != 0)
		return lr_fail(error, EXIT_USAGE, "--paths needs -R renamed");
	if (topology && !strcmp(topology, "-") && !strcmp(file, "-"))
		return lr_fail(error, EXIT_USAGE,
			       "standard input cannot hold both the topology and the paths");
	inputs_add(run->call, file);
	return lr_path_table_read(file, run->topology, &run->paths, error) ? EXIT_USAGE : EXIT_FINE;
}

static void warn_of_policy(const struct routing *run)
{
	struct policy *policy = policy_new(run->config, run->topology, 0);

	for (uint32_t i = 0; i < policy->warning_count; i++)
		print_message("warning: %s", policy->warnings[i]);
	policy_unref(policy);
}

static int route_here(struct routing *run)
{
	struct call *call = run->call;
	const char *folder = option_value(call, "out");
	int status =
		source_load_with_config(call, call->arguments[0], &run->config, &run->topology);

	if (status || (status = read_paths(run)))
		return status;

	if (run->config->partition_config_file || run->config->qos)
		warn_of_policy(run);
	progress_start(&run->progress);
	status = run->score ? try_each_engine(run) : try_engines(run, run->config->routing_engine);
	if (!status && folder && run->plan)
		status = write_dumps(run, folder);
	progress_erase(&run->progress);
	return status;
}

#define ON_CABLING_ALONE "on the daemon's cabling alone, without its settings, drains and tables"

static int route_in_daemon(struct routing *run)
{
	const char *pattern = option_value(run->call, "pattern");
	json_t *report;
	int status = ask(
		run->call, "route",
		json_pack("{s:o, s:b, s:o*, s:o*}", "fail",
			  json_texts(run->fail.items, run->fail.count), "score", run->score,
			  "hosts",
			  run->hosts.count ? json_texts(run->hosts.items, run->hosts.count) : NULL,
			  "pattern", pattern ? json_text(pattern) : NULL),
		&report);

	if (!status)
		add_report(run, report);
	if (status != EXIT_USAGE)
		return status;

	/* The daemon spends no time on guests, and an older one has no planner to ask. */
	struct lr_error refusal = run->call->error;

	run->call->error.text[0] = '\0';
	status = route_here(run);
	if (!status)
		print_message("this is planned " ON_CABLING_ALONE ": %s", refusal.text);
	return status;
}

static bool is_known_to_daemon(const char *option)
{
	return !strcmp(option, "score") || !strcmp(option, "fail") || !strcmp(option, "hosts") ||
	       !strcmp(option, "pattern");
}

/* The daemon takes no settings from a client, and opens no file for it. */
static bool is_for_daemon(struct call *call)
{
	const char *own = NULL;
	const char *folder;
	bool beside = !call->arguments[0] && !option_value(call, "topology") &&
		      !daemons_choose(call, &folder) && control_may_have_daemon(folder);

	for (const struct command_option *option = call->command->options; option->name; option++)
		if (!own && option_value(call, option->name) && !is_known_to_daemon(option->name))
			own = option->name;
	if (beside && own)
		print_message("with --%s, this is planned " ON_CABLING_ALONE, own);
	return beside && !own;
}

static int take_names(struct call *call, const char *option, struct name_list *list)
{
	uint32_t cursor = 0;

	for (const char *name; (name = option_next(call, option, &cursor));) {
		if (list->count == MOST_NAMES)
			return lr_fail(&call->error, EXIT_USAGE, "--%s takes at most %d names",
				       option, MOST_NAMES);
		list->items[list->count++] = name;
	}
	return EXIT_FINE;
}

static int take_options(struct routing *run)
{
	struct call *call = run->call;
	const char *each = option_value(call, "fail-each");
	bool job = option_value(call, "hosts") || option_value(call, "pattern");

	run->score = job || option_value(call, "score");
	run->fail_each = !each ? EACH_NONE : strcasecmp(each, "switch") ? EACH_CABLE : EACH_SWITCH;
	run->top = call->json ? UINT32_MAX : FAILURES_PRINTED;
	if (run->fail_each == EACH_CABLE && strcasecmp(each, "cable") != 0)
		return lr_fail(&call->error, EXIT_USAGE, "--fail-each %s: expected cable or switch",
			       each);
	if (!each && option_value(call, "top"))
		return lr_fail(&call->error, EXIT_USAGE, "--top needs --fail-each");
	if (each && job)
		return lr_fail(&call->error, EXIT_USAGE,
			       "--fail-each weighs all hosts: try one job's failures with --fail");
	if (option_value(call, "unproven") && (each || option_value(call, "fail")))
		return lr_fail(&call->error, EXIT_USAGE,
			       "--unproven tables are never repaired, so no failure can be tried");
	return option_number(call, "top", UINT32_MAX, &run->top) ||
			       take_names(call, "fail", &run->fail) ||
			       take_names(call, "hosts", &run->hosts)
		       ? EXIT_USAGE
		       : EXIT_FINE;
}

static int run_route(struct call *call)
{
	struct routing run = { .call = call, .reports = json_array() };
	int status = take_options(&run);

	if (!status)
		status = is_for_daemon(call) ? route_in_daemon(&run) : route_here(&run);
	if (!status)
		status = conclude(&run);
	json_decref(run.reports);
	lr_path_table_clear(&run.paths);
	lr_plan_unref(run.plan);
	lr_topology_unref(run.topology);
	config_unref(run.config);
	return status;
}

static const struct command_option options[] = {
	{ "routing_engine", 'R', "LIST", "engines or plugins, tried in order (auto)" },
	{ "engine_options", 0, "LIST", "KEY=VALUE pairs; --help with -R lists the keys" },
	{ "lmc", 'l', "N", "give each host 2^N LIDs (the engine's choice)" },
	{ "score", 0, NULL, "measure the routes of every listed engine" },
	{ "hosts", 0, "LIST", "score one job: its hosts, in the order of their ranks" },
	{ "pattern", 0, "NAME", "score random, shift, ring or all-to-all traffic (random)" },
	{ "unproven", 0, NULL, "also score and dump tables that fail the proof" },
	{ "paths", 0, "TABLE", "with -R renamed: turn this path table into LFTs" },
	{ "fail", 0, "CABLE|NODE", "then show what its failure costs; repeatable" },
	{ "fail-each", 0, "cable|switch", "try the loss of each trunk or switch; worst first" },
	{ "top", 0, "N", "list so many of those failures (10; all with --json)" },
	{ "out", 0, "DIR", "write OpenSM's dump files" },
	{ "force", 0, NULL, "with --out: replace dump files that are not ours" },
	{ "reassign_lids", 'r', NULL, "ignore the LIDs in the topology" },
	{ "root_guid_file", 'a', "FILE", "the switches to use as roots" },
	{ "lfts_file", 'U', "FILE", "the tables for the file engine" },
	{ "in-process", 0, NULL, "run plugins here, for a debugger or sanitizer" },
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
		"Engines are auto, ftree, updn, turns, renamed, minhop, file, or a plugin's path.\n"
		"Name a node by description, glob, GUID or LID, and a cable as NODE:PORT or\n"
		"NODE--NODE. A Slurm host list names several: node[001-064,100].\n",
	.example = "ibsmctl route fabric.topo -R ftree,updn --score --fail leaf3:21",
	.options = options,
	.shared = TAKES_SOURCE,
	.most_arguments = 1,
	.run = run_route,
};
