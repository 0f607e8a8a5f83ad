/* The state folder, and the database's files in it. Private to store/. */
#ifndef STORE_FOLDER_H
#define STORE_FOLDER_H

#include "libroute/base/base.h"

#include <sys/types.h>

struct folder {
	char *directory;
	char *path;  /* of fabric.db */
	char *aside; /* or NULL */
	int lock;    /* or -1 */
};

/* Creates it if need be. To be called again before a new file is made: it may have been removed. */
int folder_lock(struct folder *folder, struct lr_error *error);
void folder_close(struct folder *folder);
/* They hold keys, and files that were restored from a copy may have any mode. */
void folder_keep_private(const struct folder *folder);
/* Of the database's file with that suffix; 0 if it is missing, or is the database and empty. */
ino_t folder_inode(const struct folder *folder, const char *suffix);
/* Makes `fresh` the database, in one step. Any that was there is kept, as folder->aside. */
int folder_install(struct folder *folder, const char *fresh);

#endif
