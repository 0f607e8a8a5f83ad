/*
 * Files that are written whole or not at all: each beside its place, which all take together in
 * the end. Devices, pipes and open descriptors have no place to take, and are written directly.
 */
#ifndef IBSMCTL_DRAFTS_H
#define IBSMCTL_DRAFTS_H

#include "ibsmctl/command.h"

struct drafts;

struct drafts *drafts_new(struct call *call);
/* Refuses an input of the call. Returns EXIT_*. */
int drafts_write(struct drafts *drafts, const char *path,
		 void (*write_text)(FILE *file, const void *context), const void *context);
/* Where the file that was written last lies for now, or NULL if it was written directly. */
const char *drafts_last(const struct drafts *drafts);
/* Puts all in place if `status` is EXIT_FINE, and otherwise none. Frees. Returns EXIT_*. */
int drafts_finish(struct drafts *drafts, int status);

#endif
