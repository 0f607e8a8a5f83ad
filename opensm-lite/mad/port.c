/*
 * Requests leave in the order they came. One whose target is at its cap is parked with that
 * target, so that it holds up nobody else, and inherits the place of the next one to finish there.
 * A request keeps its place at the target through its retries, but not its place in the window.
 *
 * The kernel's own retries would hear a late answer, but cannot be stopped or given another route.
 * So each try is sent on its own, the kernel is told to wait for as long as all tries take, and an
 * answer to any of them counts.
 */
#include "mad/port_parts.h"

#include "mad/header.h"
#include "mad/vendor.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

enum {
	TRY_BITS = 8,  /* of a TID; the others number the request */
	STALL_MS = 50, /* a timer that is this late means that the process was not running */
	SEND_FAILURE_PAUSE_MS = 10,
	BUSY_RETRIES = 8, /* 2 ms apart at first, doubling */
	WIDEST_ROUTED_WINDOW = 32,
	SPARE_LIMIT = 1024,
};

struct routed_mad {
	struct mad_address to;
	uint8_t mad[MAD_SIZE];
};

struct request {
	struct request *prev, *next;
	void (*done)(void *context, const struct mad_reply *reply); /* NULL once cancelled */
	void *context;
	struct routed_mad *routed; /* NULL for a directed SMP */
	uint64_t deadline_us;
	uint32_t tid;
	uint32_t losses;
	uint8_t refusals; /* BUSY answers */
	bool admitted;	  /* it counts against its target */
	bool overdue;	  /* its last try has timed out, and the next has not left */
	bool reprieved;	  /* this try's deadline has been put off */
	bool held;	  /* it rests because of an unanswered Set, and not of BUSY */
	struct smp_request smp;
};

/* Exists while it has admitted requests, so there are about as many as the window is wide. */
struct target {
	uint64_t guid;
	uint32_t admitted;
	struct request *parked;
};

static void enqueue(struct request **queue, struct request *request)
{
	DL_APPEND(*queue, request);
}

static struct request *dequeue(struct request **queue, struct request *request)
{
	DL_DELETE(*queue, request);
	return request;
}

static struct request *request_new(struct mad_port *port,
				   void (*done)(void *context, const struct mad_reply *reply),
				   void *context)
{
	struct request *request = port->spares;

	if (request) {
		port->spares = request->next;
		port->spare_count--;
	} else {
		request = lr_resize(NULL, 1, sizeof(*request));
	}
	*request = (struct request){ .done = done, .context = context };
	return request;
}

static void request_free(struct mad_port *port, struct request *request)
{
	free(request->routed);
	request->routed = NULL;
	if (port->spare_count == SPARE_LIMIT) {
		free(request);
		return;
	}
	LL_PREPEND(port->spares, request);
	port->spare_count++;
}

static struct target *find_target(struct mad_port *port, uint64_t guid)
{
	for (uint32_t i = 0; i < port->target_count; i++)
		if (port->targets[i].guid == guid)
			return &port->targets[i];
	port->targets = lr_grow(port->targets, port->target_count, &port->target_capacity,
				sizeof(*port->targets));
	port->targets[port->target_count] = (struct target){ .guid = guid };
	return &port->targets[port->target_count++];
}

static void park(struct target *target, struct request *request)
{
	struct request *behind = request->smp.urgent ? target->parked : NULL;

	while (behind && behind->smp.urgent)
		behind = behind->next;
	DL_PREPEND_ELEM(target->parked, behind, request);
}

/* Returns false if the request was parked. */
static bool admit(struct mad_port *port, struct request *request)
{
	if (request->admitted || !request->smp.target)
		return true;

	struct target *target = find_target(port, request->smp.target);

	if (target->parked || target->admitted >= port->limits.per_target) {
		park(target, request);
		return false;
	}
	target->admitted++;
	request->admitted = true;
	return true;
}

static void resume(struct mad_port *port, struct request *request)
{
	enum queue queue = request->smp.urgent ? URGENT : ADMITTED;

	if (request->routed)
		DL_PREPEND(port->queues[ROUTED], request);
	else
		enqueue(&port->queues[queue], request);
}

static void leave_target(struct mad_port *port, const struct request *request)
{
	if (!request->admitted)
		return;

	struct target *target = find_target(port, request->smp.target);

	target->admitted--;
	while (target->parked && target->admitted < port->limits.per_target) {
		struct request *successor = dequeue(&target->parked, target->parked);

		successor->admitted = true;
		target->admitted++;
		resume(port, successor);
	}
	if (!target->admitted)
		*target = port->targets[--port->target_count];
}

