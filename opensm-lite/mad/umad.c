/*
 * ibsim's descriptor cannot be watched by libevent, so a thread reads it and fills an inbox.
 * The loop's thread sends for itself: the kernel never blocks a write to a umad device.
 */
#include "mad/umad.h"

#include "base/thread.h"
#include "mad/header.h"
#include "mad/inbox.h"
#include "mad/link_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/umad_sa.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum {
	IDLE_WAIT_MS = 2000, /* only matters if the wake-up at closing is lost */
	DRAIN_WAIT_MS = 100,
	DRAIN_LIMIT = 4096, /* MADs, so that a flood cannot keep us from closing */
	READ_BATCH = 32,
	IBSIM_WINDOW = 128, /* ibsim deadlocks with some hundreds of MADs in flight */
};

#define METHOD(name) (UINT64_C(1) << (name))
#define GET_AND_SET (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET))

/* Every class that can arrive needs an agent: ibsim's shim crashes on any other. */
static const struct agent {
	uint8_t class, version, rmpp_version;
	uint64_t served;
} agents[] = {
	{ UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, GET_AND_SET },
	{ UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, GET_AND_SET | METHOD(UMAD_METHOD_TRAP) },
	{ UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION,
	  GET_AND_SET | METHOD(UMAD_SA_METHOD_GET_TABLE) | METHOD(UMAD_SA_METHOD_GET_TRACE_TABLE) |
		  METHOD(UMAD_SA_METHOD_GET_MULTI) | METHOD(UMAD_SA_METHOD_DELETE) },
	{ UMAD_CLASS_PERF_MGMT, 1, 0, 0 },
	{ UMAD_CLASS_CONG_MGMT, 2, 0, 0 },
};

struct buffer {
	struct ib_user_mad *umad;
	size_t room; /* for the MAD */
};

/* An open umad device. Unless the adapter is split, both of a transport's are the same. */
struct interface {
	struct local_port port;
	int fd;
};

struct umad_transport {
	struct transport transport;
	struct umad_choice choice;
	struct interface smi, gsi;
	int issm_fd;
	uint32_t agent_ids[LR_COUNT(agents)];
	struct link_watch *watch;

	pthread_t reader;
	struct inbox *inbox;
	struct doorbell *doorbell;
	atomic_int unanswered;
	atomic_bool closing, lost;
};

static const struct interface *interface_for(const struct umad_transport *self, uint8_t class)
{
	return mad_header_is_smp(&(struct umad_hdr){ .mgmt_class = class }) ? &self->smi
									    : &self->gsi;
}

static int send_mad(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		    size_t length, uint32_t timeout_ms, uint32_t retries)
{
	struct umad_transport *self = (struct umad_transport *)transport;
	struct umad_hdr header = mad_header(mad);
	size_t agent = 0;

	while (agent < LR_COUNT(agents) && agents[agent].class != header.mgmt_class)
		agent++;
	if (agent == LR_COUNT(agents) || length > INT_MAX)
		return -EINVAL;

	union {
		struct ib_user_mad umad;
		uint8_t bytes[sizeof(struct ib_user_mad) + MAD_SIZE];
	} small;
	struct ib_user_mad *large =
		length > MAD_SIZE ? lr_resize(NULL, 1, sizeof(*large) + length) : NULL;
	struct ib_user_mad *umad = large ? large : &small.umad;

	*umad = (struct ib_user_mad){ .addr = {
					      .qpn = htobe32(to->qp),
					      /* The kernel does not report a sender's Q_Key;
						 management uses the well-known one. */
					      .qkey = htobe32(to->qp && !to->qkey ? UMAD_QKEY
										  : to->qkey),
					      .lid = htobe16(to->lid),
					      .sl = to->sl,
					      .path_bits = to->path_bits,
					      .grh_present = to->has_grh,
					      .gid_index = to->gid_index,
					      .hop_limit = to->hop_limit,
					      .traffic_class = to->traffic_class,
					      .flow_label = htobe32(to->flow_label),
					      .pkey_index = to->pkey_index,
				      } };
	memcpy(umad->addr.gid, to->gid, sizeof(to->gid));
	memcpy(umad_get_mad(umad), mad, length);

	int result =
		umad_send(interface_for(self, header.mgmt_class)->fd, (int)self->agent_ids[agent],
			  umad, (int)length, (int)timeout_ms, (int)retries);

	if (result)
		result = errno ? -errno : result;
	else if (!mad_header_is_response(&header))
		atomic_fetch_add(&self->unanswered, 1);
	free(large);
	return result;
}

