/*
 * Completes the entries of a LID around those that given paths have fixed. The proof holds for
 * every LID from every switch, so the other switches need ways that close no cycle with any.
 */
#ifndef LIBROUTE_COMPLETION_H
#define LIBROUTE_COMPLETION_H

#include "libroute/proof/acyclic.h"

struct lr_completion {
	const struct lr_routes *usual; /* whose entries stay where they can */
	struct lr_cdg *cdg;	       /* on one VL; it only grows. NULL admits every turn */
	uint32_t *lids;		       /* [port]: how many leave by it so far */

	/* By switch, for the LID at hand. An exit is a port; at the LID's own switch, port 0. */
	uint32_t *exit; /* LR_NONE without a way */
	uint32_t *hops;
	uint32_t *fixed, *escape, *queue;
	uint32_t lid, target, count;
};

void lr_completion_init(struct lr_completion *completion, const struct lr_routes *usual, bool safe);
void lr_completion_clear(struct lr_completion *completion);

/* Each takes turns into the graph, as far as they close no cycle. */
bool lr_admit_turn(struct lr_completion *completion, uint32_t from, uint32_t to);
void lr_admit_usual_turns(struct lr_completion *completion);
/* Those of a spanning tree, by which a LID with no fixed entry always arrives; false if it fails.
 */
bool lr_admit_spanning_tree(struct lr_completion *completion, uint32_t root);

/* `fixed[switch]` is an exit or LR_NONE. Fills `exit`, and returns whether every switch has one. */
bool lr_complete_lid(struct lr_completion *completion, uint32_t end, uint32_t lid,
		     const uint32_t *fixed);

#endif