static void set_alarm(struct mad_port *port, uint64_t now_us, uint64_t at_us)
{
	if (at_us >= port->alarm_us)
		return;
	port->alarm_us = at_us;
	loop_timer_start(port->timer, at_us > now_us ? at_us - now_us : 0);
}

static void set_deadline(struct mad_port *port, struct request *request, uint32_t delay_ms)
{
	uint64_t now_us = loop_now_us(port->loop);

	request->deadline_us = now_us + delay_ms * US_PER_MS;
	set_alarm(port, now_us, request->deadline_us);
}

static int send_directed(struct mad_port *port, const struct request *request, uint32_t timeout_ms)
{
	static const struct mad_address anyone = { .lid = MAD_PERMISSIVE_LID };
	const struct smp_request *asked = &request->smp;
	struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = asked->set ? UMAD_METHOD_SET : UMAD_METHOD_GET,
		.hop_cnt = asked->route.hops,
		.tid = htobe64(request->tid),
		.attr_id = htobe16(asked->attribute),
		.attr_mod = htobe32(asked->modifier),
		.mkey = htobe64(asked->m_key),
		.dr_slid = htobe16(MAD_PERMISSIVE_LID),
		.dr_dlid = htobe16(MAD_PERMISSIVE_LID),
	};

	memcpy(smp.data, asked->data, SMP_DATA_SIZE);
	memcpy(smp.initial_path + 1, asked->route.port, asked->route.hops);
	port->counters.gets += !asked->set;
	port->counters.sets += asked->set;
	port->counters.lft_sets += asked->set && asked->attribute == UMAD_SM_ATTR_LINEAR_FT;
	return port->transport->ops->send(port->transport, &anyone, (const uint8_t *)&smp, MAD_SIZE,
					  timeout_ms, 0);
}

static int send_routed(struct mad_port *port, const struct request *request, uint32_t timeout_ms)
{
	struct routed_mad *routed = request->routed;
	uint64_t tid = htobe64(request->tid);

	memcpy(routed->mad + offsetof(struct umad_hdr, tid), &tid, sizeof(tid));
	return port->transport->ops->send(port->transport, &routed->to, routed->mad, MAD_SIZE,
					  timeout_ms, 0);
}

static uint32_t tid_of_try(uint32_t tid, uint8_t try)
{
	return tid >> TRY_BITS << TRY_BITS | try;
}

/* The kernel refuses a TID that is in flight, so each try has its own. */
static uint32_t next_tid(struct mad_port *port, uint32_t before)
{
	if (before)
		return tid_of_try(before, (uint8_t)(before + 1));
	if (!(++port->last_number << TRY_BITS))
		port->last_number++;
	return port->last_number << TRY_BITS;
}

static void take_off(struct mad_port *port, struct request *request)
{
	request->held = false;
	enqueue(&port->queues[IN_FLIGHT], request);
	port->in_flight++;
	port->routed_in_flight += request->routed != NULL;
}

static uint32_t timeout_ms_of(const struct mad_port *port, const struct request *request)
{
	return LR_MAX(request->smp.brief ? (port->limits.timeout_ms + 3) / 4
					 : port->limits.timeout_ms,
		      request->smp.timeout_ms);
}

static void transmit(struct mad_port *port, struct request *request)
{
	uint32_t timeout_ms = timeout_ms_of(port, request);
	uint32_t heard_ms = timeout_ms * (port->limits.retries + 1);

	request->tid = next_tid(port, request->tid);
	request->reprieved = request->overdue = false;
	take_off(port, request);

	int failed = request->routed ? send_routed(port, request, heard_ms)
				     : send_directed(port, request, heard_ms);

	set_deadline(port, request, failed ? SEND_FAILURE_PAUSE_MS : timeout_ms);
}

/* Returns false if it has to rest until an older Set of its block can no longer land. */
static bool may_leave(struct mad_port *port, struct request *request)
{
	if (!port->unanswered.count)
		return true;

	uint64_t now_us = loop_now_us(port->loop);
	uint64_t until_us = unanswered_wait_until(&port->unanswered, &request->smp, now_us);

	if (until_us == now_us)
		return true;
	enqueue(&port->queues[RESTING], request);
	request->held = true;
	request->deadline_us = until_us;
	set_alarm(port, now_us, until_us);
	return false;
}

