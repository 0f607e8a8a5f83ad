#include "daemon/commands.h"

#include "daemon/history.h"
#include "daemon/secrets.h"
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
	{ "status", 0, LANE_QUERY, .query = query_status },
	{ "trace", NEEDS_FABRIC, LANE_QUERY, .query = query_trace,
	  .hide_secrets = secrets_hide_in_trace },
	{ "drains", 0, LANE_QUERY, .query = query_drains },
	{ "events", NEEDS_EVENTS, LANE_QUERY, .query = history_events,
	  .hide_secrets = secrets_hide_in_events },
	{ "nodes", NEEDS_FABRIC, LANE_REPORT, .query = query_nodes },
	{ "links", NEEDS_FABRIC, LANE_REPORT, .query = query_links },
	{ "groups", NEEDS_FABRIC | NEEDS_REGISTRY | NEEDS_SECRETS, LANE_REPORT,
	  .query = query_groups },
	{ "partitions", NEEDS_FABRIC | NEEDS_SECRETS, LANE_REPORT, .query = query_partitions },
	{ "counters", NEEDS_FABRIC, LANE_REPORT, .query = query_counters },
	{ "samples", NEEDS_FABRIC, LANE_REPORT, .query = history_samples },
	{ "topology", NEEDS_FABRIC, LANE_REPORT, .query = query_topology },
	{ "diag", NEEDS_FABRIC | NEEDS_REGISTRY, LANE_REPORT, .query = diag_query },
	{ "sweep", 0, LANE_QUERY, .act = sweep },
	{ "reload", 0, LANE_QUERY, .act = reload },
	{ "drain", NEEDS_FABRIC, LANE_QUERY, .query = query_drain_target, .act = drain },
	{ "undrain", 0, LANE_REPORT, .query = history_drain, .act = undrain },
};

const struct daemon_command *daemon_command_find(const char *name)
{
	for (size_t i = 0; i < LR_COUNT(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	return NULL;
}
