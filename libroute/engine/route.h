/* Runs engines until one gives tables that the verifier accepts. */
#ifndef LIBROUTE_ROUTE_H
#define LIBROUTE_ROUTE_H

#include "libroute/proof/verify.h"

#include <stdio.h>

/* Refuses proven tables that the site's QoS settings would break. `check` may be NULL. */
struct lr_qos_check {
	int (*check)(void *context, const struct lr_routes *routes, struct lr_error *error);
	void *context;
};

static inline int lr_check_qos(const struct lr_qos_check *qos, const struct lr_routes *routes,
			       struct lr_error *error)
{
	return qos->check ? qos->check(qos->context, routes, error) : 0;
}

struct lr_job;

struct lr_route_request {
	struct lr_topology *topology; /* with its LIDs */
	const char *engines;	      /* names and paths, separated by commas; NULL is "auto" */
	bool fall_back;		      /* try updn past the list, unless it ends in no_fallback */
	const struct lr_routes *installed; /* NULL, or tables of this or an earlier topology */
	const uint64_t *root_guids;
	uint32_t root_count;
	const char *const *options; /* for the engine: key, value, ..., NULL; or NULL */
	struct lr_proof_options proof;
	struct lr_qos_check qos;
	uint32_t timeout_ms;	/* for an engine from outside; 0 is the default */
	bool in_process;	/* run even that here, where a debugger finds it */
	const char *replay_dir; /* where the input of an engine that failed is saved; or NULL */
	const atomic_bool *cancel;
	const struct lr_job *replayed; /* or NULL: the engines' input, as a file has it */

	/* Optional; called on the calling thread. */
	void (*log)(void *context, uint32_t level, const char *text);
	void (*progress)(void *context, const char *stage, uint32_t done, uint32_t total);
	void *context;
};

static inline bool lr_is_cancelled(const struct lr_route_request *route)
{
	return route->cancel && atomic_load(route->cancel);
}

/*
 * On success `verdict` holds any warnings. On failure `error` says what became of each engine,
 * and `verdict` is that of the last tables refused. The caller clears it either way.
 */
int lr_route(const struct lr_route_request *request, struct lr_routes **routes,
	     struct lr_verdict *verdict, struct lr_error *error);

/*
 * Has the engine of the installed routes, which the same list gave, repair them. Returns NULL if it
 * cannot, and logs why. The caller clears `verdict` either way.
 */
struct lr_routes *lr_engine_repair(const struct lr_route_request *request,
				   struct lr_verdict *verdict);

/*
 * Checks that every engine of the list loads, and gives the LMC that the first one asks for. Of the
 * request, only the engines and their options count. It logs a warning for each option that none
 * of them takes, and describes them on `help`, unless that is NULL.
 */
int lr_inspect_engines(const struct lr_route_request *request, FILE *help, uint8_t *default_lmc,
		       struct lr_error *error);

#endif
