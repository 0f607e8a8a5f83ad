/* Reads an engine list, and finds the engines' files. */
#ifndef LIBROUTE_ENGINES_H
#define LIBROUTE_ENGINES_H

#include "libroute/engine/input.h"

enum { LR_MAX_ENGINES = 16 };

struct lr_candidate {
	const char *name; /* as the operator wrote it */
	const char *path;
	bool ours;	/* trusted to run inside this process */
	bool automatic; /* tried on behalf of `auto`, so it is no surprise if it declines */
	bool searches;	/* for turns: it may pair VLs, and has nothing to gain on a tree */
};

struct lr_engine_list {
	uint32_t count;
	struct lr_candidate candidates[LR_MAX_ENGINES + 1];
	const char *directory; /* of the installed engines */
	struct lr_pool pool;
};

/*
 * `auto` includes renamed if `several_lids`. The caller clears the list, also after a failure.
 * Files are not looked at yet: one that is missing must not stop the engines after it.
 */
int lr_engine_list_parse(struct lr_engine_list *list, const char *text, bool several_lids,
			 bool fall_back, struct lr_error *error);
void lr_engine_list_clear(struct lr_engine_list *list);

int lr_candidate_check_file(const struct lr_candidate *candidate, struct lr_error *error);

#endif
