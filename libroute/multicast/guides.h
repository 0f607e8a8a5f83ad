/*
 * A guide says over which links a switch may join a multicast tree: always to a switch of lower
 * rank. If each switch takes one such link, the tree is safe whichever way a packet crosses it.
 */
#ifndef LIBROUTE_GUIDES_H
#define LIBROUTE_GUIDES_H

#include "libroute/tables/routes.h"

enum { LR_MAX_GUIDES = 4 };

struct lr_guide {
	uint32_t *rank; /* [switch] */
	bool *leads_up; /* [link] */
};

struct lr_guides {
	uint32_t count;
	struct lr_guide guide[LR_MAX_GUIDES];
};

/*
 * With a switch order, that is the guide. Otherwise guides are spanning trees whose turns close no
 * cycle with the routes, and each `attempt` starts from another root. Returns whether they reach
 * all `needed` switches; there is at least one guide either way.
 */
bool lr_guides_init(struct lr_guides *guides, const struct lr_routes *routes, const bool *needed,
		    uint32_t attempt);
void lr_guides_clear(struct lr_guides *guides);

#endif
