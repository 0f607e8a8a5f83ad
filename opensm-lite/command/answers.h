/* What the rows of the table point to, and what those share. */
#ifndef COMMAND_ANSWERS_H
#define COMMAND_ANSWERS_H

#include "command/command.h"
#include "command/render.h"

#define SECRETS_READERS "root, the daemon's owner and the group of its socket"

/* Into the request, as its command declares them. */
int arguments_read(const json_t *arguments, struct request *request, struct lr_error *error);

query_function query_status, query_drains, query_events, query_samples;
query_function query_nodes, query_links, query_topology, query_trace;
query_function query_groups, query_partitions, query_counters, query_diag, query_route;
query_function query_drain, query_rebalance, query_wait, query_absent;
query_function query_traffic, query_trace_at, query_links_at;
target_function target_of_drain, target_of_undrain, target_of_tenant, target_of_forget;

/* Those of ibsmctl and those of the configuration. */
json_t *json_drains(const struct view *view);
/* The result of an order before it is carried out. With an "error", it must not be. */
json_t *json_drain_cost(const struct view *view, const struct drain_order *order);
void json_add_drained(json_t *result, const struct view *view, const struct change *change);
json_t *json_undrained(const struct view *view, const struct drain_order *order);

/* Adds `missing` and its counts. */
void json_add_missing(json_t *status, const struct view *view);
/* What is missing of these switches and cables, as in that list. */
json_t *json_away(const struct view *view, const struct drain_record *drains, uint32_t count);
json_t *json_forgotten(const struct roster *forgotten);

/* The load on the busiest link, as a multiple of a fresh routing's. */
double balance_distance(const struct balance_status *balance);
json_t *json_balance(const struct balance_status *balance);

/* True for one end of each cable that is kept out of the routes. */
bool starts_held_link(const struct lr_topology *topology, uint32_t port);

/* A number of a daemon's that the metrics show. */
struct figure {
	const char *metric;	   /* one that ends in _seconds has a key in _ms or _us */
	const char *section, *key; /* in `status`, which gives those without a section itself */
	uint64_t value;
	const char *help;
};

/* The last has no metric. The caller frees them. */
struct figure *figures_list(const struct view *view);

#endif
