/* The part of a fabric that a query is about, in the order in which it is shown. */
#ifndef QUERY_SELECTION_H
#define QUERY_SELECTION_H

#include "model/json.h"

struct selection {
	bool everything;
	bool *ports;	 /* by index in the topology */
	uint32_t *nodes; /* all of them, by name, with leaf9 before leaf10 */
};

/* From "select". A name may fit many things, but must fit one. */
int selection_make(struct selection *selection, const struct lr_topology *topology,
		   const json_t *arguments, struct lr_error *error);
void selection_clear(struct selection *selection);

/* As json_port, with port_guid and lid. The end must be present. */
json_t *json_end(const struct lr_topology *topology, uint32_t end);

#endif
