/*
 * The way from installed tables to the quality of fresh ones. It is plotted whole before anything
 * is written, so its gain and its cost are known, and it ends. No step empties an entry, and each
 * leaves complete tables with a rule for later repairs.
 */
#ifndef LIBROUTE_COURSE_H
#define LIBROUTE_COURSE_H

#include "libroute/engine/route.h"
#include "libroute/plan/balance.h"
#include "libroute/transition/order.h"

enum { LR_STEP_BLOCKS = 4 };

struct lr_course_request {
	struct lr_route_request route; /* with `installed`, of the same topology */
	const struct lr_routes *fresh; /* what the engines have made of the same layout, or NULL */
	const struct lr_group *groups;
	uint32_t group_count;
	const struct lr_multicast *multicast; /* installed, or NULL */
	double least_gain;		      /* see lr_is_gain */
	uint32_t max_writes;		      /* in a step; 0 is LR_STEP_BLOCKS for each switch */
};

struct lr_block_write {
	uint32_t sw, block;
	uint8_t entries[LR_LFT_BLOCK];
};

struct lr_course_step {
	/* Or NULL: tables to take whole. They bring another kind of rule, or other labels. */
	struct lr_routes *routes;
	uint32_t *switch_order; /* or NULL: the next one, which the tables already obey */
	struct lr_block_write *writes;
	uint32_t write_count; /* with `routes`, only what they cost */
};

/* Hosts that are away count in its figures. Immutable. */
struct lr_course {
	struct lr_topology *topology;
	struct lr_balance before, after, fresh;
	struct lr_course_step *steps; /* none if too little is to be gained */
	uint32_t step_count;
	uint32_t blocks;
	uint32_t lid_count; /* that the writes stay below */
};

/* Fails if the engines do. */
int lr_course_plot(const struct lr_course_request *request, struct lr_course **course,
		   struct lr_error *error);
void lr_course_free(struct lr_course *course);

/*
 * The tables after one step, not yet verified, from those before it. NULL
 * unless `topology` has the layout that the course was plotted for, and all its links are live.
 */
struct lr_routes *lr_course_tables(const struct lr_course *course, uint32_t step,
				   const struct lr_routes *installed, struct lr_topology *topology);

#endif
