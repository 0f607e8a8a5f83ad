/* A diagnosis and its findings. A finding is all the cases that fail one check, with one remedy. */
#ifndef MODEL_FINDINGS_H
#define MODEL_FINDINGS_H

#include "libroute/tables/gaps.h"
#include "libroute/topology/topology.h"

enum { MAX_CASES = 500 }; /* of a finding; further ones are only counted */

enum severity { SEVERITY_WARNING, SEVERITY_ERROR };

/* Its texts outlive the diagnosis. Several checks may share a name. */
struct check {
	const char *name; /* stable, for scripts */
	enum severity severity;
	const char *summary;
	const char *remedy;
};

/* A port, or with port 0 its node. It may be of another topology than the one examined. */
struct place {
	struct lr_node node;
	uint8_t port;
};

struct finding_case {
	char *text;
	struct place *places;
	uint32_t place_count;
};

struct finding {
	struct check check;
	uint32_t count;
	struct finding_case *cases; /* the first MAX_CASES */
};

struct diagnosis {
	const char **checked; /* the names of the checks that ran */
	uint32_t checked_count;
	struct finding *findings; /* by severity and name, so that two runs diff well */
	uint32_t finding_count;
	struct lr_gaps unjudged;
};

void diagnosis_clear(struct diagnosis *diagnosis);

/* Records that a check ran, whether or not it finds anything. */
void findings_checked(struct diagnosis *diagnosis, const char *name);
void findings_drop(struct diagnosis *diagnosis, const char *name);
/* NULL if the case is only counted. */
struct finding_case *findings_add(struct diagnosis *diagnosis, const struct check *check,
				  const char *format, ...) LR_PRINTF(3, 4);

/* Each takes NULL. */
void places_put(struct finding_case *found, struct place place);
void places_add(struct finding_case *found, const struct lr_topology *topology, uint32_t port);
void places_add_cable(struct finding_case *found, const struct lr_topology *topology,
		      uint32_t port);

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
