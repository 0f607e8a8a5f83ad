/* Answers "what if these cables or nodes die", by the steps that the daemon would take. */
#ifndef IBSMCTL_OUTAGE_H
#define IBSMCTL_OUTAGE_H

#include "ibsmctl/output.h"
#include "libroute/engine/route.h"
#include "libroute/topology/names.h"

struct outage {
	struct lr_thing *victims; /* a port stands for its cable */
	uint32_t victim_count;
};

/* From the --fail options. The caller frees `victims` either way. Returns EXIT_*. */
int outage_find_victims(struct call *call, const struct lr_topology *topology,
			struct outage *outage);

/*
 * Returns the report, whose `harmless` says that no other host is cut off and the rest is routed.
 * `after` gets those routes, or NULL.
 */
json_t *outage_rehearse(const struct outage *outage, const struct lr_route_request *request,
			uint8_t lmc, struct lr_routes *before, struct lr_routes **after);

void outage_print(const json_t *report, const json_t *score_before);

#endif
