#include "control/backoff.h"

#include <errno.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>

static const struct timeval rest = { .tv_usec = 100000 };
/* After so long without a failure, the next is news again. */
static const struct timeval calm = { .tv_sec = 600 };

struct backoff {
	struct evconnlistener *listener;
	struct log *log;
	const char *name;
	struct event *timer; /* always pending */
	bool resting, said;
};

static void time_passed(evutil_socket_t unused, short what, void *context)
{
	struct backoff *backoff = context;

	(void)unused;
	(void)what;
	backoff->said = backoff->resting;
	backoff->resting = false;
	evconnlistener_enable(backoff->listener);
	evtimer_add(backoff->timer, &calm);
}

struct search {
	const struct evconnlistener *listener;
	struct backoff *found;
};

static int match_timer(const struct event_base *base, const struct event *event, void *context)
{
	struct search *search = context;
	struct backoff *backoff = event_get_callback_arg(event);

	(void)base;
	if (event_get_callback(event) == time_passed && backoff->listener == search->listener)
		search->found = backoff;
	return search->found != NULL;
}

/* evhttp keeps a listener's context for itself, so ours is found through its timer. */
static void accept_failed(struct evconnlistener *listener, void *foreign_context)
{
	struct search search = { .listener = listener };
	int cause = errno;

	(void)foreign_context;
	event_base_foreach_event(evconnlistener_get_base(listener), match_timer, &search);

	struct backoff *backoff = search.found;

	if (!backoff->said)
		log_say(backoff->log, LOG_WARNING, "%s cannot accept clients, so they wait: %s",
			backoff->name, strerror(cause));
	backoff->said = backoff->resting = true;
	evconnlistener_disable(listener);
	evtimer_add(backoff->timer, &rest);
}

struct backoff *backoff_new(struct evconnlistener *listener, struct log *log, const char *name)
{
	struct backoff *backoff = lr_alloc(1, sizeof(*backoff));

	*backoff = (struct backoff){ .listener = listener, .log = log, .name = name };
	backoff->timer = evtimer_new(evconnlistener_get_base(listener), time_passed, backoff);
	evtimer_add(backoff->timer, &calm);
	evconnlistener_set_error_cb(listener, accept_failed);
	return backoff;
}

void backoff_pause(struct backoff *backoff, uint32_t pause_us)
{
	backoff->resting = backoff->said;
	evconnlistener_disable(backoff->listener);
	evtimer_add(backoff->timer, &(struct timeval){ .tv_usec = pause_us });
}

void backoff_free(struct backoff *backoff)
{
	if (!backoff)
		return;
	evconnlistener_set_error_cb(backoff->listener, NULL);
	event_free(backoff->timer);
	free(backoff);
}