static struct mad_address sender_of(const struct ib_user_mad *umad)
{
	struct mad_address from = {
		.qp = be32toh(umad->addr.qpn),
		.qkey = umad->addr.qpn ? UMAD_QKEY : 0,
		.lid = be16toh(umad->addr.lid),
		.pkey_index = umad->addr.pkey_index,
		.sl = umad->addr.sl,
		.path_bits = umad->addr.path_bits,
		.has_grh = umad->addr.grh_present,
	};

	if (from.has_grh) {
		from.gid_index = umad->addr.gid_index;
		from.hop_limit = umad->addr.hop_limit;
		from.traffic_class = umad->addr.traffic_class;
		from.flow_label = be32toh(umad->addr.flow_label);
		memcpy(from.gid, umad->addr.gid, sizeof(from.gid));
	}
	return from;
}

static void make_room(struct buffer *buffer, size_t room)
{
	free(buffer->umad);
	buffer->umad = lr_alloc(1, sizeof(*buffer->umad) + room);
	buffer->room = room;
}

/* Moves one MAD to the inbox, waiting up to `wait_ms` for it. */
static int receive_from(struct umad_transport *self, int fd, struct buffer *buffer, int wait_ms)
{
	int length = (int)buffer->room;
	int result = umad_recv(fd, buffer->umad, &length, wait_ms);

	/* A long RMPP message stays first in the kernel's queue until it fits. */
	if (result == -ENOSPC && (size_t)length > buffer->room) {
		make_room(buffer, (size_t)length);
		result = umad_recv(fd, buffer->umad, &length, 0);
	}
	if (result < 0)
		return result;

	const uint8_t *mad = umad_get_mad(buffer->umad);
	struct umad_hdr header = mad_header(mad);
	struct mad_address from = sender_of(buffer->umad);
	bool timed_out = umad_status(buffer->umad) != 0;

	if (mad_header_is_response(&header) != timed_out)
		atomic_fetch_sub(&self->unanswered, 1);
	inbox_put(self->inbox, &from, mad, (size_t)length, timed_out);
	if (buffer->room > MAD_SIZE)
		make_room(buffer, MAD_SIZE);
	return 0;
}

/* The same for each device that has one, so that neither keeps the other waiting. */
static int receive(struct umad_transport *self, struct buffer *buffer, int wait_ms)
{
	if (self->gsi.fd == self->smi.fd)
		return receive_from(self, self->smi.fd, buffer, wait_ms);

	struct pollfd devices[] = { { self->smi.fd, POLLIN, 0 }, { self->gsi.fd, POLLIN, 0 } };
	int ready = poll(devices, LR_COUNT(devices), wait_ms), result = 0;

	if (ready <= 0)
		return ready ? -errno : -ETIMEDOUT;
	for (size_t i = 0; i < LR_COUNT(devices) && !result; i++)
		if (devices[i].revents)
			result = receive_from(self, devices[i].fd, buffer, 0);
	return result;
}

/* ibsim's shim crashes or hangs if an answer arrives after the port is closed. */
static void drain(struct umad_transport *self, struct buffer *buffer)
{
	for (int i = 0; i < DRAIN_LIMIT; i++)
		if (receive(self, buffer, atomic_load(&self->unanswered) > 0 ? DRAIN_WAIT_MS : 0))
			break;
}

