/* Looks at a fabric through a local port, beside whichever manager runs it. Sends only Gets. */
#ifndef IBSMCTL_SCAN_H
#define IBSMCTL_SCAN_H

#include "config/config.h"
#include "diag/diag.h"

struct scan_result {
	struct view view; /* the caller's to clear; without a snapshot, `error` says why */
	struct diag_hearsay hearsay;
	struct lr_error error;
	bool counters_cut_short; /* too many ports did not answer for theirs */
	bool finished;
};

struct scan;

/* Run the loop until result->finished. `config` gives the M_Key and the pace. */
struct scan *scan_start(struct loop *loop, struct transport *transport, const struct config *config,
			struct scan_result *result);
void scan_free(struct scan *scan);

#endif
