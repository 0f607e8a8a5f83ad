/* What the parts of a scan share. */
#ifndef IBSMCTL_SCAN_STATE_H
#define IBSMCTL_SCAN_STATE_H

#include "discover/discover.h"
#include "ibsmctl/scan.h"
#include "model/device_map.h"
#include "perf/perf.h"

struct scanner {
	struct loop *loop;
	struct mad_port *port;
	const struct config *config;
	struct scan_result *result;
	struct fabric fabric;
	struct tasks *tasks;
	struct discovery discovery;
	struct perf *perf;
	struct device_map device_map;
	struct lr_routes *routes; /* NULL if the switches hold none */
	struct lr_multicast *multicast;

	/* The present step: what it still waits for, and the step after it. */
	uint32_t pending;
	void (*next)(struct scanner *scan);
	void (*managers_asked)(struct scanner *scan);

	struct mad_address sa;
	uint32_t sls_seen;
};

void scanner_ask_managers(struct scanner *scan, void (*done)(struct scanner *scan));

#endif