static void *read_port(void *context)
{
	struct umad_transport *self = context;
	struct buffer buffer = { 0 };

	/* Not preempting the sender at each answer lets MADs come in batches, with fewer wake-ups.
	 */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
	make_room(&buffer, MAD_SIZE);
	while (!atomic_load(&self->closing) && !atomic_load(&self->lost)) {
		int result = receive(self, &buffer, IDLE_WAIT_MS);

		if (result == -ETIMEDOUT)
			continue;
		for (int i = 1; !result && i < READ_BATCH; i++)
			result = receive(self, &buffer, 0);
		if (result == -ENODEV || (result == -EIO && errno != EINTR))
			atomic_store(&self->lost, true);
		doorbell_ring(self->doorbell);
	}
	drain(self, &buffer);
	free(buffer.umad);
	return NULL;
}

static void on_mail(void *context)
{
	struct umad_transport *self = context;
	void (*lost)(void *context) = self->choice.lost;

	/* Ringing again lets timers and sockets have their turn first. */
	if (inbox_deliver(self->inbox, &self->transport.listener))
		doorbell_ring(self->doorbell);
	if (lost && atomic_load(&self->lost)) {
		self->choice.lost = NULL;
		lost(self->choice.context);
	}
}

static int fail_taken(const struct umad_transport *self, struct lr_error *error)
{
	return lr_fail(error, -EBUSY,
		       "another subnet manager is running on port %s: stop it (systemctl stop "
		       "opensm), or choose another port",
		       self->transport.name);
}

static int fail_open(const struct umad_transport *self, const char *kind, int cause,
		     struct lr_error *error)
{
	const char *name = self->transport.name;

	if (cause == EACCES || cause == EPERM)
		return lr_fail(
			error, -EACCES,
			"no permission to open the %s device of port %s: run as root, or get "
			"read and write access to /dev/infiniband/%s*",
			kind, name, kind);
	if (cause == ENOENT || cause == ENXIO || cause == ENODEV)
		return lr_fail(
			error, -ENODEV,
			"port %s has no %s device in /dev/infiniband: load ib_umad (modprobe "
			"ib_umad); in a container, pass the device in",
			name, kind);
	return lr_fail(error, -cause, "cannot open the %s device of port %s: %s", kind, name,
		       strerror(cause));
}

static int claim_sm(struct transport *transport, struct lr_error *error)
{
	struct umad_transport *self = (struct umad_transport *)transport;
	char path[256];

	if (!self->choice.manager)
		return lr_fail(error, -EINVAL, "port %s is open only for queries", transport->name);
	if (self->issm_fd >= 0)
		close(self->issm_fd);
	self->issm_fd = -1;
	if (umad_get_issm_path(self->smi.port.device, self->smi.port.number, path, sizeof(path)) <
	    0)
		return fail_open(self, "issm", ENOENT, error);
	/* Constant flags: with others, _FORTIFY_SOURCE calls a function that ibsim's shim misses.
	 */
	self->issm_fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (self->issm_fd >= 0)
		return 0;
	return errno == EAGAIN ? fail_taken(self, error) : fail_open(self, "issm", errno, error);
}

/* Asks our own node for its NodeInfo: the answer ends the reader's wait. */
static void wake_reader(struct umad_transport *self)
{
	const struct mad_address anyone = { .lid = MAD_PERMISSIVE_LID };
	const struct umad_smp smp = {
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.class_version = 1,
		.method = UMAD_METHOD_GET,
		.attr_id = htobe16(UMAD_SM_ATTR_NODE_INFO),
		.dr_slid = htobe16(MAD_PERMISSIVE_LID),
		.dr_dlid = htobe16(MAD_PERMISSIVE_LID),
	};

	/* Counted ahead, so that a reader that is already draining waits for this answer too. */
	atomic_fetch_add(&self->unanswered, 1);
	atomic_store(&self->closing, true);
	send_mad(&self->transport, &anyone, (const uint8_t *)&smp, MAD_SIZE, DRAIN_WAIT_MS, 0);
	atomic_fetch_sub(&self->unanswered, 1);
}

static void close_devices(const struct umad_transport *self)
{
	if (self->gsi.fd >= 0 && self->gsi.fd != self->smi.fd)
		umad_close_port(self->gsi.fd);
	if (self->smi.fd >= 0)
		umad_close_port(self->smi.fd);
}

