/* The one proof that all tables pass before they reach a switch. */
#ifndef LIBROUTE_VERIFY_H
#define LIBROUTE_VERIFY_H

#include "libroute/proof/cdg.h"
#include "libroute/tables/multicast.h"

enum lr_violation_kind { LR_BLACK_HOLE, LR_FORWARDING_LOOP, LR_CREDIT_LOOP };

/* An example of what is wrong. */
struct lr_violation {
	enum lr_violation_kind kind;
	bool refusal; /* otherwise a warning */
	uint32_t channel_count;
	struct lr_channel *channels; /* the loop, or the way to the hole */
	char *text;		     /* names the switches and ports */
};

struct lr_verdict {
	bool verified;		     /* no refusal */
	uint64_t unreachable;	     /* host pairs with a LID that does not arrive */
	uint64_t unreachable_switch; /* pairs with a switch or an aggregation node */
	bool forwarding_loop;
	bool credit_loop;	  /* among host routes and multicast */
	bool credit_loop_switch;  /* with all other routes added */
	bool breaks_order;	  /* some route makes a turn that the switch order forbids */
	uint32_t violation_count; /* refusals first; a few of each kind */
	struct lr_violation *violations;
	struct lr_routes *refused; /* an engine's tables, for a dry run to show; or NULL */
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
 * The least graph of every LID from every switch, which the caller frees. Its dependencies are
 * found at the first call and kept with the routes, whose tables must not change after that.
 */
struct lr_cdg *lr_cdg_of_routes(const struct lr_routes *routes);
/* Whether that graph has a cycle, be it only among routes from or to switches. */
bool lr_has_cycle(const struct lr_routes *routes);

/* For routes that have a switch order. */
bool lr_trees_obey_order(const struct lr_routes *routes, const struct lr_multicast *multicast);
/* Fails if the trees close a credit loop with verified routes. Uses lr_cdg_of_routes, for speed. */
int lr_verify_multicast(const struct lr_routes *routes, const struct lr_multicast *multicast,
			struct lr_error *error);

#endif
