/* The two kinds of task that a discovery is made of. */
#ifndef DISCOVER_STEPS_H
#define DISCOVER_STEPS_H

#include "discover/discover.h"

/* Each adds its task only if there is something to ask, and returns whether it did. */
bool look_at(struct discovery *discovery, struct device *device);
bool probe_port(struct discovery *discovery, struct device *device, uint8_t number);

/* Has the cables on the way to a silent device checked. */
void look_along_route(struct task *task);

/* Takes the next step to tell a cable that has moved from a duplicate GUID; false at the end. */
bool probe_settle(struct discovery *discovery, struct device *device, uint8_t number);

#endif
