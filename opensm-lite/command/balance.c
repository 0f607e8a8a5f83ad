/* The distance to a fresh routing, and what a rebalancing does about it. */
#include "command/answers.h"
#include "plan/plan.h"

#include <errno.h>

static json_t *json_figures(struct lr_balance balance)
{
	return json_pack("{s:I, s:f}", "max_load", (json_int_t)balance.max_load, "ebb",
			 balance.ebb);
}

double balance_distance(const struct balance_status *balance)
{
	if (!balance->fresh.max_load)
		return 1;
	return (double)balance->now.max_load / (double)balance->fresh.max_load;
}

json_t *json_balance(const struct balance_status *balance)
{
	if (balance->state == BALANCE_UNKNOWN)
		return json_pack("{s:s}", "state", "unknown");
	return json_pack("{s:s, s:f, s:o, s:o, s:i}", "state",
			 balance->state == BALANCE_MOVING ? "rebalancing" : "steady", "distance",
			 balance_distance(balance), "installed", json_figures(balance->now),
			 "fresh", json_figures(balance->fresh), "blocks_left",
			 balance->blocks_left);
}

json_t *json_rebalancing(const struct balance_status *balance)
{
	return json_pack("{s:o, s:o, s:o, s:i}", "before", json_figures(balance->before), "after",
			 json_figures(balance->now), "fresh", json_figures(balance->fresh),
			 "blocks", balance->blocks_written);
}

int query_rebalance(const struct view *view, const struct request *request, json_t **result,
		    struct lr_error *error)
{
	struct course_order order = { .groups = view->groups,
				      .group_count = view->group_count,
				      .least_gain = GAIN_ON_REQUEST,
				      .cancel = request->cancel };
	struct lr_course *course;
	struct lr_error cause;

	if (!view->snapshot->plan)
		return lr_fail(error, -EAGAIN, "this daemon has no routes: ask the master");
	if (plan_course(view->snapshot, &order, &course, &cause))
		return lr_fail(error, -EAGAIN, "there is no fresh routing: %s", cause.text);
	*result = json_rebalancing(&(struct balance_status){ .before = course->before,
							     .now = course->after,
							     .fresh = course->fresh,
							     .blocks_written = course->blocks });
	lr_course_free(course);
	return 0;
}
