/* End ports as requests name them, and who may see or act for which. */
#ifndef SA_PORTS_H
#define SA_PORTS_H

#include "sa/state.h"

static inline const struct lr_port *port_of(const struct sa *sa, uint32_t end)
{
	return &sa->snapshot->topology->ports[sa_end(sa, end)->port];
}

/* Whether the port is there and has its LID. */
bool port_is_addressable(const struct snapshot *snapshot, uint32_t end);

/* Each returns an addressable end, or LR_NONE. A GUID may be an alias. */
uint32_t port_by_lid(const struct sa *sa, uint16_t lid);
uint32_t port_by_guid(const struct sa *sa, uint64_t guid);
struct alias *port_alias(const struct sa *sa, uint64_t guid); /* or NULL */

void port_put_gid(const struct sa *sa, uint8_t *gid, uint64_t guid);
const uint8_t *port_info_of(const struct snapshot *snapshot, uint32_t end);
struct host *port_host(struct sa *sa, uint32_t end); /* made on first use */

/* The port's key of that partition, the full one if it has both; or 0. */
uint16_t port_pkey(const struct sa *sa, uint32_t end, uint16_t pkey);

bool request_sees(const struct request *request, uint32_t end);
/* The ports behind an end's LID, which are all those of a switch; none if it is not seen. */
struct span request_ports(const struct request *request, uint32_t end);
/* Whether the requester may register for `end` within that partition, or any if `pkey` is 0. */
bool request_may_act_for(const struct request *request, uint32_t end, uint16_t pkey);
/* Whether it may change or end what the port with GUID `maker` registered there. */
bool request_may_change(const struct request *request, uint32_t end, uint16_t pkey, uint64_t maker);

#endif
