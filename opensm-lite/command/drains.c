#include "command/answers.h"
#include "config/config.h"
#include "libroute/topology/names.h"
#include "store/store.h"

#include <errno.h>
#include <stdlib.h>

static void add_drains(const struct view *view, const struct drain_record *drains, uint32_t count,
		       bool configured, json_t *list)
{
	for (const struct drain_record *drain = drains; count--; drain++) {
		json_t *entry = json_place(view, drain->node_guid, drain->port);

		json_object_set_new(entry, "configured", json_boolean(configured));
		if (!configured)
			json_object_set_new(entry, "since_ms", json_integer(drain->since_ms));
		json_array_append_new(list, entry);
	}
}

json_t *json_drains(const struct view *view)
{
	json_t *list = json_array();

	add_drains(view, view->drains, view->drain_count, false, list);
	if (view->config)
		add_drains(view, view->config->drains, view->config->drain_count, true, list);
	return list;
}

int query_drains(const struct view *view, const struct request *request, json_t **result,
		 struct lr_error *error)
{
	(void)request;
	(void)error;
	*result = json_pack("{s:o}", "drains", json_drains(view));
	return 0;
}

int target_of_drain(const struct view *view, const struct request *request, struct change *change,
		    struct lr_error *error)
{
	struct lr_target target;
	int failure = lr_name_target(view->topology, request->name, &target, error);

	if (failure)
		return failure;
	change->node_guid = view->topology->nodes[target.node].guid;
	change->port = target.port == LR_NONE ? 0 : view->topology->ports[target.port].number;
	return 0;
}

static bool is_at(const struct lr_topology *topology, uint32_t port,
		  const struct drain_record *drain)
{
	return port != LR_NONE && topology->ports[port].number == drain->port &&
	       topology->nodes[topology->ports[port].node].guid == drain->node_guid;
}

static bool is_among(const struct lr_topology *topology, const struct lr_target *targets,
		     uint32_t count, const struct drain_record *drain)
{
	for (uint32_t i = 0; i < count; i++) {
		uint32_t port = targets[i].port != LR_NONE
					? targets[i].port
					: topology->nodes[targets[i].node].first_port;

		if (is_at(topology, port, drain) ||
		    is_at(topology, topology->ports[port].peer, drain))
			return true;
	}
	return false;
}

/* As the list of drains shows one whose node is gone. */
static bool is_spelled(const char *name, const struct drain_record *drain)
{
	char *rest;
	uint64_t guid = strtoull(name, &rest, 16);
	unsigned long port = *rest == ':' || *rest == '/' ? strtoul(rest + 1, &rest, 10) : 0;

	return !*rest && guid == drain->node_guid && port == drain->port;
}

/* By either end of a cable of `topology`, which may be an earlier one or NULL; or by GUID:PORT. */
static int find_drain(const struct view *view, const struct lr_topology *topology, const char *name,
		      uint32_t *index, struct lr_error *error)
{
	uint32_t count = 0, found = 0;
	struct lr_target *targets = topology ? lr_match_targets(topology, name, &count) : NULL;

	for (uint32_t i = 0; i < view->drain_count; i++) {
		if (is_spelled(name, &view->drains[i]) ||
		    is_among(topology, targets, count, &view->drains[i])) {
			*index = i;
			found++;
		}
	}
	free(targets);
	if (found > 1)
		return lr_fail(
			error, -ENOTUNIQ,
			"\"%.128s\" fits %u drains: name one of those that ibsmctl drain lists",
			name, found);
	return found ? 0
		     : lr_fail(error, -ENOENT,
			       "\"%.128s\" fits none of the drains that ibsmctl drain lists", name);
}

/* A drained cable or switch is there to be unplugged, and then only the history knows its name. */
static int find_former_drain(const struct view *view, const char *name, uint32_t *index,
			     struct lr_error *error)
{
	int failure = -ENOENT;

	for (uint32_t i = 0; i < view->drain_count && failure == -ENOENT; i++) {
		struct lr_topology *then = NULL;
		struct lr_error unread;

		if (!store_read_topology(view->database, view->drains[i].since_ms, &then, &unread))
			failure = find_drain(view, then, name, index, error);
		lr_topology_unref(then);
	}
	return failure;
}

int target_of_undrain(const struct view *view, const struct request *request, struct change *change,
		      struct lr_error *error)
{
	struct lr_error unnamed;
	uint32_t index = 0;
	int failure = find_drain(view, view->topology, request->name, &index, error);

	if (failure == -ENOENT)
		failure = find_former_drain(view, request->name, &index, error);
	if (!failure) {
		change->node_guid = view->drains[index].node_guid;
		change->port = view->drains[index].port;
	}
	/* The manager says why something that is there cannot be undrained. */
	if (failure == -ENOENT && view->topology &&
	    !target_of_drain(view, request, change, &unnamed))
		return 0;
	return failure;
}
