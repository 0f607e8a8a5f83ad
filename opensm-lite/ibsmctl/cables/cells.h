/* What one cell of a cable list says, whatever the fabric. */
#ifndef IBSMCTL_CELLS_H
#define IBSMCTL_CELLS_H

#include "libroute/topology/topology.h"

enum port_form {
	PORT_NUMBER,	   /* "21", "Port 21", "P21", "#21", "[21]" or "21.0" */
	PORT_CAGE,	   /* "1/21" or "IB1/21" */
	PORT_HALF_OF_CAGE, /* "IB1/11/1" */
	PORT_OTHER_LABEL,  /* "11/1", "3/1/21" */
};

struct port_label {
	enum port_form form;
	uint32_t number; /* on a switch that is labelled in that form; 0 for any other label */
};

bool cell_is_port(const char *cell, struct port_label *port);
bool cell_is_guid(const char *cell, uint64_t *guid);
/* Empty, or a word for that, such as "-" and "spare". */
bool cell_is_blank(const char *cell);

#endif
