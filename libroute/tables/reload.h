/* The loads after a small change of the tables, in time proportional to that change. */
#ifndef LIBROUTE_RELOAD_H
#define LIBROUTE_RELOAD_H

#include "libroute/tables/routes.h"

/*
 * As lr_port_loads of `after`, for the caller to free, on the calling thread. In both routes every
 * pair of hosts arrives, and `after` is for what is left of the fabric of `before`.
 */
uint64_t *lr_loads_after(const struct lr_routes *before, const struct lr_routes *after);

#endif
