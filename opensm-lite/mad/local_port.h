/* Choosing among the RDMA ports of this machine. */
#ifndef MAD_LOCAL_PORT_H
#define MAD_LOCAL_PORT_H

#include "mad/umad.h"

struct local_port {
	char device[64];
	uint64_t guid;
	uint8_t number;
	bool infiniband;
	bool has_smi; /* it can send SMPs: not so a virtual function, or a multi-plane adapter */
	bool has_link;
};

/*
 * Where SMPs go (QP0), and where all other MADs do (QP1). That is one port, but for a multi-plane
 * adapter: it has QP1 alone, and shares its port GUID with an SMI device that has QP0 alone.
 */
struct local_interfaces {
	const struct local_port *smi, *gsi;
};

/* Returns the count, and an array that the caller frees. */
uint32_t local_port_list(struct local_port **ports);

/* `chosen` points into `ports`. Fails as umad_transport_open does. */
int local_port_choose(const struct local_port *ports, uint32_t count,
		      const struct umad_choice *choice, struct local_interfaces *chosen,
		      struct lr_error *error);
/* Says how to get an SMI. Returns -ENODEV, since one may yet be added. */
int local_port_fail_no_smi(const struct local_port *port, struct lr_error *error);

#endif
