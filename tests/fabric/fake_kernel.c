/* The kernel's side of a umad device: it times requests out, matches answers and filters. */
#include "tests/fabric/fake_parts.h"

#include <errno.h>
#include <infiniband/umad_sa.h>
#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

enum {
	RMPP_SEGMENT_US = 2,
	ON_THE_WIRE_MS = 200, /* the kernel may wait longer, for a request that is lost or late */
};

/* A request that waits for its answer, or an RMPP transfer that is still running. */
struct pending {
	struct pending *prev, *next;
	struct fake_transport *owner;
	struct loop_timer *timer;
	struct mad_address to;
	struct umad_hdr header;
	uint64_t sent_us;
	bool at_dead_end; /* a link that is Down: it takes up no buffer */
};

struct fake_transport {
	struct transport transport;
	struct fake_transport *next;
	struct fake_port *port;
	struct pending *pending;
	struct loop_timer *port_event;
	struct fake_counts counts;
	uint32_t agent;
	uint32_t mads_to_live; /* 0 for no end */
	bool manager, holds_issm, killed, frozen;
};

static void pending_free(struct pending *pending)
{
	DL_DELETE(pending->owner->pending, pending);
	loop_timer_free(pending->timer);
	free(pending);
}

/* From a block of its exact size, so that a sanitizer sees any read beyond it. */
static void hand_up(struct fake_transport *self, const struct mad_address *from, const void *mad,
		    size_t length, bool timed_out)
{
	const struct transport_listener *listener = &self->transport.listener;

	if (self->frozen || !listener->received)
		return;

	uint8_t *copy = lr_copy(mad, length, 1);

	listener->received(listener->context, from, copy, length, timed_out);
	free(copy);
}

static void on_timeout(void *context)
{
	struct pending over = *(struct pending *)context;

	pending_free(context);
	if (!mad_header_is_response(&over.header))
		hand_up(over.owner, &over.to, &over.header, MAD_HEADER_SIZE, true);
}

static struct pending *find_pending(const struct fake_transport *self,
				    const struct umad_hdr *header, bool response)
{
	struct pending *pending;

	DL_FOREACH (self->pending, pending)
		if (pending->header.tid == header->tid &&
		    pending->header.mgmt_class == header->mgmt_class &&
		    mad_header_is_response(&pending->header) == response)
			break;
	return pending;
}

static void add_pending(struct fake_transport *self, const struct fake_packet *packet,
			uint64_t duration_us)
{
	struct pending *pending = lr_resize(NULL, 1, sizeof(*pending));

	*pending = (struct pending){
		.owner = self,
		.timer = loop_timer_new(self->port->node->fabric->clock, on_timeout, pending),
		.to = packet->to,
		.header = mad_header(packet->mad),
		.sent_us = loop_now_us(self->port->node->fabric->clock),
	};
	DL_APPEND(self->pending, pending);
	loop_timer_start(pending->timer, duration_us);
}

static uint32_t count_in_flight(const struct fake_transport *self)
{
	uint64_t now_us = loop_now_us(self->port->node->fabric->clock);
	const struct pending *pending;
	uint32_t count = 0;

	DL_FOREACH (self->pending, pending)
		count += !mad_header_is_response(&pending->header) && !pending->at_dead_end &&
			 now_us - pending->sent_us < ON_THE_WIRE_MS * US_PER_MS;
	return count;
}

static const char *directed_fault(const struct fake_transport *self, const struct mad_address *to,
				  const struct umad_smp *smp)
{
	bool returning = be16toh(smp->status) & UMAD_SMP_DIRECTION;

	if (smp->hop_cnt > SMP_MAX_HOPS)
		return "a directed route is longer than 63 hops";
	if (to->lid != MAD_PERMISSIVE_LID || (smp->dr_slid & smp->dr_dlid) != MAD_PERMISSIVE_LID)
		return "a directed route needs the permissive LID";
	if (returning != (smp->method == UMAD_METHOD_GET_RESP))
		return "the direction bit is wrong";
	if (smp->hop_ptr != (returning ? smp->hop_cnt + 1 : 0))
		return "the hop pointer is wrong";
	if (!returning && smp->hop_cnt && self->port->number &&
	    smp->initial_path[1] != self->port->number)
		return "the first hop is not the opened port";
	return NULL;
}

