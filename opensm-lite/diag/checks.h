/* Each adds its findings to a diagnosis. */
#ifndef DIAG_CHECKS_H
#define DIAG_CHECKS_H

#include "diag/diag.h"
#include "model/flaps.h"

void check_duplicates(struct diagnosis *diagnosis, const struct lr_topology *topology);
void check_ports(struct diagnosis *diagnosis, const struct view *view);
void check_counters(struct diagnosis *diagnosis, const struct view *view);
void check_local_ports(struct diagnosis *diagnosis, const struct view *view);
void check_missing(struct diagnosis *diagnosis, const struct view *view);
void check_groups(struct diagnosis *diagnosis, const struct view *view);
void check_rails(struct diagnosis *diagnosis, const struct lr_topology *topology);
void check_isolation(struct diagnosis *diagnosis, const struct view *view);
void check_rates(struct diagnosis *diagnosis, const struct lr_topology *topology);
void check_routes(struct diagnosis *diagnosis, const struct view *view);
void check_tree(struct diagnosis *diagnosis, const struct view *view);

/* How often that port's link may go down for one reboot. Without a link, it may be a host's. */
static inline uint32_t flaps_of_a_reboot(const struct lr_topology *topology, uint32_t port)
{
	bool trunk = topology->ports[port].node < topology->switch_count &&
		     topology->peer_switch[port] != LR_NONE;

	return trunk ? 2 : FLAPS_OF_A_HOST_REBOOT;
}

/* A link inside a switch is like no other, and a cable from a switch to itself carries nothing. */
static inline bool is_working_cable(const struct lr_topology *topology, uint32_t port)
{
	uint32_t node = topology->ports[port].node;

	return names_a_cable(topology, port) && !topology->nodes[node].aggregation &&
	       topology->ports[topology->ports[port].peer].node != node;
}

/* By port, for the caller to free: all that check_rates counts, though it lists only so many. */
bool *find_slow_ports(const struct lr_topology *topology);

#endif
