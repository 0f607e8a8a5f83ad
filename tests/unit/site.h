/* A fabric whose parts come and go, and whose switches follow lr_update_routes. */
#ifndef TESTS_SITE_H
#define TESTS_SITE_H

#include "libroute/plan/update.h"
#include "tests/unit/switches.h"

enum { SITE_STEP_BLOCKS = 8 };

struct site {
	const char *engine;
	struct lr_topology *plan; /* with all its parts; indexes here are the plan's */
	bool *gone;		  /* [node] */
	bool *cut;		  /* [port]: either end of a cable will do */
	bool *drained;		  /* likewise */
	bool unchecked;		  /* spare a large fabric the check of each write */
	bool orderless;		  /* pretend that the engine gives no switch order */
	unsigned short seed[3];

	struct lr_update update;
	struct lr_multicast *broadcast;
	struct played played;
	uint32_t lid_count;
	uint8_t *tables; /* [switch * lid_count + LID] */
};

/* The arguments are those of routed_fabric. Nothing is routed before the first site_settle. */
struct site *site_open(const char *shape, uint64_t seed, uint8_t lmc, const char *engine);
void site_close(struct site *site);

/* What a manager on the first switch that is there would discover. New trunks are Init. */
struct lr_topology *site_discover(const struct site *site);

/* Each brings the tables up to date and checks them; the second as a new manager would. */
void site_settle(struct site *site);
void site_restart(struct site *site, bool with_stored_order);
/* Takes up to so many steps towards a fresh routing, and checks each. Returns whether any was due.
 */
bool site_converge(struct site *site, uint32_t most_steps);

uint32_t site_node(const struct site *site, const char *name);
/* The port of the first cable between two switches. */
uint32_t site_cable(const struct site *site, const char *from, const char *to);
/* The port of one of the plan's links. */
uint32_t site_trunk(const struct site *site, uint32_t link);

#endif
