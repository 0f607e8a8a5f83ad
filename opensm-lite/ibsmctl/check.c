#include "ibsmctl/ask.h"
#include "ibsmctl/source.h"
#include "ibsmctl/verdict.h"
#include "libroute/formats/lfts.h"
#include "libroute/plan/plan.h"
#include "libroute/repair/carry.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void print_result(const json_t *result)
{
	const json_t *remark;
	size_t i;

	print_counts(result);
	printf("Lanes    %s\n", json_text_at(result, "lanes"));
	print_verdict(result);
	json_array_foreach (json_object_get(result, "warnings"), i, remark) {
		print_coloured(YELLOW, "warning:");
		printf(" %s\n", json_string_value(remark));
	}
	if (json_object_get(result, "score")) {
		json_t *columns = json_pack("[{s:s, s:O}]", "engine", "tables", "score",
					    json_object_get(result, "score"));

		print_scores(columns);
		json_decref(columns);
	}
}

static const char *describe_vls(const struct lr_routes *routes)
{
	if (routes->path_sl)
		return routes->vl_map ? "the SLs of paths.dump, on the VLs of opensm-sl2vl.dump"
				      : "the SLs of paths.dump, each on a VL of its own";
	return routes->vl_map ? "SL 0, on the VLs of opensm-sl2vl.dump" : "one VL";
}

/* The stock tools dump no SL-to-VL tables. */
static bool is_safe_on_paired_vls(const struct lr_routes *routes, struct lr_multicast *multicast)
{
	struct lr_routes *paired = lr_routes_copy(routes, routes->topology, 0);

	paired->vl_map = lr_vl_map_paired(routes->topology);

	struct lr_plan *plan = lr_plan_judge(paired, multicast);
	bool safe = !plan->verdict.credit_loop;

	lr_plan_unref(plan);
	lr_routes_unref(paired);
	return safe;
}

static int judge(struct call *call, struct lr_routes *routes, struct lr_multicast *multicast,
		 const struct lr_remarks *remarks)
{
	json_t *result = json_object(), *warnings = json_array();
	struct lr_plan *plan = lr_plan_judge(routes, multicast);

	json_add_counts(result, routes->topology);
	json_object_set_new(result, "lanes", json_string(describe_vls(routes)));
	json_add_verdict(result, routes->topology, &plan->verdict);
	for (uint32_t i = 0; i < remarks->count; i++)
		json_array_append_new(warnings, json_text(remarks->remarks[i].text));
	for (uint32_t i = 0; i < remarks->gaps.count; i++) {
		const struct lr_gap *gap = &remarks->gaps.items[i];
		char *text = lr_format("%s: %s", gap->text, gap->why);

		if (gap->serious)
			json_array_append_new(warnings, json_text(text));
		free(text);
	}
	if (plan->verdict.credit_loop && !lr_uses_vls(routes) &&
	    is_safe_on_paired_vls(routes, multicast))
		json_array_append_new(
			warnings,
			json_string("there is no credit loop if the switches have the SL-to-VL "
				    "tables of the engine turns: ibsmctl diag --scan reads them"));
	json_object_set_new(result, "unjudged", json_gaps(&remarks->gaps));
	json_object_set_new(result, "warnings", warnings);
	if (option_value(call, "score"))
		json_object_set_new(result, "score",
				    json_score(routes, &(struct lr_score_options){ 0 }));
	print_answer(call, result, print_result);

	int status = plan->verdict.verified ? EXIT_FINE : EXIT_PROBLEM;

	lr_plan_unref(plan);
	return status;
}

static int check_files(struct call *call, const char *path, const char *tables)
{
	struct lr_topology *topology;
	struct lr_routes *routes = NULL;
	struct lr_multicast *multicast = NULL;
	struct lr_remarks remarks;

	if (!tables)
		return lr_fail(&call->error, EXIT_USAGE, "name the tables with --lfts FILE or DIR");
	if (path && !strcmp(path, "-") && !strcmp(tables, "-"))
		return lr_fail(&call->error, EXIT_USAGE,
			       "standard input cannot hold both the topology and the tables");

	int status = source_load(call, path, &topology);

	if (!status &&
	    lr_read_routes(tables, topology, &routes, &multicast, &remarks, &call->error))
		status = EXIT_USAGE;
	if (!status)
		status = judge(call, routes, multicast, &remarks);
	lr_multicast_unref(multicast);
	lr_routes_unref(routes);
	lr_topology_unref(topology);
	return status;
}

static int run_check(struct call *call)
{
	const char *tables = option_value(call, "lfts"), *path = call->arguments[0];
	struct stat file;

	if (!path || stat(path, &file) || !S_ISDIR(file.st_mode))
		return check_files(call, path, tables);

	char *cables = lr_format("%s/opensm-subnet.lst", path);
	int status = check_files(call, cables, tables ? tables : path);

	free(cables);
	return status;
}

static const struct command_option options[] = {
	{ "lfts", 0, "FILE|DIR", "dump_fts or ibroute output, opensm-lfts.dump, .fdbs" },
	{ "score", 0, NULL, "also measure hops, link load and bandwidth" },
	{ 0 },
};

const struct command check_command = {
	.name = "check",
	.usage = "TOPOLOGY --lfts FILE|DIR, or DIR",
	.summary = "Verify forwarding tables that anyone computed",
	.details =
		"Looks for black holes, forwarding loops and credit loops, with multicast\n"
		"if there is an .mcfdbs file, or the output of dump_fts -M is among the tables.\n"
		"A fault between hosts gives exit status 1; one that needs a switch as source\n"
		"or destination is a warning. DIR alone is a folder of dump files, from\n"
		"route --out or from OpenSM.\n",
	.example = "ibsmctl check fabric.topo --lfts /var/log/opensm-lfts.dump",
	.options = options,
	.shared = TAKES_SOURCE,
	.most_arguments = 1,
	.run = run_check,
};
