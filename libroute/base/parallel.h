/* Spreads a loop over threads. */
#ifndef LIBROUTE_PARALLEL_H
#define LIBROUTE_PARALLEL_H

#include <stdint.h>

enum { LR_MAX_WORKERS = 16 };

/* How many workers to use: `threads`, or for 0 one for each CPU that we may run on. */
uint32_t lr_workers(uint32_t threads);

/*
 * Runs `task` for each index below `count`, in any order, and waits for all. Tasks that run at
 * the same time differ in `worker`, which is below `workers`. The caller is worker 0.
 */
void lr_parallel_for(uint32_t workers, uint32_t count,
		     void (*task)(void *context, uint32_t index, uint32_t worker), void *context);

#endif
