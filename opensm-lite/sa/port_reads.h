/* Reads from a port what a query asks for and no snapshot holds. */
#ifndef SA_PORT_READS_H
#define SA_PORT_READS_H

#include "sa/scan.h"

/*
 * Sends a Get to that port of the topology, and later starts the query again with the answer in
 * `request.read`: zeros, if the port has no such attribute. If the port is silent or too many
 * reads are under way, the requester gets no answer, and asks again.
 */
void port_reads_start(const struct query *query, uint32_t port, uint16_t attribute,
		      uint32_t modifier);
void port_reads_drop_all(struct sa *sa);

#endif
