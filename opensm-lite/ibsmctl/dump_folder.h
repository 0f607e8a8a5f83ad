/* The folder of route --out, which may hold another manager's files under the same names. */
#ifndef IBSMCTL_DUMP_FOLDER_H
#define IBSMCTL_DUMP_FOLDER_H

#include "ibsmctl/command.h"
#include "libroute/formats/dumps.h"

/*
 * Creates the folder if need be, writes the files that apply and removes the others. It changes
 * nothing if one is an input or, without --force, was not written by us. Returns EXIT_*.
 */
int dump_folder_write(struct call *call, const char *path, const struct lr_dump *dump);

#endif
