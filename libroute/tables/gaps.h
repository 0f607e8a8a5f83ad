/* What a verdict does not cover, because its source lacks it. */
#ifndef LIBROUTE_GAPS_H
#define LIBROUTE_GAPS_H

#include "libroute/base/base.h"

enum lr_gap_kind { LR_GAP_LIDS, LR_GAP_VLS, LR_GAP_MULTICAST };

struct lr_gap {
	enum lr_gap_kind kind;
	bool serious;	/* a fault could hide in it, in tables that were given to be judged */
	char text[192]; /* follows "not judged: " */
	char why[256];
};

struct lr_gaps {
	uint32_t count;
	struct lr_gap items[8];
};

void lr_gaps_add(struct lr_gaps *gaps, enum lr_gap_kind kind, bool serious, const char *text,
		 const char *why_format, ...) LR_PRINTF(5, 6);

#endif
