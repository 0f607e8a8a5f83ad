/* Turns what the proof found into examples that name switches and ports. */
#ifndef LIBROUTE_VIOLATIONS_H
#define LIBROUTE_VIOLATIONS_H

#include "libroute/proof/trace.h"

void lr_report_loss(struct lr_verdict *verdict, const struct lr_routes *routes,
		    const struct lr_loss *loss, bool refusal);

/* Returns whether the graph has a cycle. `heading` says whose loop it is. */
bool lr_report_cycle(struct lr_verdict *verdict, const struct lr_cdg *cdg, const char *heading,
		     bool refusal);

#endif
