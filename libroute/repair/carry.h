/* Carries what belongs to one topology over to a later one. */
#ifndef LIBROUTE_CARRY_H
#define LIBROUTE_CARRY_H

#include "libroute/tables/routes.h"

/* [link of `from`]: whether `to` has a link from the same port to the same switch. Free it. */
bool *lr_match_links(const struct lr_topology *from, const struct lr_topology *to);
uint32_t lr_count_shared_links(const struct lr_topology *from, const struct lr_topology *to);

/* Gives `routes` the engine's name and figures and its host order, with newcomers fitted in. */
void lr_carry_labels(struct lr_routes *routes, const struct lr_routes *from);
void lr_carry_host_order(struct lr_routes *routes, const struct lr_routes *from); /* that alone */

/* Copies the link ranks and the backbone, if `from` has them. */
void lr_carry_link_tables(struct lr_routes *routes, const struct lr_routes *from);

/* Copies the path LIDs of all switches and ends that `from` knows, if it has any. */
void lr_carry_path_lids(struct lr_routes *routes, const struct lr_routes *from);

/*
 * The same tables and labels, for a topology with the same switches, and with room for at least so
 * many LIDs. NULL if their SL-to-VL tables do not fit its cables.
 */
struct lr_routes *lr_routes_copy(const struct lr_routes *from, struct lr_topology *topology,
				 uint32_t least_lids);

#endif
