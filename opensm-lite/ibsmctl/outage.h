/* Prints the member `failure` of a dry run's report. */
#ifndef IBSMCTL_OUTAGE_H
#define IBSMCTL_OUTAGE_H

#include "ibsmctl/output.h"

void outage_print(const json_t *report, const json_t *score_before);

#endif
