/* Looks at a fabric through a local port, beside whichever manager runs it. Sends only Gets. */
#ifndef IBSMCTL_SCAN_H
#define IBSMCTL_SCAN_H

#include "config/config.h"
#include "model/view.h"

struct scan_result {
	struct view view; /* the caller's to clear; without a snapshot, `error` says why */
	struct lr_error error;
	const char *stage; /* what it is doing */
	bool finished;
};

struct scanner;

/* Run the loop until result->finished. `config` gives the M_Key and the pace. */
struct scanner *scanner_start(struct loop *loop, struct transport *transport,
			      const struct config *config, struct scan_result *result);
void scanner_free(struct scanner *scan);

#endif