static const char *sa_fault(const uint8_t *mad, size_t length, uint32_t retries)
{
	const size_t header_size = offsetof(struct umad_sa_packet, data);
	static const uint8_t no_key[8];
	struct umad_sa_packet sa;
	bool rmpp = mad_is_rmpp(mad, length);

	if (length < header_size)
		return "an SA MAD lacks its header";
	memcpy(&sa, mad, header_size);

	size_t record_size = 8 * (size_t)be16toh(sa.attr_offset);

	if (rmpp && !retries)
		return "RMPP without retries cannot survive a lost segment";
	if (rmpp && length > header_size && (!record_size || (length - header_size) % record_size))
		return "AttributeOffset does not fit the records";
	if (!rmpp && sa.mad_hdr.method == UMAD_SA_METHOD_GET_TABLE_RESP && !sa.mad_hdr.status)
		return "a table needs the RMPP Active flag";
	if (mad_header_is_response(&sa.mad_hdr) && memcmp(sa.sm_key, no_key, sizeof(no_key)) != 0)
		return "an SA answer shows an SM_Key";
	return NULL;
}

static const char *fault_in(const struct fake_transport *self, const struct mad_address *to,
			    const uint8_t *mad, size_t length, uint32_t timeout_ms,
			    uint32_t retries)
{
	struct umad_hdr header = mad_header(mad);
	bool rmpp = mad_is_rmpp(mad, length);
	struct umad_smp smp;

	if (length != MAD_SIZE && !rmpp)
		return "only RMPP may be other than 256 bytes long";
	if (!timeout_ms && !mad_header_is_response(&header))
		return "with timeout 0, no answer would be matched";
	if (timeout_ms && mad_header_is_response(&header))
		return rmpp ? "with a timeout, a lost RMPP segment is never sent again"
			    : "a response must have timeout 0";
	if (mad_header_is_smp(&header) != !to->qp)
		return "the QP does not fit the class";
	if (to->qp == 1 && to->qkey != UMAD_QKEY)
		return "the Q_Key is wrong";
	if (header.mgmt_class == UMAD_CLASS_SUBN_ADM)
		return sa_fault(mad, length, retries);
	if (header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		return directed_fault(self, to, memcpy(&smp, mad, sizeof(smp)));
	if (header.mgmt_class != UMAD_CLASS_PERF_MGMT &&
	    header.mgmt_class != UMAD_CLASS_CONG_MGMT && !mad_header_is_smp(&header))
		return "no agent is registered for the class";
	return NULL;
}

static void count(struct fake_counts *counts, const struct umad_hdr *header, uint32_t in_flight)
{
	uint16_t attribute = be16toh(header->attr_id);
	bool get = mad_header_is_smp(header) && header->method == UMAD_METHOD_GET;
	bool set = mad_header_is_smp(header) && header->method == UMAD_METHOD_SET;

	attribute = attribute < FAKE_ATTRIBUTES ? attribute : 0;
	counts->gets[attribute] += get;
	counts->sets[attribute] += set;
	counts->all_gets += get;
	counts->all_sets += set;
	counts->pma += header->mgmt_class == UMAD_CLASS_PERF_MGMT;
	counts->congestion += header->mgmt_class == UMAD_CLASS_CONG_MGMT;
	counts->represses += header->method == UMAD_METHOD_TRAP_REPRESS;
	counts->most_in_flight = LR_MAX(counts->most_in_flight, in_flight);
}

static void set_issm(struct fake_transport *self, bool held)
{
	if (self->holds_issm == held)
		return;
	self->holds_issm = held;
	self->port->capabilities ^= FAKE_IS_SM;
	fake_raise_trap(self->port, UMAD_SM_LOCAL_CHANGES_TRAP);
}

static void die(struct fake_transport *self)
{
	struct pending *pending, *next;

	if (self->killed)
		return;
	self->killed = true;
	set_issm(self, false);
	DL_FOREACH_SAFE (self->pending, pending, next)
		pending_free(pending);
	loop_timer_stop(self->port_event);
	LL_DELETE(self->port->transports, self);
}

static int send_mad(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		    size_t length, uint32_t timeout_ms, uint32_t retries)
{
	struct fake_transport *self = (struct fake_transport *)transport;
	struct fake_fabric *fabric = self->port->node->fabric;
	const char *fault = fault_in(self, to, mad, length, timeout_ms, retries);
	struct umad_hdr header = mad_header(mad);
	bool response = mad_header_is_response(&header);

	if (fault) {
		fake_violation(self->port, "%s", fault);
		return -EINVAL;
	}
	if (self->killed || self->frozen)
		return 0;
	if (fake_chance(fabric, fabric->faults.send_failure_percent))
		return -ENOMEM;
	if (!response)
		header.tid = htobe64((uint64_t)self->agent << 32 | mad_header_tid(&header));
	if (find_pending(self, &header, response))
		return -EINVAL;

	struct fake_packet *packet = fake_packet_new(self->port, to, mad, length);
	uint64_t transfer_us = length / MAD_SIZE * RMPP_SEGMENT_US;

	memcpy(packet->mad, &header, sizeof(header));
	packet->timeout_ms = timeout_ms;
	if (timeout_ms || mad_is_rmpp(mad, length))
		add_pending(self, packet,
			    response ? transfer_us : (retries + 1) * (timeout_ms * US_PER_MS));

	uint32_t in_flight = count_in_flight(self);

	count(&self->counts, &header, in_flight);
	count(&fabric->counts, &header, in_flight);
	fake_packet_send(packet, length > MAD_SIZE ? transfer_us : 0);
	if (self->mads_to_live && !--self->mads_to_live)
		die(self);
	return 0;
}

static bool is_served(const struct umad_hdr *header)
{
	if (header->method == UMAD_METHOD_TRAP)
		return header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;
	if (header->mgmt_class != UMAD_CLASS_SUBN_ADM)
		return mad_header_is_smp(header) && header->class_version == 1;
	return header->class_version == UMAD_SA_CLASS_VERSION &&
	       (header->method == UMAD_METHOD_GET || header->method == UMAD_METHOD_SET ||
		(header->method >= UMAD_SA_METHOD_GET_TABLE &&
		 header->method <= UMAD_SA_METHOD_DELETE));
}

void fake_kernel_receive(struct fake_port *end, const struct mad_address *from,
			 const struct fake_packet *packet)
{
	struct umad_hdr header = mad_header(packet->mad);
	bool response = mad_header_is_response(&header);
	struct fake_transport *self;

	LL_FOREACH (end->transports, self) {
		struct pending *pending = response ? find_pending(self, &header, false) : NULL;

		if (pending)
			pending_free(pending);
		if (pending || (!response && self->manager && is_served(&header))) {
			hand_up(self, from, packet->mad, packet->length, false);
			return;
		}
	}
}

void fake_kernel_note_loss(const struct fake_packet *packet, bool at_dead_end)
{
	struct umad_hdr header = mad_header(packet->mad);
	struct fake_transport *self;

	LL_FOREACH (packet->source->transports, self) {
		struct pending *pending = find_pending(self, &header, false);

		if (!pending)
			continue;
		pending->at_dead_end = at_dead_end;
		if (self->port->node->fabric->faults.instant_bounce)
			loop_timer_start(pending->timer, 0);
	}
}

static void on_port_event(void *context)
{
	const struct fake_transport *self = context;

	if (!self->frozen && self->transport.listener.port_changed)
		self->transport.listener.port_changed(self->transport.listener.context);
}

void fake_kernel_port_changed(struct fake_port *port)
{
	struct fake_transport *self;

	LL_FOREACH (port->transports, self)
		loop_timer_start(self->port_event, 0);
}

void fake_kernel_kill_all(struct fake_port *port)
{
	struct fake_transport *self, *next;

	LL_FOREACH_SAFE (port->transports, self, next)
		die(self);
}

static int claim_sm(struct transport *transport, struct lr_error *error)
{
	struct fake_transport *self = (struct fake_transport *)transport;

	if (!self->holds_issm && (self->port->capabilities & FAKE_IS_SM) && !self->killed)
		return lr_fail(error, -EBUSY, "another subnet manager is running on port %s",
			       transport->name);
	set_issm(self, !self->killed);
	return 0;
}

static void close_transport(struct transport *transport)
{
	struct fake_transport *self = (struct fake_transport *)transport;

	die(self);
	loop_timer_free(self->port_event);
	free(self);
}

struct transport *fake_transport_open(struct fake_port *port, bool manager)
{
	static const struct transport_ops ops = { send_mad, claim_sm, close_transport };
	struct fake_fabric *fabric = port->node->fabric;
	struct fake_transport *self = lr_alloc(1, sizeof(*self));

	self->transport.ops = &ops;
	self->transport.port_guid = port->guid;
	self->transport.port_number = port->number;
	snprintf(self->transport.name, sizeof(self->transport.name), "fake0:%u", port->number);
	self->port = port;
	self->manager = manager;
	self->agent = ++fabric->last_agent;
	self->port_event = loop_timer_new(fabric->clock, on_port_event, self);
	LL_APPEND(port->transports, self);
	return &self->transport;
}

void fake_transport_kill(struct transport *transport, uint32_t after_mads)
{
	struct fake_transport *self = (struct fake_transport *)transport;

	self->mads_to_live = after_mads;
	if (!after_mads)
		die(self);
}

bool fake_transport_killed(const struct transport *transport)
{
	return ((const struct fake_transport *)transport)->killed;
}

void fake_transport_freeze(struct transport *transport, bool frozen)
{
	((struct fake_transport *)transport)->frozen = frozen;
}

const struct fake_counts *fake_transport_counts(const struct transport *transport)
{
	return &((const struct fake_transport *)transport)->counts;
}
