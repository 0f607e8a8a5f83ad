#include "daemon/commands.h"

#include "daemon/history.h"
#include "diag/diag.h"
#include "query/query.h"

#include <stdlib.h>
#include <string.h>

static void sweep(struct manager *manager, const json_t *result, struct manager_reply reply)
{
	(void)result;
	manager_sweep(manager, reply);
}

static void reload(struct manager *manager, const json_t *result, struct manager_reply reply)
{
	(void)result;
	manager_reload(manager, reply);
}

static void drain(struct manager *manager, const json_t *place, struct manager_reply reply)
{
	manager_drain(manager, strtoull(json_text_at(place, "guid"), NULL, 16),
		      (uint8_t)json_number_at(place, "port"), reply);
}

static void undrain(struct manager *manager, const json_t *place, struct manager_reply reply)
{
	manager_undrain(manager, strtoull(json_text_at(place, "guid"), NULL, 16),
			(uint8_t)json_number_at(place, "port"), reply);
}

static const struct daemon_command commands[] = {
	{ "status", 0, LANE_QUERY, query_status, NULL },
	{ "trace", NEEDS_FABRIC, LANE_QUERY, query_trace, NULL },
	{ "drains", 0, LANE_QUERY, query_drains, NULL },
	{ "events", NEEDS_EVENTS, LANE_QUERY, history_events, NULL },
	{ "nodes", NEEDS_FABRIC, LANE_REPORT, query_nodes, NULL },
	{ "links", NEEDS_FABRIC, LANE_REPORT, query_links, NULL },
	{ "groups", NEEDS_FABRIC | NEEDS_REGISTRY, LANE_REPORT, query_groups, NULL },
	{ "partitions", NEEDS_FABRIC, LANE_REPORT, query_partitions, NULL },
	{ "counters", NEEDS_FABRIC, LANE_REPORT, query_counters, NULL },
	{ "samples", NEEDS_FABRIC, LANE_REPORT, history_samples, NULL },
	{ "topology", NEEDS_FABRIC, LANE_REPORT, query_topology, NULL },
	{ "diag", NEEDS_FABRIC | NEEDS_REGISTRY, LANE_REPORT, diag_query, NULL },
	{ "sweep", 0, LANE_QUERY, NULL, sweep },
	{ "reload", 0, LANE_QUERY, NULL, reload },
	{ "drain", NEEDS_FABRIC, LANE_QUERY, query_drain_target, drain },
	{ "undrain", 0, LANE_REPORT, history_drain, undrain },
};

const struct daemon_command *daemon_command_find(const char *name)
{
	for (size_t i = 0; i < LR_COUNT(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	return NULL;
}
