/* Prints what json_add_policy_tables adds. */
#ifndef IBSMCTL_POLICY_TABLES_H
#define IBSMCTL_POLICY_TABLES_H

#include "ibsmctl/output.h"

void print_policy_tables(const json_t *object);

#endif
