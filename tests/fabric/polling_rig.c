#include "tests/fabric/polling_rig.h"

#include "mad/header.h"

#include <string.h>

enum { REDIRECTED_QP = 77 };

static int send_mad(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		    size_t length, uint32_t timeout_ms, uint32_t retries)
{
	struct rig *rig = transport->listener.context;
	struct umad_hdr header = mad_header(mad);
	struct mad_address address = *to;
	uint8_t copy[MAD_SIZE];

	if (header.mgmt_class != UMAD_CLASS_PERF_MGMT)
		return rig->real_ops->send(transport, to, mad, length, timeout_ms, retries);
	memcpy(copy, mad, MAD_SIZE);
	if (rig->ignores_clears)
		copy[offsetof(struct umad_hdr, method)] = UMAD_METHOD_GET;
	/* The fake echoes the modifier, which tells us where the request went. */
	copy[offsetof(struct umad_hdr, attr_mod)] = to->qp == REDIRECTED_QP;
	address.qp = 1;
	return rig->real_ops->send(transport, &address, copy, MAD_SIZE, timeout_ms, retries);
}

static void receive_mad(void *context, const struct mad_address *from, const uint8_t *mad,
			size_t length, bool timed_out)
{
	struct rig *rig = context;
	struct umad_hdr header = mad_header(mad);
	uint8_t copy[MAD_SIZE] = { 0 };

	if (header.mgmt_class == UMAD_CLASS_PERF_MGMT && !timed_out &&
	    (rig->redirects_for_ever || (rig->redirects && !header.attr_mod))) {
		header.status = htobe16(UMAD_STATUS_REDIRECT);
		header.attr_id = htobe16(UMAD_ATTR_CLASS_PORT_INFO);
		memcpy(copy, &header, sizeof(header));
		mad_set_field(copy, IB_PC_DATA_OFFS, IB_CPI_REDIRECT_QP_F, REDIRECTED_QP);
		mad_set_field(copy, IB_PC_DATA_OFFS, IB_CPI_REDIRECT_QKEY_F, UMAD_QKEY);
		mad = copy;
	}
	rig->real_listener.received(rig->real_listener.context, from, mad, length, timed_out);
}

static void port_changed(void *context)
{
	struct rig *rig = context;

	rig->real_listener.port_changed(rig->real_listener.context);
}

static void count_change(void *context, uint64_t node_guid, uint8_t port, enum counter counter,
			 uint64_t total)
{
	struct rig *rig = context;

	assert_true(node_guid && port && total && counter < ERROR_COUNTER_COUNT);
	rig->changes += counter == COUNTER_SYMBOL_ERRORS;
}

void follow(struct rig *rig)
{
	scene_assert_works(&rig->scene);
	perf_follow(rig->perf, manager_snapshot(rig->scene.sm->manager));
}

void rig_open(struct rig *rig, const char *const *pairs)
{
	*rig = (struct rig){ .scene = scene_new("fat-tree radix=4") };
	scene_boot(&rig->scene, pairs);

	struct transport *transport = rig->scene.sm->transport;

	rig->real_ops = transport->ops;
	rig->real_listener = transport->listener;
	rig->ops = *transport->ops;
	rig->ops.send = send_mad;
	transport->ops = &rig->ops;
	transport->listener = (struct transport_listener){ receive_mad, port_changed, rig };
	rig->perf = perf_new(rig->scene.fabric->clock, manager_port(rig->scene.sm->manager),
			     &(struct perf_callbacks){ .changed = count_change, .context = rig });
	follow(rig);
}

void rig_close(struct rig *rig)
{
	perf_free(rig->perf);
	scene_end(&rig->scene);
}

void run_round(struct rig *rig)
{
	uint64_t rounds = perf_status(rig->perf).rounds;

	for (int second = 0; second < 100 && perf_status(rig->perf).rounds == rounds; second++)
		scene_run(&rig->scene, 1);
	assert_int_equal(perf_status(rig->perf).rounds, rounds + 1);
}

const struct port_counters *counters_of(const struct rig *rig, const struct fake_port *port)
{
	const struct lr_topology *topology = manager_snapshot(rig->scene.sm->manager)->topology;
	uint32_t node = lr_find_node(topology, port->node->facts.guid);
	const struct port_counters *counters =
		counters_find(perf_counters(rig->perf), topology,
			      topology->nodes[node].first_port + port->number);

	assert_non_null(counters);
	return counters;
}

void run_rounds_as_it_is(struct rig *rig, int rounds)
{
	scene_run(&rig->scene, 5);
	perf_follow(rig->perf, manager_snapshot(rig->scene.sm->manager));
	while (rounds--)
		run_round(rig);
}
