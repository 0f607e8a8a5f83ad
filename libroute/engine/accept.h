/* Checks the form of what an engine returned, and proves its routes. */
#ifndef LIBROUTE_ACCEPT_H
#define LIBROUTE_ACCEPT_H

#include "libroute/engine/input.h"

/*
 * On success the routes are indexed by end, and may be installed. `verdict` is replaced if they
 * get as far as the verifier.
 */
int lr_accept(const struct lr_job *job, struct lr_routes *routes, struct lr_verdict *verdict,
	      struct lr_error *error);

#endif
