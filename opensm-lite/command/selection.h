/* The part of a fabric that a query is about, in the order in which it is shown. */
#ifndef COMMAND_SELECTION_H
#define COMMAND_SELECTION_H

#include "command/command.h"
#include "libroute/topology/host_list.h"

struct selection {
	bool everything;
	bool *ports;	 /* by index in the topology */
	uint32_t *nodes; /* all of them, by name, with leaf9 before leaf10 */
};

/* A name may fit many things, but must fit one. */
int selection_make(struct selection *selection, const struct lr_topology *topology,
		   const struct name_list *names, struct lr_error *error);
void selection_clear(struct selection *selection);

/* The hosts' ends, each once and in the order named, for the caller to free even after a failure.
 */
int select_hosts(const struct lr_topology *topology, const struct name_list *names, uint32_t **ends,
		 uint32_t *count, struct lr_error *error);
/* The same, but names that fit nothing go into `absent`, unless no host is left. */
int select_present_hosts(const struct lr_topology *topology, const struct name_list *names,
			 uint32_t **ends, uint32_t *count, struct lr_host_list *absent,
			 struct lr_error *error);

#endif
