#include "ibsmctl/ask.h"

#include "command/command.h"
#include "config/policy.h"
#include "ibsmctl/inputs.h"
#include "ibsmctl/source.h"
#include "libroute/formats/guid_files.h"
#include "plan/request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

json_t *names_that_differ(const struct lr_name_map *map, const struct lr_topology *topology)
{
	struct lr_topology *renamed = lr_topology_copy(topology);
	json_t *names = json_object();

	lr_apply_name_map(map, renamed);
	for (uint32_t node = 0; node < topology->node_count; node++) {
		char guid[sizeof("0x0002c90300795b94")];

		snprintf(guid, sizeof(guid), "0x%016" PRIx64, topology->nodes[node].guid);
		if (strcmp(renamed->nodes[node].name, topology->nodes[node].name) != 0)
			json_object_set_new(names, guid, json_text(renamed->nodes[node].name));
	}
	lr_topology_unref(renamed);
	return names;
}

/* A daemon of an earlier version knows of none. */
static void add_absent_names(struct call *call, const struct lr_name_map *map, json_t *names)
{
	json_t *result = NULL, *entry;
	size_t i;

	if (source_ask(call, "absent", NULL, &result))
		call->error.text[0] = '\0';
	json_array_foreach (json_object_get(result, "guids"), i, entry) {
		const char *guid = json_string_value(entry);
		const char *name = guid ? lr_name_map_find(map, strtoull(guid, NULL, 16)) : NULL;

		if (name)
			json_object_set_new(names, guid, json_text(name));
	}
	json_decref(result);
}

/* The daemon gets names, never a path: it must not open files on behalf of another user. */
static int add_names(struct call *call, const char *path, json_t *arguments)
{
	struct lr_topology *topology = NULL;
	struct lr_name_map *map;

	if (source_read_names(call, path, &map))
		return EXIT_USAGE;

	int status = source_ask_topology(call, &topology);

	if (!status) {
		json_object_set_new(arguments, "names", names_that_differ(map, topology));
		add_absent_names(call, map, json_object_get(arguments, "names"));
	}
	lr_topology_unref(topology);
	lr_name_map_free(map);
	if (status != EXIT_PROBLEM)
		return status;
	call->error.text[0] = '\0'; /* there is no fabric yet, so nothing to rename */
	return EXIT_FINE;
}

int refuse_routing_options(struct call *call, const char *why)
{
	static const char *const names[] = { "routing_engine", "lmc", "config", "Pconfig" };

	for (size_t i = 0; i < LR_COUNT(names); i++)
		if (option_value(call, names[i]))
			return lr_fail(&call->error, EXIT_USAGE, "--%s %s", names[i], why);
	return EXIT_FINE;
}

static int ask_daemon(struct call *call, const char *command, json_t *arguments, json_t **result)
{
	const char *map = option_value(call, "node-name-map");

	if (!arguments)
		arguments = json_object();

	int status =
		refuse_routing_options(call, "is for --topology: a daemon has its own settings");

	if (!status && map)
		status = add_names(call, map, arguments);
	if (!status)
		return source_ask(call, command, arguments, result);
	json_decref(arguments);
	return status;
}

/* A query that can do without routes gets LIDs alone if there are none. */
static int plan_file(struct call *call, uint32_t needs, struct config *config,
		     struct lr_topology *topology, struct lr_plan **plan)
{
	struct lr_policy policy = plan_request(config, NULL, 0);
	struct progress progress;
	struct lr_plan_options options = {
		.mode = needs & (NEEDS_ROUTES | WANTS_ROUTES) ? LR_FRESH : LR_LIDS_ONLY,
		.flags = LR_WITHOUT_WRITES,
		.threads = config->engine_threads,
		.progress = progress_show,
		.context = &progress,
	};
	int status = lr_settle_lmc(&policy, &call->error) ? EXIT_USAGE : EXIT_FINE;

	progress_start(&progress);
	if (!status && lr_plan_make(topology, &policy, NULL, &options, plan, &call->error))
		status = EXIT_PROBLEM;
	progress_erase(&progress);
	options.mode = LR_LIDS_ONLY;
	if (status == EXIT_PROBLEM && (needs & WANTS_ROUTES) &&
	    !lr_plan_make(topology, &policy, NULL, &options, plan, &call->error)) {
		print_message("warning: no routes: %s", call->error.text);
		call->error.text[0] = '\0';
		status = EXIT_FINE;
	}
	plan_request_clear(&policy);
	return status;
}

static int view_file(struct call *call, uint32_t needs, struct view *view)
{
	struct lr_topology *topology = NULL;
	struct lr_plan *plan = NULL;
	int status = source_load_with_config(call, NULL, &view->config, &topology);

	if (!status)
		status = plan_file(call, needs, view->config, topology, &plan);
	if (!status) {
		struct snapshot parts = { .topology = plan->topology,
					  .routes = plan->routes,
					  .config = view->config,
					  .policy = policy_new(view->config, plan->topology, 0),
					  .local_end = LR_NONE };

		view->snapshot = snapshot_new(&parts);
		view->topology = lr_topology_ref(plan->topology);
		policy_unref(parts.policy);
	}
	lr_plan_unref(plan);
	lr_topology_unref(topology);
	return status;
}

int ask_view(struct call *call, const char *command, json_t *arguments, struct view *view,
	     json_t **result)
{
	struct request request;
	struct change change;
	int failure = command_parse(command, arguments, RANK_GROUP, &request, &call->error);

	if (!failure)
		failure = command_run(&request, view, result, &change, &call->error);
	json_decref(arguments);
	return command_blames_fabric(failure) ? EXIT_PROBLEM : failure ? EXIT_USAGE : EXIT_FINE;
}

int ask(struct call *call, const char *command, json_t *arguments, json_t **result)
{
	if (!option_value(call, "topology"))
		return ask_daemon(call, command, arguments, result);

	struct view view = { 0 };
	int status = view_file(call, command_find(command)->needs, &view);

	if (status)
		json_decref(arguments);
	else
		status = ask_view(call, command, arguments, &view, result);
	view_clear(&view);
	return status;
}

int ask_and_print(struct call *call, const char *command, json_t *arguments,
		  void (*print_text)(const json_t *result))
{
	json_t *result;
	int status = ask(call, command, arguments, &result);

	if (!status)
		print_answer(call, result, print_text);
	return status;
}

json_t *ask_selection(const struct call *call)
{
	return json_pack("{s:o, s:b}", "select", json_texts(call->arguments, call->argument_count),
			 "members", call->argument_count || option_value(call, "members"));
}

void print_answer(struct call *call, json_t *result, void (*print_text)(const json_t *result))
{
	if (call->json) {
		print_json(call, result);
		return;
	}
	print_text(result);
	json_decref(result);
}

struct lr_label place_label(const json_t *place)
{
	const char *name = json_text_at(place, "name");
	struct lr_label label;
	int used = snprintf(label.text, LR_NAME_SIZE, "%s",
			    *name ? name : json_text_at(place, "guid"));

	if (json_number_at(place, "port"))
		snprintf(label.text + LR_MIN(used, LR_NAME_SIZE - 1), sizeof(":255"), ":%u",
			 (uint8_t)json_number_at(place, "port"));
	return label;
}

struct lr_label time_label(double wall_ms)
{
	time_t seconds = (time_t)(wall_ms / 1000);
	struct lr_label label = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(label.text, sizeof(label.text), "%F %T", &local);
	return label;
}
