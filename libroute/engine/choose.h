/* How `auto` chooses among proven tables. */
#ifndef LIBROUTE_CHOOSE_H
#define LIBROUTE_CHOOSE_H

#include "libroute/engine/input.h"

/* Tables with their verdicts, the plainest engine's first. */
struct lr_contest {
	uint32_t count;
	struct lr_contestant {
		struct lr_routes *routes;
		struct lr_verdict verdict;
	} entries[LR_MAX_COMPARED];
};

/* Whether no other tables need be compared: shift traffic shares no link. */
bool lr_is_unbeatable(const struct lr_job *job, const struct lr_routes *routes);

/* Whether the entries so far show a tree, on which the turn search is not worth its time. */
bool lr_is_tree(const struct lr_job *job, const struct lr_contest *contest);

/* Refines and measures the entries, of which there is at least one. All but the best are freed. */
struct lr_contestant lr_choose(const struct lr_job *job, struct lr_contest *contest);
void lr_contest_clear(struct lr_contest *contest);

#endif
