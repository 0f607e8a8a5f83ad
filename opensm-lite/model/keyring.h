/* Which M_Keys to try on a port, and in which order. Private to the task runner. */
#ifndef MODEL_KEYRING_H
#define MODEL_KEYRING_H

#include "model/tasks.h"

/* The key that the task's next SMP most likely needs. */
uint64_t keyring_first(const struct task *task);
/* Fills in task->exchange.keys, unless that has been done. */
void keyring_list(struct task *task);

#endif
