/* Rests a listener whose accept fails, as without a free descriptor: libevent would spin on it. */
#ifndef CONTROL_BACKOFF_H
#define CONTROL_BACKOFF_H

#include "base/log.h"

struct evconnlistener;
struct backoff;

/* `name` is for the log, and borrowed. */
struct backoff *backoff_new(struct evconnlistener *listener, struct log *log, const char *name);
/* Lets new clients wait for less than a second. */
void backoff_pause(struct backoff *backoff, uint32_t pause_us);
void backoff_free(struct backoff *backoff); /* before the listener; takes NULL */

#endif
