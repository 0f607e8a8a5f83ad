/* Orders to drain and undrain, as the manager judges them and tells of them. */
#ifndef DAEMON_MAINTENANCE_H
#define DAEMON_MAINTENANCE_H

#include "daemon/subnet.h"

/* Returns 0 if the order is now to be stored, -EALREADY if it is done, or why it is refused. */
int maintenance_judge(struct subnet *subnet, struct drain_order *order, struct lr_error *error);
/* Once it is stored. Fails if something that it undrains stays drained all the same. */
int maintenance_conclude(struct subnet *subnet, const struct drain_order *order,
			 struct lr_error *error);

#endif
