/* The tenant API: from a request over HTTP to the manager, and back. */
#ifndef DAEMON_API_H
#define DAEMON_API_H

#include "daemon/manager.h"

struct api;
struct event_base;

/* Of all users together. Those without a password have the limits of logins.h. */
enum { API_REQUESTS_A_SECOND = 5000 };

/* In this order: new, and in the end stop, manager_free, free. The last two take NULL. */
int api_new(struct event_base *base, struct loop *loop, struct log *log, struct manager *manager,
	    struct api **made, struct lr_error *error);
void api_stop(struct api *api);
void api_free(struct api *api);

#endif
