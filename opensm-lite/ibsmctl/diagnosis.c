#include "ibsmctl/diagnosis.h"

#include "base/event_loop.h"
#include "ibsmctl/ask.h"
#include "ibsmctl/cables/cable_list.h"
#include "ibsmctl/inputs.h"
#include "ibsmctl/scan.h"
#include "ibsmctl/source.h"
#include "libroute/formats/lfts.h"
#include "libroute/plan/plan.h"
#include "mad/local_port.h"

#include <event2/event.h>
#include <string.h>

/* All but the first two are for a scan alone. */
static const struct setting_option scan_options[] = {
	{ "node-name-map", "node_name_map_name", NULL },
	{ "port", "port", NULL },
	{ "guid", "guid", NULL },
	{ "m_key", "m_key", NULL },
	{ "config", "config_file", NULL },
};

struct examination {
	struct call *call;
	bool with_picture;
	json_t *diagnosis;
	struct lr_topology *topology; /* what was examined; NULL for a daemon */
};

/* With the loads of the routes that a daemon with default settings would install. */
static json_t *planned_picture(struct lr_topology *topology)
{
	struct lr_plan *plan;
	struct lr_error error;
	int failure = lr_plan_make(topology, &(struct lr_policy){ .reassign_lids = true }, NULL,
				   &(struct lr_plan_options){ .flags = LR_WITHOUT_WRITES }, &plan,
				   &error);
	json_t *picture = json_picture(topology, plan ? plan->routes : NULL);

	if (failure) {
		print_message("warning: the report has no loads: %s", error.text);
		json_object_set_new(picture, "unrouted", json_text(error.text));
	}
	lr_plan_unref(plan);
	return picture;
}

static int examine_view(struct examination *examination, struct view *view)
{
	const struct snapshot *snapshot = view->snapshot;
	bool plans = examination->with_picture && !snapshot->routes && !snapshot->details;
	int status = ask_view(examination->call, "diag",
			      json_pack("{s:b}", "picture", examination->with_picture && !plans),
			      view, &examination->diagnosis);

	examination->topology = lr_topology_ref(view->topology);
	if (!status && plans)
		json_object_set_new(examination->diagnosis, "picture",
				    planned_picture(view->topology));
	return status;
}

static int examine_file(struct examination *examination, const char *path)
{
	struct call *call = examination->call;
	const char *tables = option_value(call, "lfts");
	struct snapshot parts = { .local_end = LR_NONE };
	struct lr_remarks remarks = { 0 };
	struct counter_table *counters = NULL;
	int status = source_read(call, path, &parts.topology, &counters);

	inputs_add_tables(call, tables);
	if (!status && tables &&
	    lr_read_routes(tables, parts.topology, &parts.routes, &parts.multicast, &remarks,
			   &call->error))
		status = EXIT_USAGE;
	if (!status) {
		struct view view = { .snapshot = snapshot_new(&parts),
				     .topology = lr_topology_ref(parts.topology),
				     .counters = counters ? counter_table_ref(counters) : NULL,
				     .gaps = lr_copy(&remarks.gaps, 1, sizeof(remarks.gaps)) };

		for (uint32_t i = 0; i < remarks.count; i++)
			print_message("warning: %s", remarks.remarks[i].text);
		status = examine_view(examination, &view);
		view_clear(&view);
	}
	counter_table_unref(counters);
	lr_multicast_unref(parts.multicast);
	lr_routes_unref(parts.routes);
	lr_topology_unref(parts.topology);
	return status;
}

static int scan_port(struct call *call, const struct config *config, struct scan_result *result)
{
	struct umad_choice choice = { .port_guid = config->guid, .port = config->port };
	struct event_base *base = event_base_new();
	struct transport *transport;

	if (umad_transport_open(base, &choice, &transport, &call->error)) {
		event_base_free(base);
		return EXIT_USAGE;
	}

	struct loop *loop = event_loop_new(base);
	struct scanner *scan = scanner_start(loop, transport, config, result);
	struct progress progress;

	progress_start(&progress);
	while (!result->finished) {
		event_base_loop(base, EVLOOP_ONCE);
		progress_show(&progress, result->stage, 0, 0);
	}
	progress_erase(&progress);
	scanner_free(scan);
	transport->ops->close(transport);
	event_loop_free(loop);
	event_base_free(base);
	call->error = result->error;
	return result->view.snapshot ? EXIT_FINE : EXIT_PROBLEM;
}

static int examine_by_scan(struct examination *examination)
{
	struct scan_result result = { 0 };
	struct config *config = NULL;
	int status =
		source_configure(examination->call, scan_options, LR_COUNT(scan_options), &config);

	if (!status)
		status = scan_port(examination->call, config, &result);
	result.view.list_local_ports = local_port_list_manageable;
	if (!status)
		status = examine_view(examination, &result.view);
	view_clear(&result.view);
	config_unref(config);
	return status;
}

