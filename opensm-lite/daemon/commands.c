#include "daemon/commands.h"

#include "query/query.h"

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

static const struct daemon_command commands[] = {
	{ "status", 0, LANE_QUERY, query_status, NULL },
	{ "topology", NEEDS_FABRIC, LANE_REPORT, query_topology, NULL },
	{ "sweep", 0, LANE_QUERY, NULL, sweep },
	{ "reload", 0, LANE_QUERY, NULL, reload },
};

const struct daemon_command *daemon_command_find(const char *name)
{
	for (size_t i = 0; i < LR_COUNT(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	return NULL;
}
