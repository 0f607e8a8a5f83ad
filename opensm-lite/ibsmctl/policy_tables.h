/* The P_Key, SL-to-VL and arbitration tables that a policy gives, with equal ones folded. */
#ifndef IBSMCTL_POLICY_TABLES_H
#define IBSMCTL_POLICY_TABLES_H

#include "config/policy.h"
#include "ibsmctl/output.h"

/* Adds `partitions` and `pkey_tables` if a file defines them; `sl2vl` and `vlarb` if in use. */
void json_add_policy_tables(json_t *object, const struct policy *policy,
			    const struct lr_routes *routes);
void print_policy_tables(const json_t *object);

#endif
