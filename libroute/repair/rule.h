/* Switch orders, which are turn rules, for tables that no engine has just made. */
#ifndef LIBROUTE_RULE_H
#define LIBROUTE_RULE_H

#include "libroute/tables/routes.h"

/*
 * Makes an order of the switches of `old` valid for a connected `topology`, turning few links
 * round. The caller frees the result.
 */
uint32_t *lr_mend_order(const uint32_t *order, const struct lr_topology *old,
			const struct lr_topology *topology);

/*
 * An order whose rule the tables obey, or NULL if there is none; the caller frees it. It is valid
 * if every switch reaches every other.
 */
uint32_t *lr_infer_order(const struct lr_routes *routes);

#endif
