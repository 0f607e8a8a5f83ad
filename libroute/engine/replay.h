/* A routing problem as a file: for an engine in a child process, and to replay a failure. */
#ifndef LIBROUTE_REPLAY_H
#define LIBROUTE_REPLAY_H

#include "libroute/engine/input.h"

#include <stdio.h>

struct lr_replay {
	struct lr_route_request request;
	struct lr_job job;
	struct lr_pool pool;
};

/* What follows each section of the file. */
uint64_t lr_replay_checksum(const void *section, size_t size);

/* Returns 0 or a negative errno. */
int lr_replay_write(FILE *file, const struct lr_job *job);

/* Replaces the file of that engine in the request's replay_dir; the caller frees `*path`. */
int lr_replay_save(const struct lr_job *job, const char *engine, char **path,
		   struct lr_error *error);

/* Takes what any release wrote on this kind of machine. The caller clears `replay`, also after a
 * failure. */
int lr_replay_read(FILE *file, struct lr_replay *replay, struct lr_error *error);
void lr_replay_clear(struct lr_replay *replay);

#endif
