/* Holds a topology against the roster: what is new, gone, back, moved or replaced. Any thread. */
#ifndef MODEL_ROLL_CALL_H
#define MODEL_ROLL_CALL_H

#include "model/roster.h"

/* Twice the cables of the largest three-level tree. Beyond it, the longest gone are forgotten. */
enum { ROSTER_MOST_MISSING = 1 << 18 };

/*
 * The change that brings the roster up to date, for the caller to clear. A replacement shows as a
 * saved node with a successor. Aggregation nodes are part of their switch, and are not listed.
 */
struct roster_change roll_call(const struct roster *roster, const struct lr_topology *topology,
			       int64_t now_ms, uint32_t most_missing);

#endif