static void release_held(struct mad_port *port)
{
	struct request *request;

	DL_FOREACH (port->queues[RESTING], request)
		if (request->held)
			set_deadline(port, request, 0);
}

static struct request **next_queue(struct mad_port *port)
{
	struct request **queues = port->queues;
	uint32_t window = port->limits.window;

	if (port->in_flight - port->routed_in_flight < window)
		for (int queue = URGENT; queue <= FRESH; queue++)
			if (queues[queue])
				return &queues[queue];
	return queues[ROUTED] && port->routed_in_flight < LR_MIN(window, WIDEST_ROUTED_WINDOW)
		       ? &queues[ROUTED]
		       : NULL;
}

static void fill_window(struct mad_port *port)
{
	for (struct request **queue; (queue = next_queue(port));) {
		struct request *request = dequeue(queue, *queue);

		if (admit(port, request) && may_leave(port, request))
			transmit(port, request);
	}
	if (!port->in_flight && !port->queues[RESTING] && port->alarm_us != UINT64_MAX) {
		loop_timer_stop(port->timer);
		port->alarm_us = UINT64_MAX;
	}
}

static void land(struct mad_port *port, struct request *request)
{
	dequeue(&port->queues[IN_FLIGHT], request);
	port->in_flight--;
	port->routed_in_flight -= request->routed != NULL;
}

static void finish(struct mad_port *port, struct request *request, struct mad_reply reply)
{
	leave_target(port, request);
	reply.tid = request->tid;
	reply.smp = request->routed ? NULL : &request->smp;
	if (request->done)
		request->done(request->context, &reply);
	request_free(port, request);
}

static void give_up(struct mad_port *port, struct request *request)
{
	/* Silence is how many devices say that they lack a vendor's attribute. */
	port->counters.timeouts += request->routed || !vendor_bit(request->smp.attribute);
	finish(port, request, (struct mad_reply){ .error = -ETIMEDOUT });
}

static void handle_loss(struct mad_port *port, struct request *request)
{
	land(port, request);
	if (request->losses++ >= port->limits.retries || request->smp.once || !request->done) {
		give_up(port, request);
		return;
	}
	port->counters.retries++;
	request->overdue = true;
	resume(port, request);
}

static void handle_busy(struct mad_port *port, struct request *request)
{
	port->counters.busy++;
	if (request->refusals == BUSY_RETRIES || !request->done) {
		give_up(port, request);
		return;
	}
	enqueue(&port->queues[RESTING], request);
	set_deadline(port, request, 2U << request->refusals++);
}

/* Each try after the one that has been answered may take as long as that one. */
static void note_later_tries(struct mad_port *port, const struct request *request, uint8_t count)
{
	uint64_t until_us = LR_MAX(loop_now_us(port->loop), request->deadline_us) +
			    count * US_PER_MS * timeout_ms_of(port, request);

	for (uint8_t back = 0; back < count; back++)
		unanswered_add(&port->unanswered, &request->smp,
			       tid_of_try(request->tid, (uint8_t)(request->tid - back)), until_us);
}

static void handle_reply(struct mad_port *port, struct request *request, const uint8_t *mad)
{
	struct umad_hdr header = mad_header(mad);
	uint16_t status = be16toh(header.status);
	uint8_t later_tries = request->tid - mad_header_tid(&header);

	if (!request->routed)
		status &= ~UMAD_SMP_DIRECTION;
	land(port, request);
	if (later_tries)
		note_later_tries(port, request, later_tries);
	if (status & UMAD_STATUS_BUSY) {
		handle_busy(port, request);
		return;
	}
	finish(port, request,
	       (struct mad_reply){ .error = status ? -EREMOTEIO : 0,
				   .status = status,
				   .later_tries = (uint8_t)(later_tries + request->overdue),
				   .mad = mad,
				   .data = mad + SMP_DATA_OFFSET });
}

static struct request *first_due(struct request *queue, uint64_t now_us)
{
	while (queue && queue->deadline_us > now_us)
		queue = queue->next;
	return queue;
}

