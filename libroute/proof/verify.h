/* The one proof that all tables pass before they reach a switch. */
#ifndef LIBROUTE_VERIFY_H
#define LIBROUTE_VERIFY_H

#include "libroute/proof/turns.h"
#include "libroute/tables/multicast.h"

enum lr_fault_kind { LR_BLACK_HOLE, LR_FORWARDING_LOOP, LR_CREDIT_LOOP };

/* An example of what is wrong. */
struct lr_fault {
	enum lr_fault_kind kind;
	bool refusal; /* otherwise a warning */
	uint32_t lane_count;
	struct lr_lane *lanes; /* the loop, or the way to the hole */
	char *text;	       /* names the switches and ports */
};

struct lr_verdict {
	bool verified;		     /* no refusal */
	uint64_t unreachable;	     /* host pairs with a LID that does not arrive */
	uint64_t unreachable_switch; /* pairs with a switch or an aggregation node */
	bool forwarding_loop;
	bool credit_loop;	 /* among host routes and multicast */
	bool credit_loop_switch; /* with all other routes added */
	bool breaks_order;	 /* some route makes a turn that the switch order forbids */
	uint32_t fault_count;	 /* refusals first; a few of each kind */
	struct lr_fault *faults;
};

struct lr_proof_options {
	const struct lr_multicast *multicast; /* or NULL */
	uint64_t manager_guid; /* a port that must reach, and be reached by, every other; or 0 */
	uint16_t policy_sls;   /* SLs that a QoS policy hands out besides the engine's */
	uint32_t threads;      /* 0: one for each CPU */
};

/* `options` may be NULL. */
void lr_verify(const struct lr_routes *routes, const struct lr_proof_options *options,
	       struct lr_verdict *verdict);
void lr_verdict_clear(struct lr_verdict *verdict);

/*
 * The turns of every LID from every switch, as if there were one VL. They are found at the first
 * call and kept with the routes, whose tables must not change after that.
 */
const struct lr_turns *lr_routes_turns(const struct lr_routes *routes);

/* Fails if the trees close a credit loop with verified routes. Uses lr_routes_turns, for speed. */
int lr_verify_multicast(const struct lr_routes *routes, const struct lr_multicast *multicast,
			struct lr_error *error);

#endif
