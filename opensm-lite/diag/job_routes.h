/* The links that the routes among some hosts use, followed through changes of those routes. */
#ifndef DIAG_JOB_ROUTES_H
#define DIAG_JOB_ROUTES_H

#include "libroute/tables/routes.h"

enum route_use { USED_NEVER, USED_AT_TIMES, USED_ALWAYS };

struct job_routes;

/* It borrows `hosts`, which are ends, and `routes`, whose tables the caller may go on changing. */
struct job_routes *job_routes_new(const struct lr_routes *routes, const uint32_t *hosts,
				  uint32_t host_count);
void job_routes_free(struct job_routes *job); /* takes NULL */

/* Before any entry of that LID changes. */
void job_routes_changing(struct job_routes *job, uint16_t lid);
/* After a whole change. Returns whether it moved a route among the hosts. */
bool job_routes_changed(struct job_routes *job);

/* For each port, an enum route_use of the way out of it; NULL if the changes were too many. */
const uint8_t *job_routes_uses(const struct job_routes *job);

#endif
