/* Marks the switches that a plan must do without. On the loop's thread, between the worker's jobs.
 */
#ifndef PLAN_LEFT_OUT_H
#define PLAN_LEFT_OUT_H

#include "plan/plan.h"

/* Before the fabric is mapped: newcomers that would do harm. */
void leave_out_newcomers(struct fabric *fabric, const struct plan *plan);

/* These two return whether they marked any, in which case the fabric must be mapped again. */

/* Before routing: those that did not take their LID, or whose LFT could not be read. */
bool leave_out_unready(const struct device_map *device_map);
/* After routing: those that the planner names. */
bool leave_out_looping(const struct device_map *device_map, const struct lr_plan *made);

#endif
