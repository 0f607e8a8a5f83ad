/*
 * What an operator can ask, as functions from a view to JSON. The daemon and ibsmctl run the same
 * ones. All but query_status and query_drains need a snapshot. ibsmctl(1) lists the results.
 */
#ifndef QUERY_QUERY_H
#define QUERY_QUERY_H

#include "model/view.h"

query_function query_status;
query_function query_topology; /* as ibnetdiscover text */

/* Those of ibsmctl and those of the configuration. */
json_t *query_list_drains(const struct view *view);

#endif
