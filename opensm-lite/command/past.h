/* Views of the past, from the history. */
#ifndef COMMAND_PAST_H
#define COMMAND_PAST_H

#include "command/command.h"
#include "store/traffic.h"

/* Replaces the view's topology by that of the request's time; for an instant, its snapshot too. */
int past_load(struct view *view, const struct request *request, struct lr_error *error);

/* Beyond the last row of the history, why nothing is known; or GAP_NONE. */
enum gap_reason past_open_gap(const struct view *view);
json_t *json_history_gaps(const struct traffic *traffic);

#endif
