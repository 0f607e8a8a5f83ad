#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <pthread.h>

struct event_base;

/* Starts a thread that takes no signals. Aborts if it cannot, as when memory runs out. */
pthread_t thread_start(const char *name, void *(*run)(void *context), void *context);

/* Calls `rung` on the loop's thread, at least once after any thread has rung it. */
struct doorbell;

struct doorbell *doorbell_new(struct event_base *base, void (*rung)(void *context), void *context);
void doorbell_ring(struct doorbell *doorbell);
void doorbell_free(struct doorbell *doorbell);

#endif
