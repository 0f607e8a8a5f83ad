#include "command/answers.h"
#include "command/past.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { SELECTION = ARGUMENT_SELECT | ARGUMENT_MEMBERS };

static const struct command_entry rebalance_dry_run = {
	"rebalance",	 NEEDS_FABRIC | NEEDS_GROUPS,  WORKER_WHAT_IF,
	query_rebalance, .optional = ARGUMENT_DRY_RUN, .least_rank = RANK_GROUP
};

enum { DRAIN_OPTIONS = ARGUMENT_DRAIN | ARGUMENT_DRY_RUN };

static const struct command_entry drain_dry_run = {
	"drain",	  NEEDS_FABRIC | NEEDS_GROUPS, WORKER_WHAT_IF, query_drain, DRAIN_OPTIONS,
	ARGUMENT_TARGETS, .least_rank = RANK_GROUP
};

static const struct command_entry commands[] = {
	{ "status", NEEDS_ROUTES, WORKER_QUERY, .query = query_status },
	{ "trace", NEEDS_FABRIC | NEEDS_ROUTES, WORKER_QUERY, query_trace,
	  .required = ARGUMENT_FROM | ARGUMENT_TO },
	{ "drains", 0, WORKER_QUERY, .query = query_drains },
	{ "events", NEEDS_EVENTS, WORKER_QUERY, query_events,
	  .optional = ARGUMENT_AFTER | ARGUMENT_SINCE },
	{ "nodes", NEEDS_FABRIC, WORKER_REPORT, query_nodes, .optional = SELECTION },
	{ "links", NEEDS_FABRIC | WANTS_ROUTES, WORKER_REPORT, query_links, .optional = SELECTION },
	{ "groups", NEEDS_FABRIC | NEEDS_REGISTRY, WORKER_REPORT, query_groups, SELECTION,
	  .least_rank = RANK_GROUP },
	{ "partitions", NEEDS_FABRIC, WORKER_REPORT, query_partitions, SELECTION,
	  .least_rank = RANK_GROUP },
	{ "counters", NEEDS_FABRIC, WORKER_REPORT, query_counters,
	  .optional = SELECTION | ARGUMENT_ALL },
	{ "samples", NEEDS_FABRIC, WORKER_REPORT, query_samples,
	  .optional = ARGUMENT_NAME | ARGUMENT_SINCE },
	{ "topology", NEEDS_FABRIC, WORKER_REPORT, .query = query_topology },
	{ "diag", WANTS_PKEYS | NEEDS_FABRIC | NEEDS_REGISTRY, WORKER_REPORT, query_diag,
	  .optional = ARGUMENT_PICTURE },
	{ "route", NEEDS_FABRIC | NEEDS_GROUPS, WORKER_WHAT_IF, query_route,
	  .optional = ARGUMENT_FAIL | ARGUMENT_SCORE | ARGUMENT_HOSTS | ARGUMENT_PATTERN,
	  .least_rank = RANK_GROUP },
	{ "absent", 0, WORKER_REPORT, .query = query_absent },
	{ "wait", 0, WORKER_REPORT, query_wait, ARGUMENT_SELECT | ARGUMENT_LOOK,
	  .least_rank = RANK_GROUP },
	{ "forget", NEEDS_FABRIC, WORKER_REPORT, .optional = ARGUMENT_SELECT | ARGUMENT_ALL,
	  .change = CHANGE_FORGET, .target = target_of_forget },
	{ "traffic", NEEDS_PAST | NEEDS_EVENTS, WORKER_HISTORY, query_traffic, SELECTION,
	  .required = ARGUMENT_SINCE | ARGUMENT_UNTIL | ARGUMENT_TOP },
	{ "trace_at", NEEDS_PAST, WORKER_HISTORY, query_trace_at,
	  .required = ARGUMENT_FROM | ARGUMENT_TO | ARGUMENT_AT },
	{ "links_at", NEEDS_PAST, WORKER_HISTORY, query_links_at, SELECTION,
	  .required = ARGUMENT_AT },
	{ "sweep", 0, WORKER_QUERY, .change = CHANGE_SWEEP },
	{ "handover", 0, WORKER_QUERY, .change = CHANGE_HANDOVER },
	{ "reload", 0, WORKER_QUERY, .change = CHANGE_RELOAD },
	{ "rebalance", 0, WORKER_QUERY, .optional = ARGUMENT_DRY_RUN, .change = CHANGE_REBALANCE,
	  .dry_run = &rebalance_dry_run },
	{ "drain", NEEDS_FABRIC, WORKER_REPORT, .optional = DRAIN_OPTIONS,
	  .required = ARGUMENT_TARGETS, .change = CHANGE_DRAIN, .target = target_of_drain,
	  .dry_run = &drain_dry_run, .conclude = json_add_drained },
	{ "undrain", 0, WORKER_REPORT, .required = ARGUMENT_TARGETS, .change = CHANGE_UNDRAIN,
	  .target = target_of_undrain },
	{ "tenant_add", NEEDS_FABRIC, WORKER_QUERY, .optional = ARGUMENT_SELECT | ARGUMENT_TENANT,
	  .required = ARGUMENT_NAME, .change = CHANGE_TENANT, .target = target_of_tenant },
	{ "tenant_remove", NEEDS_FABRIC, WORKER_QUERY, .optional = ARGUMENT_SELECT,
	  .required = ARGUMENT_NAME, .change = CHANGE_TENANT, .target = target_of_tenant },
};

