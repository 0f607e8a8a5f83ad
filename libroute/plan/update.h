/* Decides the tables for a fabric that already has some: keep, repair or route afresh. */
#ifndef LIBROUTE_UPDATE_H
#define LIBROUTE_UPDATE_H

#include "libroute/engine/route.h"

enum lr_update_kind { LR_UPDATE_FRESH, LR_UPDATE_KEPT, LR_UPDATE_REPAIRED, LR_UPDATE_REBALANCED };

struct lr_update_request {
	/* route.installed is the previous result, or NULL. Another engine list routes afresh. */
	struct lr_route_request route;
	/* Those of the previous result, or NULL. */
	struct lr_routes *baseline, *stopgap;
	/* Or NULL: from lr_course_tables, to be proven and taken. */
	struct lr_routes *step;
	/*
	 * Without a previous result: what the switches of route.topology were found to hold, with
	 * the stored switch order and `asked` if there are any, and the `engine` whose SL-to-VL
	 * tables were found; or NULL. Kept where it is safe.
	 */
	const struct lr_routes *inherited;
	/* What lr_route has already returned for this request, without a warning; or NULL. */
	struct lr_routes *fresh;
	struct lr_room *room; /* for a repair of route.installed; or NULL */
};

struct lr_update {
	enum lr_update_kind kind;
	struct lr_routes *routes;   /* verified */
	struct lr_routes *baseline; /* where routes return to when faults heal */
	/* Or NULL: tables that were balanced during a fault, and stand in for it until all heal. */
	struct lr_routes *stopgap;
	struct lr_verdict verdict;
};

int lr_update_routes(const struct lr_update_request *request, struct lr_update *update,
		     struct lr_error *error);
void lr_update_clear(struct lr_update *update);

/* Nothing but the engine knows how to choose SLs, and a file is to be followed as it is. */
bool lr_can_be_mended(const struct lr_routes *routes);

/*
 * Whether tables that no engine made may be installed. They may have a loop among switch routes if
 * `standard` has one, and no other flaw. The caller clears `verdict`.
 */
bool lr_is_successor(const struct lr_route_request *request, struct lr_routes *routes,
		     const struct lr_routes *standard, struct lr_verdict *verdict);

#endif
