/* Choosing among the RDMA ports of this machine. */
#ifndef MAD_LOCAL_PORT_H
#define MAD_LOCAL_PORT_H

#include "mad/umad.h"

struct local_port {
	char device[64];
	uint64_t guid;
	uint8_t number;
	bool infiniband;
	bool has_smi; /* a virtual function has none: it cannot send SMPs */
	bool has_link;
};

/* Returns the count, and an array that the caller frees. */
uint32_t local_port_list(struct local_port **ports);

/* Returns the index of the chosen port, or an error as umad_transport_open does. */
int local_port_choose(const struct local_port *ports, uint32_t count,
		      const struct umad_choice *choice, struct lr_error *error);

#endif
