/* The asking end of the control socket. It blocks. */
#ifndef CONTROL_CLIENT_H
#define CONTROL_CLIENT_H

#include "control/protocol.h"

/* One listens there, or the folder is closed to us. */
bool control_may_have_daemon(const char *folder);
/* The folder of the one daemon that runs in `top` or a subfolder of it; the caller frees it. */
int control_find_daemon(const char *top, char **state_dir, struct lr_error *error);

/*
 * Takes the reference to `arguments`, which may be NULL. Fails with -EREMOTEIO where the daemon
 * blames the fabric, -EINVAL where it blames the request, and otherwise if it gave no answer.
 */
int control_ask(const char *state_dir, const char *command, json_t *arguments, uint32_t timeout_s,
		json_t **result, struct lr_error *error);

#endif
