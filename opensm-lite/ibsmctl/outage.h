/* Prints what a dry run's report says of failures. */
#ifndef IBSMCTL_OUTAGE_H
#define IBSMCTL_OUTAGE_H

#include "ibsmctl/output.h"

void outage_print(const json_t *report, const json_t *score_before);

void outage_print_each(const json_t *report);

#endif
