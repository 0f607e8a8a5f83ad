/* Improves tables by legal moves, where fresh ones cannot be reached. */
#ifndef LIBROUTE_REFINE_H
#define LIBROUTE_REFINE_H

#include "libroute/tables/routes.h"

struct lr_refine_options {
	/*
	 * Or NULL: fresh tables of the same topology. If they have a backbone, the result has one
	 * in place of a switch order; and if they pair VLs, so does the result.
	 */
	const struct lr_routes *fresh;
	/* Otherwise a few rounds, in which an entry changes only for a clear gain. */
	bool thorough;
	const atomic_bool *cancel;
};

/*
 * `from` is complete and proven. The result is not verified. It is NULL if cancelled, and for
 * tables with neither a switch order nor a backbone, or with SL-to-VL tables of another kind.
 */
struct lr_routes *lr_refine(const struct lr_routes *from, const struct lr_refine_options *options);

#endif
