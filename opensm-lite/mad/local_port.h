/* Choosing among the RDMA ports of this machine. */
#ifndef MAD_LOCAL_PORT_H
#define MAD_LOCAL_PORT_H

#include "libroute/topology/topology.h"
#include "mad/umad.h"

#define LOCAL_PORT_ENABLE_ALL "systemctl enable --now opensm-lite-all"

struct local_port {
	char device[64];
	uint64_t guid;
	uint8_t number;
	bool infiniband;
	bool has_smi; /* it can send SMPs: not so a virtual function, or a multi-plane adapter */
	bool has_link;
	bool is_virtual; /* a virtual function, even if it was given an SMI */
	bool is_active;
	bool runs_manager;
	bool was_master; /* its SM LID is its own */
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

/*
 * Keeps the ports that are to have a manager, and returns their count. The two devices of a
 * multi-plane adapter become one port, under the name that its manager goes by.
 */
uint32_t local_port_keep_manageable(struct local_port *ports, uint32_t count);
uint32_t local_port_list_manageable(struct local_port **ports);
/* It cannot tell that a master elsewhere has died and left the port Active. */
bool local_port_lacks_manager(const struct local_port *port);

struct lr_label local_port_name(const struct local_port *port); /* DEVICE:PORT */
/* Whether `text`, read as --port is, fits the port with this DEVICE:PORT and GUID. */
bool local_port_is_called(const char *name, uint64_t guid, const char *text);

/* `chosen` points into `ports`. Fails as umad_transport_open does. */
int local_port_choose(const struct local_port *ports, uint32_t count,
		      const struct umad_choice *choice, struct local_interfaces *chosen,
		      struct lr_error *error);
/* Says how to get an SMI. Returns -ENODEV, since one may yet be added. */
int local_port_fail_no_smi(const struct local_port *port, struct lr_error *error);

#endif
