/* Shows what the verifier and the scorer found. */
#ifndef IBSMCTL_VERDICT_H
#define IBSMCTL_VERDICT_H

#include "ibsmctl/output.h"
#include "libroute/proof/verify.h"

/* Adds `verified`, the counts of unreachable pairs, the kinds of loop, and `faults`. */
void json_add_verdict(json_t *object, const struct lr_topology *topology,
		      const struct lr_verdict *verdict);
/* From an object with those members. */
void print_verdict(const json_t *object);
/* Ends the line of a verdict with what its member `unjudged` lists, if anything. */
void print_unjudged(const json_t *object);

/* Scores the routes, which takes a moment. */
json_t *json_score(const struct lr_routes *routes);
/* Side by side, from an array of objects with `engine` and `score`. */
void print_scores(const json_t *columns);

#endif
