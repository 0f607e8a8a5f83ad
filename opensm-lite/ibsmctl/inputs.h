/* The files that a command reads, by identity, so that it writes over none under any name. */
#ifndef IBSMCTL_INPUTS_H
#define IBSMCTL_INPUTS_H

#include "config/config.h"
#include "ibsmctl/command.h"

/* Each takes NULL, and a path that leads nowhere. "-" is standard input. */
void inputs_add(struct call *call, const char *path);
void inputs_add_database(struct call *call, const char *path); /* with SQLite's other files */
void inputs_add_tables(struct call *call, const char *path);   /* a file or a folder */

/* Every file that the settings name. */
void inputs_add_config(struct call *call, const struct config *config);

/* Fails if `path`, or standard output for NULL, is one of them. Returns EXIT_*. */
int inputs_spare(struct call *call, const char *path);

#endif
