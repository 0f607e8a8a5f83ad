/* Shows what the verifier and the scorer found. */
#ifndef IBSMCTL_VERDICT_H
#define IBSMCTL_VERDICT_H

#include "ibsmctl/output.h"

/* From an object with the members of json_add_verdict. */
void print_verdict(const json_t *object);
/* Ends the line of a verdict with what its member `unjudged` lists, if anything. */
void print_unjudged(const json_t *object);

/* A line for the member `compared`, unless that is empty. */
void print_compared(const json_t *object, int indent);

/* Side by side, from an array of objects with `engine` and `score`. */
void print_scores(const json_t *columns);

#endif
