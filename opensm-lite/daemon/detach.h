/* Running in the background for an init script, which waits until the manager has its port. */
#ifndef DAEMON_DETACH_H
#define DAEMON_DETACH_H

#include "libroute/base/base.h"

struct detached {
	int starter;	/* the socket on which the first process waits, or -1 */
	char *pid_file; /* once it has been written */
};

/*
 * Returns only in the new process, which has no terminal, or on failure. The first one exits with
 * what detach_finish is told. Call it before any thread starts or any port is opened.
 */
int detach_begin(struct detached *detached, struct lr_error *error);
/* `pid_file` may be NULL. */
int detach_write_pid(struct detached *detached, const char *pid_file, struct lr_error *error);
/* `failure` is NULL if the manager runs. Only the first call counts. */
void detach_finish(struct detached *detached, const struct lr_error *failure);
void detach_close(struct detached *detached);

#endif
