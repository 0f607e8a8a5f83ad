/* From a view of the fabric to findings. Pure computation, for any thread. ibsmctl(1) describes the
 * JSON. */
#ifndef DIAG_DIAG_H
#define DIAG_DIAG_H

#include "libroute/tables/gaps.h"
#include "model/view.h"

enum diag_broadcast {
	BROADCAST_NOT_ASKED,
	BROADCAST_PRESENT,
	BROADCAST_MISSING,
	BROADCAST_SA_SILENT,
};

/* What the subnet administrator says, or the reader of a table dump. */
struct diag_hearsay {
	enum diag_broadcast broadcast;
	bool several_sls;	    /* paths use them, and the routes do not say which */
	const struct lr_gaps *gaps; /* or NULL */
};

/* An object with `verdict`, `findings` and more. What the view lacks is not checked. */
json_t *diag_examine(const struct view *view, struct diag_hearsay hearsay);

/* The same for a daemon, whose view needs the registry. The argument `picture` adds that. */
query_function diag_query;

/* Adds to a diagnosis how the cabling differs from a plan, which overrules guesses about a tree. */
void diag_expect(json_t *diagnosis, const struct lr_topology *plan,
		 const struct lr_topology *topology);

/* The member `unjudged` of a verdict. */
json_t *diag_json_gaps(const struct lr_gaps *gaps);

/* What a drawing needs: switches, levels, end ports, cables and, with `routes`, their loads. */
json_t *diag_picture(const struct lr_topology *topology, const struct lr_routes *routes);

#endif
