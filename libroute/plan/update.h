/* Decides the tables for a fabric that already has some: keep, repair or route afresh. */
#ifndef LIBROUTE_UPDATE_H
#define LIBROUTE_UPDATE_H

#include "libroute/engine/route.h"

enum lr_update_kind { LR_UPDATE_FRESH, LR_UPDATE_KEPT, LR_UPDATE_REPAIRED };

struct lr_update_request {
	/* route.installed is the previous result, or NULL. Another engine list routes afresh. */
	struct lr_route_request route;
	/* lr_update.baseline of the previous result, or NULL. */
	struct lr_routes *baseline;
	/*
	 * Without a previous result: what the switches of route.topology were found to hold, with
	 * the stored switch order and `asked` if there are any; or NULL. Kept where it is safe and
	 * balanced.
	 */
	const struct lr_routes *inherited;
	/* What lr_route has already returned for this request, without a warning; or NULL. */
	struct lr_routes *fresh;
};

struct lr_update {
	enum lr_update_kind kind;
	struct lr_routes *routes;   /* verified */
	struct lr_routes *baseline; /* where routes return to when faults heal */
	struct lr_verdict verdict;
};

int lr_update_routes(const struct lr_update_request *request, struct lr_update *update,
		     struct lr_error *error);
void lr_update_clear(struct lr_update *update);

#endif
