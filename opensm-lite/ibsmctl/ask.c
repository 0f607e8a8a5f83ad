#include "ibsmctl/ask.h"

#include "command/command.h"
#include "config/policy.h"
#include "control/client.h"
#include "ibsmctl/inputs.h"
#include "ibsmctl/source.h"
#include "libroute/engine/route.h"
#include "libroute/formats/guid_files.h"
#include "libroute/formats/topology_file.h"
#include "libroute/topology/lids.h"
#include "store/store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int exchange(struct call *call, const char *command, json_t *arguments, json_t **result)
{
	const char *given = option_value(call, "state-dir");
	char *found = NULL;

	if (!given && control_find_daemon(CONFIG_DEFAULT_STATE_DIR, &found, &call->error)) {
		json_decref(arguments);
		return EXIT_USAGE;
	}

	char *database = lr_format("%s/" STORE_FILE_NAME, given ? given : found);
	int failure = control_ask(given ? given : found, command, arguments,
				  call->command->changes ? CHANGE_TIMEOUT_S : QUERY_TIMEOUT_S,
				  result, &call->error);

	inputs_add_database(call, database);
	free(database);
	free(found);
	return failure == -EREMOTEIO ? EXIT_PROBLEM : failure ? EXIT_USAGE : EXIT_FINE;
}

int ask_topology(struct call *call, struct lr_topology **topology)
{
	json_t *result;
	int status = exchange(call, "topology", NULL, &result);

	if (status)
		return status;

	const char *text = json_text_at(result, "text");

	if (lr_parse_topology("the daemon's fabric", text, strlen(text), topology, &call->error))
		status = EXIT_USAGE;
	json_decref(result);
	return status;
}

static json_t *names_that_differ(const struct lr_name_map *map, const struct lr_topology *topology)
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

/* The daemon gets names, never a path: it must not open files on behalf of another user. */
static int add_names(struct call *call, const char *path, json_t *arguments)
{
	struct lr_topology *topology = NULL;
	struct lr_name_map *map;

	inputs_add(call, path);
	if (lr_read_name_map(path, &map, &call->error))
		return EXIT_USAGE;

	int status = ask_topology(call, &topology);

	if (!status)
		json_object_set_new(arguments, "names", names_that_differ(map, topology));
	lr_topology_unref(topology);
	lr_name_map_free(map);
	if (status != EXIT_PROBLEM)
		return status;
	call->error.text[0] = '\0'; /* there is no fabric yet, so nothing to rename */
	return EXIT_FINE;
}

static int refuse_routing_options(struct call *call)
{
	static const char *const names[] = { "routing_engine", "lmc", "config", "Pconfig" };

	for (size_t i = 0; i < LR_COUNT(names); i++)
		if (option_value(call, names[i]))
			return lr_fail(&call->error, EXIT_USAGE,
				       "--%s is for --topology: a daemon has its own settings",
				       names[i]);
	return EXIT_FINE;
}

static int ask_daemon(struct call *call, const char *command, json_t *arguments, json_t **result)
{
	const char *map = option_value(call, "node-name-map");

	if (!arguments)
		arguments = json_object();

	int status = refuse_routing_options(call);

	if (!status && map)
		status = add_names(call, map, arguments);
	if (!status)
		return exchange(call, command, arguments, result);
	json_decref(arguments);
	return status;
}

static int route_file(struct call *call, struct snapshot *parts)
{
	const struct config *config = parts->config;
	struct progress progress;
	struct lr_verdict verdict = { 0 };
	struct lr_route_request request = {
		.topology = parts->topology,
		.engines = config->routing_engine,
		.root_guids = config->root_guids,
		.root_count = config->root_count,
		.options = (const char *const *)config->engine_option_list,
		.proof = { .policy_sls = parts->policy->sls, .threads = config->engine_threads },
		.timeout_ms = config->engine_timeout,
		.progress = progress_show,
		.context = &progress,
	};

	progress_start(&progress);

	int failure = lr_route(&request, &parts->routes, &verdict, &call->error);

	progress_erase(&progress);
	lr_verdict_clear(&verdict);
	return failure ? EXIT_PROBLEM : EXIT_FINE;
}

static int prepare_file(struct call *call, uint32_t needs, struct snapshot *parts)
{
	struct lr_lid_request lids = { .reassign = parts->config->reassign_lids };

	if (lr_check_engines(parts->config->routing_engine, &lids.lmc, &call->error))
		return EXIT_USAGE;
	if (parts->config->lmc_set)
		lids.lmc = parts->config->lmc;
	if (lr_assign_lids(parts->topology, &lids, &call->error))
		return EXIT_PROBLEM;
	parts->policy = policy_new(parts->config, parts->topology, 0);

	int status = needs & (NEEDS_ROUTES | WANTS_ROUTES) ? route_file(call, parts) : EXIT_FINE;

	if (!status || needs & NEEDS_ROUTES)
		return status;
	print_message("warning: no routes: %s", call->error.text);
	call->error.text[0] = '\0';
	return EXIT_FINE;
}

static int view_file(struct call *call, uint32_t needs, struct view *view)
{
	struct snapshot parts = { .local_end = LR_NONE };
	int status = source_load_config(call, &view->config);

	parts.config = view->config;
	if (!status)
		status = source_load(call, NULL, &parts.topology);
	if (!status)
		status = prepare_file(call, needs, &parts);
	if (!status) {
		struct snapshot *snapshot = snapshot_new(&parts);

		view_set_snapshot(view, snapshot);
		snapshot_unref(snapshot);
	}
	lr_routes_unref(parts.routes);
	policy_unref(parts.policy);
	lr_topology_unref(parts.topology);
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
	json_t *names = json_array();

	for (uint32_t i = 0; i < call->argument_count; i++)
		json_array_append_new(names, json_text(call->arguments[i]));
	return json_pack("{s:o, s:b}", "select", names, "members",
			 call->argument_count || option_value(call, "members"));
}

void print_members(const json_t *list, const char *heading, const char *key)
{
	char *headings = lr_format("%s\tMEMBER\tPORT GUID\tMEMBERSHIP", heading);
	struct table *table = table_new(headings);
	const json_t *entry, *member;
	size_t i, j, count = 0;

	json_array_foreach (list, i, entry) {
		json_array_foreach (json_object_get(entry, "members"), j, member)
			table_row(table, PLAIN, "%s\t%s\t%s\t%s", json_text_at(entry, key),
				  place_label(member).text, json_text_at(member, "port_guid"),
				  json_text_at(member, "membership"));
		count += j;
	}
	if (count)
		putchar('\n');
	table_print(table);
	free(headings);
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