static bool is_standard_input(const char *path)
{
	return path && !strcmp(path, "-");
}

static int check_options(struct call *call, const char *file, bool scan)
{
	const char *tables = option_value(call, "lfts");

	if ((file != NULL) + scan + (option_value(call, "state-dir") != NULL) > 1)
		return lr_fail(&call->error, EXIT_USAGE,
			       "choose one of a topology file, --state-dir and --scan");
	if (file && option_value(call, "port"))
		return lr_fail(&call->error, EXIT_USAGE, "--port is for --scan, or for a daemon");
	if (call->arguments[0] && option_value(call, "topology"))
		return lr_fail(&call->error, EXIT_USAGE, "both %s and --topology %s: name one",
			       file, option_value(call, "topology"));
	if (tables && !file)
		return lr_fail(&call->error, EXIT_USAGE,
			       "--lfts needs the topology file that the tables belong to");
	for (size_t i = 2; !scan && i < LR_COUNT(scan_options); i++)
		if (option_value(call, scan_options[i].option))
			return lr_fail(&call->error, EXIT_USAGE, "--%s is for --scan",
				       scan_options[i].option);
	if (is_standard_input(file) + is_standard_input(tables) +
		    is_standard_input(option_value(call, "expect")) >
	    1)
		return lr_fail(&call->error, EXIT_USAGE, "standard input can hold only one file");
	return EXIT_FINE;
}

/* A verdict of "healthy" must not claim more than was looked at. */
static json_t *list_unchecked(const json_t *diagnosis)
{
	static const char *const topics[][2] = {
		{ "credit_loop", "routes" },
		{ "port_not_active", "port states" },
		{ "mtu_mismatch", "MTUs and VLs" },
		{ "managers", "managers" },
		{ "broadcast_group", "the broadcast group" },
		{ "flapping", "flapping" },
		{ "error_counters", "error counters" },
	};
	/* Without a switch there are no routes, which are the first topic. */
	size_t first = json_number_at(diagnosis, "switches") ? 0 : 1;
	json_t *list = json_array();

	for (size_t i = first; i < LR_COUNT(topics); i++)
		if (!json_lists_at(diagnosis, "checked", topics[i][0]))
			json_array_append_new(list, json_string(topics[i][1]));
	/* Only a daemon's memory, a plan or a tree's pattern tells where a cable belongs. */
	if (json_number_at(diagnosis, "switches") > 1 &&
	    !json_lists_at(diagnosis, "checked", "missing") &&
	    !json_lists_at(diagnosis, "checked", "plan_missing") &&
	    !json_lists_at(diagnosis, "checked", "missing_cable"))
		json_array_append_new(list, json_string("missing cables"));
	return list;
}

const char *diagnosis_file(const struct call *call)
{
	return call->arguments[0] ? call->arguments[0] : option_value(call, "topology");
}

int diagnosis_make(struct call *call, bool with_picture, json_t **diagnosis)
{
	const char *file = diagnosis_file(call);
	const char *expected = option_value(call, "expect");
	bool scan = option_value(call, "scan");
	struct cabling plan = { 0 };
	int status = check_options(call, file, scan);

	if (!status && expected)
		status = source_read_cabling(call, expected, &plan);

	struct examination examination = { .call = call, .with_picture = with_picture };

	if (!status)
		status = file	? examine_file(&examination, file)
			 : scan ? examine_by_scan(&examination)
				: ask(call, "diag", json_pack("{s:b}", "picture", with_picture),
				      &examination.diagnosis);
	if (!status && expected && !examination.topology)
		status = source_load(call, NULL, &examination.topology);
	if (!status && expected && !plan.topology &&
	    cable_list_topology(&plan.list, examination.topology, &plan.topology))
		status = EXIT_USAGE;
	if (!status && expected)
		json_add_expected(examination.diagnosis, plan.topology, examination.topology);
	if (!status)
		json_merge(examination.diagnosis,
			   json_pack("{s:s, s:o}", "source",
				     file   ? "file"
				     : scan ? "scan"
					    : "daemon",
				     "unchecked", list_unchecked(examination.diagnosis)));
	else
		json_decref(examination.diagnosis);
	*diagnosis = examination.diagnosis;
	lr_topology_unref(examination.topology);
	cabling_clear(&plan);
	return status;
}

int diagnosis_exit_status(const json_t *diagnosis)
{
	return json_number_at(diagnosis, "errors") > 0 ? EXIT_PROBLEM : EXIT_FINE;
}
