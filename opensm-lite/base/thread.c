#include "base/thread.h"

#include "libroute/base/base.h"

#include <err.h>
#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct doorbell {
	int fd;
	atomic_bool ringing; /* saves the system call while the loop has yet to answer */
	struct event *event;
	void (*rung)(void *context);
	void *context;
};

static _Noreturn void cannot(const char *what)
{
	warn("cannot %s", what);
	abort();
}

pthread_t thread_start(const char *name, void *(*run)(void *context), void *context)
{
	sigset_t all, previous;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	errno = pthread_create(&thread, NULL, run, context);
	if (errno)
		cannot("start a thread");
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	pthread_setname_np(thread, name);
	return thread;
}

static void on_readable(evutil_socket_t fd, short events, void *context)
{
	struct doorbell *doorbell = context;
	eventfd_t rings;

	(void)events;
	eventfd_read(fd, &rings);
	atomic_store(&doorbell->ringing, false);
	doorbell->rung(doorbell->context);
}

struct doorbell *doorbell_new(struct event_base *base, void (*rung)(void *context), void *context)
{
	struct doorbell *doorbell = lr_alloc(1, sizeof(*doorbell));

	doorbell->rung = rung;
	doorbell->context = context;
	doorbell->fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (doorbell->fd < 0)
		cannot("make an eventfd");
	doorbell->event =
		event_new(base, doorbell->fd, EV_READ | EV_PERSIST, on_readable, doorbell);
	if (!doorbell->event || event_add(doorbell->event, NULL))
		cannot("watch an eventfd");
	return doorbell;
}

void doorbell_ring(struct doorbell *doorbell)
{
	if (!atomic_exchange(&doorbell->ringing, true))
		eventfd_write(doorbell->fd, 1);
}

void doorbell_free(struct doorbell *doorbell)
{
	event_free(doorbell->event);
	close(doorbell->fd);
	free(doorbell);
}
