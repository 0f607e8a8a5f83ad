/* The header that all MADs share, read in place: a received MAD need not be aligned. */
#ifndef MAD_HEADER_H
#define MAD_HEADER_H

#include "mad/transport.h"

#include <infiniband/umad_sm.h>
#include <string.h>

static inline struct umad_hdr mad_header(const uint8_t *mad)
{
	struct umad_hdr header;

	memcpy(&header, mad, sizeof(header));
	return header;
}

static inline bool mad_header_is_smp(const struct umad_hdr *header)
{
	return header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
	       header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;
}

static inline bool mad_header_is_response(const struct umad_hdr *header)
{
	return (header->method & UMAD_METHOD_RESP_MASK) ||
	       header->method == UMAD_METHOD_TRAP_REPRESS;
}

/* The kernel owns the upper half of a request's TID. */
static inline uint32_t mad_header_tid(const struct umad_hdr *header)
{
	return (uint32_t)be64toh(header->tid);
}

static inline bool mad_is_rmpp(const uint8_t *mad, size_t length)
{
	size_t flags = offsetof(struct umad_rmpp_packet, rmpp_hdr.rmpp_rtime_flags);

	return length > flags && mad_header(mad).mgmt_class == UMAD_CLASS_SUBN_ADM &&
	       (mad[flags] & UMAD_RMPP_FLAG_ACTIVE);
}

#endif
