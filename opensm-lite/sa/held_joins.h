/* Answers to joins that wait for their tree, since a host sends the moment that it has one. */
#ifndef SA_HELD_JOINS_H
#define SA_HELD_JOINS_H

#include "sa/state.h"

/* Keeps the answer until the latest change of the trees is written; false if it may not wait. */
bool held_joins_add(const struct request *request, const uint8_t *record, size_t stride);
/* The timer's function: sends those that are due. */
void held_joins_release(void *context);
void held_joins_drop_all(struct sa *sa);

#endif
