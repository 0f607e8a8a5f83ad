/* The exact proof: follows each LID from each source, and says who is affected. */
#ifndef LIBROUTE_TRACE_H
#define LIBROUTE_TRACE_H

#include "libroute/proof/verify.h"

/* A packet that does not arrive. */
struct lr_loss {
	uint32_t from; /* ends */
	uint32_t to;
	uint16_t lid; /* 0 if there is no such packet */
	uint8_t sl;
};

/* The first loss on the way to one end, by whether it loops and whether it is a refusal. */
struct lr_losses {
	struct lr_loss first[2][2];
};

struct lr_trace {
	const struct lr_routes *routes;
	uint32_t workers;
	uint32_t manager;   /* an end, or LR_NONE */
	bool path_sls;	    /* each packet is sent on the SL of its path, */
	bool reply_sls;	    /* on that of the path back, */
	uint16_t fixed_sls; /* and on each of these */

	/* Results. */
	struct lr_cdg *host_cdg;  /* of routes between hosts */
	struct lr_cdg *other_cdg; /* what all other routes add */
	struct lr_losses *losses; /* [end_count] */
	uint64_t lost_host_pairs;
	uint64_t lost_other_pairs;
};

void lr_trace_run(struct lr_trace *trace);
void lr_trace_clear(struct lr_trace *trace);

#endif
