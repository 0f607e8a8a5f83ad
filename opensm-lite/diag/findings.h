/* A finding is all the cases of one kind of fault, with one remedy. */
#ifndef DIAG_FINDINGS_H
#define DIAG_FINDINGS_H

#include "model/json.h"

enum { MAX_CASES = 500 }; /* of a finding; further ones are only counted */

enum severity { SEVERITY_WARNING, SEVERITY_ERROR };

struct fault {
	const char *check; /* stable, for scripts */
	enum severity severity;
	const char *summary;
	const char *remedy;
};

json_t *findings_new(const struct lr_topology *topology);
/* Records that a check ran, whether or not it finds anything. */
void findings_checked(json_t *diagnosis, const char *check);
void findings_drop(json_t *diagnosis, const char *check);
/* Sorts by severity and check, so that two runs diff well, and gives the verdict. */
void findings_conclude(json_t *diagnosis);

/* Returns the case's list of places, or NULL if the case is only counted. */
json_t *findings_add(json_t *diagnosis, const struct fault *fault, const char *format, ...)
	LR_PRINTF(3, 4);
/* Both take NULL. Port 0 stands for its node. */
void places_add(json_t *places, const struct lr_topology *topology, uint32_t port);
void places_add_cable(json_t *places, const struct lr_topology *topology, uint32_t port);

struct phrase {
	char text[2 * sizeof(struct lr_label) + 8];
};

/* `"leaf3" (0x...) port 7 -- "spine1" (0x...) port 2`, or just the port if it has no cable. */
struct phrase cable_phrase(const struct lr_topology *topology, uint32_t port);

/* True for one end of each cable: the adapter's, if it has one. */
static inline bool names_a_cable(const struct lr_topology *topology, uint32_t port)
{
	return topology->ports[port].peer < port;
}

#endif
