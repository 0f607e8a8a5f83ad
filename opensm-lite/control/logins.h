/* HTTP's basic authentication. Passwords are hashed on a worker, and good ones are remembered. */
#ifndef CONTROL_LOGINS_H
#define CONTROL_LOGINS_H

#include "base/loop.h"
#include "config/config.h"

/* Different credentials that may wait for the worker. */
enum { LOGINS_MOST_CHECKS = 32, LOGINS_MOST_CHECKS_OF_ONE_ADDRESS = 8 };

enum login_verdict { LOGIN_GOOD, LOGIN_BAD, LOGIN_TOO_MANY };

/* The caller's, until `done`, which may be called at once. */
struct login {
	void (*done)(void *context, enum login_verdict verdict);
	void *context;
	char user[API_NAME_SIZE]; /* with LOGIN_GOOD */
	struct login *next;
};

struct logins;

struct logins *logins_new(struct loop *loop);
/* After loop_finish_jobs. */
void logins_free(struct logins *logins);
/* `header` is the value of Authorization, or NULL. The configuration has a user. */
void logins_check(struct logins *logins, const struct config *config, const char *header,
		  const char *address, struct login *login);

#endif
