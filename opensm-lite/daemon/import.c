#include "daemon/import.h"

#include <stdlib.h>

struct import {
	struct subnet *subnet;
	struct config *config;
	struct lease_record *leases;
	uint32_t count;
	int result;
	struct lr_error error;
};

static void log_skipped(void *log, const struct lr_error *mistake)
{
	log_say(log, LOG_WARNING, "%s; the line is skipped", mistake->text);
}

static void read_leases(void *context)
{
	struct import *import = context;

	import->result = config_import_leases(
		import->config, (struct lr_skipper){ log_skipped, import->subnet->log },
		&import->leases, &import->count, &import->error);
}

static void keep_leases(struct import *import)
{
	struct subnet *subnet = import->subnet;

	if (import->result)
		log_say(subnet->log, LOG_WARNING, "%s; no LIDs are imported", import->error.text);
	if (!import->count)
		return;
	log_say(subnet->log, LOG_NOTICE, "imported %u LID leases from guid2lid", import->count);
	store_apply(subnet->store,
		    &(struct intent_change){
			    INTENT_LEASES,
			    .leases = { .saved = import->leases, .saved_count = import->count } });
}

int import_at_start(struct subnet *subnet, struct config *config, struct lr_error *error)
{
	struct import import = { .subnet = subnet, .config = config };

	read_leases(&import);
	if (import.result && config->guid2lid_file && !store_intent(subnet->store)->lease_count)
		return lr_fail(error, import.result, "%s", import.error.text);
	keep_leases(&import);
	free(import.leases);
	return 0;
}

static void finish_takeover(void *context)
{
	struct import *import = context;

	if (import->subnet->life == LIFE_RUNNING)
		keep_leases(import);
	config_unref(import->config);
	free(import->leases);
	free(import);
}

void import_at_takeover(struct subnet *subnet)
{
	struct import import = { .subnet = subnet, .config = config_ref(subnet->config) };

	loop_run(subnet->loop, WORKER_RELOAD, read_leases, finish_takeover,
		 lr_copy(&import, 1, sizeof(import)));
}