void umad_transport_leave(struct transport *transport)
{
	struct umad_transport *self = (struct umad_transport *)transport;

	if (atomic_load(&self->closing))
		return;
	if (self->issm_fd >= 0)
		close(self->issm_fd);
	wake_reader(self);
	pthread_join(self->reader, NULL);
}

static void close_transport(struct transport *transport)
{
	struct umad_transport *self = (struct umad_transport *)transport;

	link_watch_free(self->watch);
	umad_transport_leave(transport);
	close_devices(self);
	doorbell_free(self->doorbell);
	inbox_free(self->inbox);
	free(self);
}

static int register_agents(struct umad_transport *self, struct lr_error *error)
{
	for (size_t i = 0; i < LR_COUNT(agents); i++) {
		struct umad_reg_attr wanted = {
			.mgmt_class = agents[i].class,
			.mgmt_class_version = agents[i].version,
			.rmpp_version = agents[i].rmpp_version,
			.method_mask = { self->choice.manager ? agents[i].served : 0 },
		};
		const struct interface *interface = interface_for(self, agents[i].class);
		const struct local_port *port = &interface->port;
		int cause = umad_register2(interface->fd, &wanted, &self->agent_ids[i]);

		if (cause == EPROTONOSUPPORT && interface == &self->smi)
			return local_port_fail_no_smi(port, error);
		/* That is the kernel's word for methods that someone else serves already. */
		if (cause == EINVAL && wanted.method_mask[0])
			return fail_taken(self, error);
		if (cause)
			return lr_fail(error, -cause,
				       "port %s:%u refuses management class 0x%02x: %s; see dmesg",
				       port->device, port->number, agents[i].class,
				       strerror(cause));
	}
	return 0;
}

static int open_device(const struct umad_transport *self, struct interface *interface,
		       struct lr_error *error)
{
	errno = 0;
	interface->fd = umad_open_port(interface->port.device, interface->port.number);
	if (interface->fd >= 0)
		return 0;
	/* Only -EIO comes from open(); the rest mean that sysfs lists no umad device. */
	return fail_open(self, "umad", interface->fd == -EIO && errno ? errno : ENOENT, error);
}

static int open_devices(struct umad_transport *self, struct local_interfaces chosen,
			struct lr_error *error)
{
	self->smi = (struct interface){ *chosen.smi, -1 };
	self->gsi = (struct interface){ *chosen.gsi, -1 };
	snprintf(self->transport.name, sizeof(self->transport.name), "%s:%u", chosen.gsi->device,
		 chosen.gsi->number);

	int result = open_device(self, &self->smi, error);

	self->gsi.fd = self->smi.fd;
	if (!result && chosen.gsi != chosen.smi)
		result = open_device(self, &self->gsi, error);
	if (!result)
		result = register_agents(self, error);
	if (result)
		close_devices(self);
	return result;
}

static int open_port(struct umad_transport *self, struct lr_error *error)
{
	struct local_interfaces chosen;
	struct local_port *ports;
	uint32_t count = local_port_list(&ports);
	int result = local_port_choose(ports, count, &self->choice, &chosen, error);

	if (!result)
		result = open_devices(self, chosen, error);
	free(ports);
	return result;
}

int umad_transport_open(struct event_base *base, const struct umad_choice *choice,
			struct transport **transport, struct lr_error *error)
{
	static const struct transport_ops ops = { send_mad, claim_sm, close_transport };
	struct umad_transport *self = lr_alloc(1, sizeof(*self));

	self->choice = *choice;
	self->issm_fd = -1;

	int result = open_port(self, error);

	if (result) {
		free(self);
		return result;
	}
	self->transport.ops = &ops;
	self->transport.port_guid = self->smi.port.guid;
	self->transport.port_number = self->smi.port.number;
	self->transport.window_limit = strcmp(self->smi.port.device, "ibsim0") ? 0 : IBSIM_WINDOW;
	self->inbox = inbox_new();
	self->doorbell = doorbell_new(base, on_mail, self);
	/* An SMI device has no verbs node. */
	self->watch = link_watch_new(base, &self->gsi.port, &self->transport.listener);
	self->reader = thread_start("mad-reader", read_port, self);
	*transport = &self->transport;
	return 0;
}
