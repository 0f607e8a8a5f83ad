/* struct loop on libevent. A worker's thread starts with its first job. */
#ifndef BASE_EVENT_LOOP_H
#define BASE_EVENT_LOOP_H

#include "base/loop.h"

struct event_base;

struct loop *event_loop_new(struct event_base *base);

/* Finishes the jobs first. Every timer must have been freed; the base stays the caller's. */
void event_loop_free(struct loop *handle);

#endif