static void on_alarm(void *context)
{
	struct mad_port *port = context;
	uint64_t now_us = loop_now_us(port->loop);
	struct request *request;

	port->alarm_us = UINT64_MAX;
	while ((request = first_due(port->queues[RESTING], now_us)))
		resume(port, dequeue(&port->queues[RESTING], request));
	/* After a stall, answers may be waiting unread. */
	DL_FOREACH (port->queues[IN_FLIGHT], request) {
		if (request->reprieved || now_us < request->deadline_us + STALL_MS * US_PER_MS)
			continue;
		request->reprieved = true;
		request->deadline_us = now_us + STALL_MS * US_PER_MS;
	}
	/* From the start each time: a callback may cancel and send. */
	while ((request = first_due(port->queues[IN_FLIGHT], now_us)))
		handle_loss(port, request);
	for (int queue = RESTING; queue <= IN_FLIGHT; queue++)
		DL_FOREACH (port->queues[queue], request)
			set_alarm(port, now_us, request->deadline_us);
	fill_window(port);
}

/* Answers come mostly in order, so the search ends early. */
static struct request *find_in(struct request *queue, const struct umad_hdr *header)
{
	struct request *request;

	DL_FOREACH (queue, request)
		if (request->tid && !((request->tid ^ mad_header_tid(header)) >> TRY_BITS))
			break;
	if (!request)
		return NULL;

	uint8_t class = request->routed ? mad_header(request->routed->mad).mgmt_class
					: UMAD_CLASS_SUBN_DIRECTED_ROUTE;

	return header->mgmt_class == class ? request : NULL;
}

static bool answers(const struct umad_hdr *header, const struct request *request)
{
	/* A flag of the request in several attributes, which a node need not echo. */
	const uint32_t flag = UINT32_C(1) << 31;

	if (header->base_version != UMAD_BASE_VERSION)
		return false;
	/* A redirection is a ClassPortInfo, whatever was asked. */
	if (request->routed)
		return header->attr_id == mad_header(request->routed->mad).attr_id ||
		       (be16toh(header->attr_id) == UMAD_ATTR_CLASS_PORT_INFO &&
			be16toh(header->status) & UMAD_STATUS_REDIRECT);
	return header->method == UMAD_METHOD_GET_RESP &&
	       be16toh(header->attr_id) == request->smp.attribute &&
	       (be32toh(header->attr_mod) | flag) == (request->smp.modifier | flag);
}

static struct request *take_off_early(struct mad_port *port, struct request **queue,
				      const struct umad_hdr *header)
{
	struct request *request = find_in(*queue, header);

	if (!request || !answers(header, request))
		return NULL;
	take_off(port, dequeue(queue, request));
	return request;
}

/* A late answer may come while the next try still waits for its turn. */
static struct request *find_answered(struct mad_port *port, const struct umad_hdr *header)
{
	struct request *request = find_in(port->queues[IN_FLIGHT], header);

	for (int queue = 0; !request && queue < IN_FLIGHT; queue++)
		request = take_off_early(port, &port->queues[queue], header);
	for (uint32_t i = 0; !request && i < port->target_count; i++)
		request = take_off_early(port, &port->targets[i].parked, header);
	return request;
}

static void on_received(void *context, const struct mad_address *from, const uint8_t *mad,
			size_t length, bool timed_out)
{
	struct mad_port *port = context;

	if (length < (timed_out ? MAD_HEADER_SIZE : MAD_SIZE)) {
		port->counters.malformed++;
		return;
	}

	struct umad_hdr header = mad_header(mad);

	if (!timed_out && !mad_header_is_response(&header)) {
		mad_port_take_request(port, from, mad, length);
		return;
	}

	if (!timed_out && header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
	    unanswered_remove(&port->unanswered, mad_header_tid(&header)))
		release_held(port);

	struct request *request = timed_out ? find_in(port->queues[IN_FLIGHT], &header)
					    : find_answered(port, &header);

	if (!request || (timed_out && request->tid != mad_header_tid(&header)))
		return;
	if (timed_out)
		handle_loss(port, request);
	else if (answers(&header, request))
		handle_reply(port, request, mad);
	else
		port->counters.malformed++;
	fill_window(port);
}

static void on_port_changed(void *context)
{
	struct mad_port *port = context;

	if (port->port_changed)
		port->port_changed(port->context);
}