const struct command_entry *command_find(const char *name)
{
	for (size_t i = 0; i < LR_COUNT(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	return NULL;
}

int command_parse(const char *name, const json_t *arguments, enum control_rank rank,
		  struct request *request, struct lr_error *error)
{
	const struct command_entry *command = command_find(name);

	if (!command)
		return lr_fail(error, -ENOENT,
			       "this daemon (" PACKAGE_STRING ") has no command \"%.64s\"", name);
	if (command->dry_run && json_is_true(json_object_get(arguments, "dry_run")))
		command = command->dry_run;
	if (command->change && rank != RANK_OWNER)
		return lr_fail(
			error, -EACCES,
			"permission denied: only the daemon's owner or root may change anything");
	if (rank < command->least_rank)
		return lr_fail(error, -EACCES,
			       "permission denied: partitions, groups, dry runs and wait are only "
			       "for " SECRETS_READERS);
	*request = (struct request){ .command = command, .rank = rank };
	return arguments_read(arguments, request, error);
}

static void rename_in_roster(struct view *view, const json_t *names)
{
	struct intent_change change = { .kind = INTENT_ROSTER };
	const json_t *name;
	const char *guid;

	json_object_foreach ((json_t *)names, guid, name) {
		const struct roster_node *known =
			roster_find(&view->intent->roster, strtoull(guid, NULL, 16));

		if (!known)
			continue;

		struct roster_node node = *known;

		lr_clean_text(node.name, LR_NAME_SIZE, json_string_value(name),
			      json_string_length(name));
		roster_add_node(&change.roster.saved, &node);
	}
	view->intent = intent_apply(view->intent, &change);
	roster_change_clear(&change.roster);
}

static void rename_nodes(struct view *view, const json_t *names)
{
	struct lr_topology *copy = lr_topology_copy(view->topology);
	const json_t *name;
	const char *guid;

	json_object_foreach ((json_t *)names, guid, name) {
		uint32_t node = lr_find_node(copy, strtoull(guid, NULL, 16));

		if (node != LR_NONE)
			lr_clean_text(copy->nodes[node].name, LR_NAME_SIZE, json_string_value(name),
				      json_string_length(name));
	}
	lr_topology_unref(view->topology);
	view->topology = copy;
}

static void give_names(struct view *view, const struct request *request)
{
	if (view->topology && json_object_size(request->names))
		rename_nodes(view, request->names);
	if (view->intent && json_object_size(request->names))
		rename_in_roster(view, request->names);
}

int command_run(const struct request *request, struct view *view, json_t **result,
		struct change *change, struct lr_error *error)
{
	const struct command_entry *command = request->command;

	*change = (struct change){ .kind = command->change };
	if (command->needs & NEEDS_FABRIC && !view->snapshot)
		return lr_fail(error, -EAGAIN,
			       "the daemon has not discovered the fabric yet: see ibsmctl status");

	int unknown = command->needs & NEEDS_PAST ? past_load(view, request, error) : 0;

	if (unknown)
		return unknown;
	give_names(view, request);
	if (command->query)
		return command->query(view, request, result, error);

	int failure = command->target ? command->target(view, request, change, error) : 0;

	if (failure)
		return failure;
	*result = change->kind == CHANGE_DRAIN	   ? json_drain_cost(view, &change->drains)
		  : change->kind == CHANGE_UNDRAIN ? json_undrained(view, &change->drains)
		  : change->kind == CHANGE_FORGET  ? json_forgotten(&change->forgotten)
						   : json_object();
	if (json_object_get(*result, "error"))
		change->kind = CHANGE_NONE;
	return 0;
}

void command_conclude(const struct request *request, struct view *view, const struct change *change,
		      json_t *result)
{
	give_names(view, request);
	request->command->conclude(result, view, change);
}

void change_clear(struct change *change)
{
	free(change->drains.drains);
	free(change->tenant.guids);
	roster_clear(&change->forgotten);
}

bool command_blames_fabric(int failure)
{
	return failure == -EAGAIN || failure == -EPERM;
}
