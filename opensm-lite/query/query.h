/*
 * What an operator can ask, as functions from a view to JSON. The daemon and ibsmctl run the same
 * ones. ibsmctl(1) describes the results.
 */
#ifndef QUERY_QUERY_H
#define QUERY_QUERY_H

#include "model/view.h"

/* These two need no snapshot. */
query_function query_status;
query_function query_drains;

/* These take "select", an array of names. */
query_function query_nodes;
query_function query_links;
query_function query_groups;
query_function query_partitions;
query_function query_counters; /* and "all" */

query_function query_trace;	   /* "from" and "to" */
query_function query_drain_target; /* the one node or port that "name" means */
query_function query_topology;	   /* as ibnetdiscover text */

/* Those of ibsmctl and those of the configuration. */
json_t *query_list_drains(const struct view *view);
/*
 * Which of view->drains a name means, by either end of a cable of `topology`, or by GUID:PORT.
 * Fails with -ENOENT or -ENOTUNIQ. `topology` may be an earlier one than the view's, or NULL.
 */
int query_find_drain(const struct view *view, const struct lr_topology *topology, const char *name,
		     uint32_t *index, struct lr_error *error);

enum { EVENTS_PER_PAGE = 1000 };
/* `events` and `more`, which says that the page is full. */
json_t *query_page_of_events(const struct view *view, const struct event_record *events,
			     uint32_t count);

/* Prometheus text, of a daemon's view. */
void query_write_metrics(const struct view *view, FILE *out);

#endif