struct mad_port *mad_port_new(struct loop *loop, struct transport *transport,
			      const struct mad_limits *limits, void (*port_changed)(void *context),
			      void *context)
{
	struct mad_port *port = lr_alloc(1, sizeof(*port));

	port->loop = loop;
	port->transport = transport;
	port->port_changed = port_changed;
	port->context = context;
	port->timer = loop_timer_new(loop, on_alarm, port);
	port->alarm_us = UINT64_MAX;
	/* Answers to the process before us may still be on their way. */
	port->last_number = (uint32_t)loop_now_us(loop);
	mad_port_set_limits(port, limits);
	transport->listener = (struct transport_listener){ on_received, on_port_changed, port };
	return port;
}

static void free_queue(struct request *queue)
{
	struct request *request, *next;

	LL_FOREACH_SAFE (queue, request, next) {
		free(request->routed);
		free(request);
	}
}

void mad_port_free(struct mad_port *port)
{
	if (!port)
		return;
	port->transport->listener = (struct transport_listener){ 0 };
	for (int queue = 0; queue < QUEUE_COUNT; queue++)
		free_queue(port->queues[queue]);
	for (uint32_t i = 0; i < port->target_count; i++)
		free_queue(port->targets[i].parked);
	free_queue(port->spares);
	loop_timer_free(port->timer);
	unanswered_clear(&port->unanswered);
	free(port->targets);
	free(port);
}

void mad_port_set_limits(struct mad_port *port, const struct mad_limits *limits)
{
	assert(limits->window && limits->per_target && limits->timeout_ms);
	port->limits = *limits;
	if (port->transport->window_limit)
		port->limits.window = LR_MIN(limits->window, port->transport->window_limit);
	fill_window(port);
}

const struct mad_limits *mad_port_limits(const struct mad_port *port)
{
	return &port->limits;
}

const struct mad_counters *mad_port_counters(const struct mad_port *port)
{
	return &port->counters;
}

void mad_send_smp(struct mad_port *port, const struct smp_request *request,
		  void (*done)(void *context, const struct mad_reply *reply), void *context)
{
	struct request *copy = request_new(port, done, context);

	assert(request->route.hops <= SMP_MAX_HOPS);
	copy->smp = *request;
	copy->tid = request->earlier_tid;
	copy->overdue = request->earlier_tid != 0;
	enqueue(&port->queues[request->urgent ? URGENT : FRESH], copy);
	fill_window(port);
}

void mad_send_request(struct mad_port *port, const struct mad_address *to,
		      const uint8_t mad[MAD_SIZE],
		      void (*done)(void *context, const struct mad_reply *reply), void *context)
{
	struct request *request = request_new(port, done, context);

	request->routed = lr_alloc(1, sizeof(*request->routed));
	request->routed->to = *to;
	memcpy(request->routed->mad, mad, MAD_SIZE);
	enqueue(&port->queues[ROUTED], request);
	fill_window(port);
}

static void withdraw(struct request **queue, const void *context, struct request **withdrawn)
{
	struct request *request, *next;

	DL_FOREACH_SAFE (*queue, request, next)
		if (request->context == context)
			enqueue(withdrawn, dequeue(queue, request));
}

static void drop_waiting(struct mad_port *port, void *context)
{
	struct request *withdrawn = NULL;
	struct request *request, *next;

	for (int queue = 0; queue < IN_FLIGHT; queue++)
		withdraw(&port->queues[queue], context, &withdrawn);
	for (uint32_t i = 0; i < port->target_count; i++)
		withdraw(&port->targets[i].parked, context, &withdrawn);
	LL_FOREACH_SAFE (withdrawn, request, next) {
		leave_target(port, request);
		request_free(port, request);
	}
}

void mad_cancel(struct mad_port *port, void *context)
{
	struct request *request;

	/* What is on the wire keeps its place in the window until it is answered. */
	DL_FOREACH (port->queues[IN_FLIGHT], request)
		if (request->context == context)
			request->done = NULL;
	drop_waiting(port, context);
	fill_window(port);
}

void mad_abandon(struct mad_port *port, void *context)
{
	uint64_t now_us = loop_now_us(port->loop);
	struct request *request, *next;

	DL_FOREACH_SAFE (port->queues[IN_FLIGHT], request, next) {
		if (request->context != context)
			continue;
		land(port, request);
		unanswered_add(&port->unanswered, &request->smp, request->tid,
			       request->deadline_us);
		enqueue(&port->queues[RESTING], request);
	}
	drop_waiting(port, context);
	/* Not refilled at once: what waits may be about to be abandoned too. */
	set_alarm(port, now_us, now_us);
}
