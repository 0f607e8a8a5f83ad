/* The two kinds of task that a discovery is made of. */
#ifndef DISCOVER_STEPS_H
#define DISCOVER_STEPS_H

#include "discover/discover.h"

/* Each adds its task only if there is something to ask, and returns whether it did. */
bool look_at(struct discovery *discovery, struct device *device);
bool probe_port(struct discovery *discovery, struct device *device, uint8_t number);

/* Adds a task if the device is in service, and may have a version that is not known. */
void firmware_read(struct tasks *tasks, struct device *device);

/* If a silent switch has died, all its neighbours can say so at once. */
void look_around(struct task *task);

/* Whether the switch's PortStateChange is yet to be read or cleared. */
bool look_awaits_switch_info(const struct discovery *discovery, const struct device *device);

/* Marks all that is known of a device as stale. Returns the SMPs that reading it will take. */
uint32_t audit_device(struct fabric *fabric, struct device *device);

static inline bool discovery_is_masters(const struct discovery *discovery)
{
	return discovery->mode >= DISCOVER_AS_MASTER;
}

/* Takes the next step to tell a cable that has moved from a duplicate GUID; false at the end. */
bool probe_settle(struct discovery *discovery, struct device *device, uint8_t number);

#endif
