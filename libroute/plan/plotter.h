/* The moves that a course is made of. Each goes on from where the one before has ended. */
#ifndef LIBROUTE_PLOTTER_H
#define LIBROUTE_PLOTTER_H

#include "libroute/plan/course.h"

struct lr_plotter {
	const struct lr_course_request *request; /* on the topology of `routes` */
	struct lr_course_step *steps;
	uint32_t step_count, step_capacity;
	struct lr_routes *routes; /* after those steps */
	struct lr_multicast *trees;
};

/* It starts from the request's installed tables. */
struct lr_plotter lr_plotter_new(const struct lr_course_request *request);
void lr_plotter_clear(struct lr_plotter *plotter);
/* Keeps the first so many. */
void lr_drop_steps(struct lr_course_step *steps, uint32_t *count, uint32_t kept);
void lr_apply_writes(struct lr_routes *routes, const struct lr_course_step *step);

/* Each returns whether it has arrived. */

/* As many of the changes as the rule in force allows. */
bool lr_plot_moves(struct lr_plotter *plotter, const struct lr_routes *target);
/* One step to other tables with their own rule, maps and labels, if that empties no entry. */
bool lr_plot_leap(struct lr_plotter *plotter, struct lr_routes *to);
/* To tables that obey a switch order, from any rule. */
bool lr_plot_order(struct lr_plotter *plotter, const uint32_t *order);

#endif
