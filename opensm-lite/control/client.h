/* The asking end of the control socket. It blocks. */
#ifndef CONTROL_CLIENT_H
#define CONTROL_CLIENT_H

#include "control/protocol.h"

/* One listens there, or the folder is closed to us. */
bool control_may_have_daemon(const char *folder);
/* The state folders of those that run in `top` and its subfolders, as an array. */
json_t *control_list_daemons(const char *top);

/*
 * Takes the reference to `arguments`, which may be NULL. Fails with -EREMOTEIO where the daemon
 * blames the fabric, -EINVAL where it blames the request, and otherwise if it gave no answer.
 */
int control_ask(const char *state_dir, const char *command, json_t *arguments, uint32_t timeout_s,
		json_t **result, struct lr_error *error);

#endif
