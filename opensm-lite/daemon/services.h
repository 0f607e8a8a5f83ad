/* What a daemon offers beside managing: the control socket, counter polling, metrics, the API. */
#ifndef DAEMON_SERVICES_H
#define DAEMON_SERVICES_H

#include "command/command.h"
#include "daemon/manager.h"

struct event_base;
struct services;

/* In this order: new, manager_new, start, and in the end stop, manager_free, free. */
struct services *services_new(struct event_base *base, struct loop *loop, struct log *log);
/* A socket that cannot be opened is logged: the fabric needs its manager all the same. */
void services_start(struct services *services, struct manager *manager, const char *port_name);
void services_stop(struct services *services);
void services_free(struct services *services);

/* What a command has asked for. */
void services_make_change(struct manager *manager, struct change *change,
			  struct manager_reply reply);

/* From the manager's hooks, at any time. */
void services_rested(struct services *services);
void services_note_event(struct services *services, const struct event_record *event);

#endif
