#ifndef PLAN_SCHEDULE_H
#define PLAN_SCHEDULE_H

#include "plan/plan.h"

/* Fills plan->schedule: the way from what the switches hold to the plan's routes. */
int plan_schedule(struct plan *plan);

#endif
