/* From a view of the fabric to findings. Pure computation, for any thread. */
#ifndef DIAG_DIAG_H
#define DIAG_DIAG_H

#include "model/findings.h"
#include "model/view.h"

/* What the view lacks is not checked. A daemon's needs the registry. */
struct diagnosis diag_examine(const struct view *view);

/* Adds how the cabling differs from what is expected, which overrules guesses about a tree. */
void diag_expect(struct diagnosis *diagnosis, const struct lr_topology *expected,
		 const struct lr_topology *topology);

#endif
