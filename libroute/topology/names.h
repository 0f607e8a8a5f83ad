/*
 * Finds what an operator means. A NODE is, in this order of preference: a description; a node or
 * port GUID; a LID; a host name, which is a description's first word or the NAME in
 * "MF0;NAME:MODEL"; a Slurm host list of those; or a glob. Letter case counts only to break a tie,
 * and so does a domain that only one side has. A port is NODE:N, NODE/N or NODE[N]. A cable is
 * either of its ports, or A--B for two nodes or ports.
 *
 * Failure is -ENOENT, or -ENOTUNIQ with the candidates in the message.
 */
#ifndef LIBROUTE_NAMES_H
#define LIBROUTE_NAMES_H

#include "libroute/topology/host_name.h"

struct lr_target {
	uint32_t node;
	uint32_t port; /* an index into topology->ports; LR_NONE for the whole node */
};

int lr_name_target(const struct lr_topology *topology, const char *name, struct lr_target *target,
		   struct lr_error *error);
/* A switch, or a cabled port; an adapter will do if it has only one. */
int lr_name_end(const struct lr_topology *topology, const char *name, uint32_t *end,
		struct lr_error *error);

/* Everything that the name fits, in the order of a list or else of the nodes, for the caller to
 * free. */
struct lr_target *lr_match_targets(const struct lr_topology *topology, const char *name,
				   uint32_t *count);

/* The names of a topology, sorted for many searches. It borrows the topology. */
struct lr_names *lr_names_new(const struct lr_topology *topology);
void lr_names_free(struct lr_names *names);
/* As lr_match_targets, but a name that fits nothing is an error. Adapters go by their names. */
int lr_names_match(struct lr_names *names, const char *name, struct lr_target **targets,
		   uint32_t *count, struct lr_error *error);
/* The same, but only a host list or a host with several adapters may stand for several targets. */
int lr_names_pick(struct lr_names *names, const char *name, struct lr_target **targets,
		  uint32_t *count, struct lr_error *error);

/* As lr_match_targets, but only by description, GUID or host name. */
struct lr_target *lr_names_exactly(struct lr_names *names, const char *name, uint32_t *count);

/* With 0x, with ibnetdiscover's S-, H- or R-, bare, or in four groups as 0002:c903:0079:5b94. */
bool lr_parse_guid(const char *name, uint64_t *guid);

#endif
