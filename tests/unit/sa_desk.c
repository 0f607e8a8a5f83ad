#include "tests/unit/sa_desk.h"

#include "libroute/engine/route.h"
#include "libroute/formats/generate.h"
#include "libroute/topology/lids.h"
#include "mad/header.h"
#include "model/fabric.h"

#include <err.h>
#include <infiniband/mad.h>
#include <stdlib.h>
#include <unistd.h>

static void must(int result, const struct lr_error *error)
{
	if (result < 0) {
		warnx("%s", error->text);
		abort();
	}
}

static int record(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		  size_t length, uint32_t timeout_ms, uint32_t retries)
{
	struct desk *desk = (struct desk *)transport;

	(void)timeout_ms;
	(void)retries;
	if (mad_header(mad).method & UMAD_METHOD_RESP_MASK) {
		if (length != desk->answer_length)
			desk->answer = lr_resize(desk->answer, length, 1);
		memcpy(desk->answer, mad, length);
		desk->answer_length = length;
		desk->answer_count++;
		return 0;
	}
	desk->sent =
		lr_grow(desk->sent, desk->sent_count, &desk->sent_capacity, sizeof(*desk->sent));
	desk->sent[desk->sent_count].to = *to;
	memcpy(desk->sent[desk->sent_count++].mad, mad, MAD_SIZE);
	if (!loop_timer_pending(desk->answer_timer))
		loop_timer_start(desk->answer_timer, 10);
	return 0;
}

static void answer_sent(void *context)
{
	struct desk *desk = context;

	for (uint32_t last = desk->sent_count; desk->sent_answered < last;) {
		struct desk_sent sent = desk->sent[desk->sent_answered++];
		bool report = mad_header(sent.mad).method == UMAD_METHOD_REPORT;

		if (sent.mad[3] == UMAD_METHOD_GET)
			memset(sent.mad + SMP_DATA_OFFSET, desk->smp_fill, SMP_DATA_SIZE);
		sent.mad[3] = report ? UMAD_METHOD_REPORT_RESP : UMAD_METHOD_GET_RESP;
		number_put(sent.mad, 4, 2, report ? 0 : UMAD_SMP_DIRECTION | desk->smp_status);
		if (!desk->mute)
			desk->transport.listener.received(desk->transport.listener.context,
							  &sent.to, sent.mad, MAD_SIZE, false);
	}
}

static void keep_warning(struct log *log, int priority, const char *line)
{
	struct desk *desk = (struct desk *)((char *)log - offsetof(struct desk, log));

	(void)priority;
	desk->warning_count++;
	snprintf(desk->warning, sizeof(desk->warning), "%s", line);
}

static void count_group_change(void *context)
{
	((struct desk *)context)->group_changes++;
}

static void count_registry_change(void *context)
{
	((struct desk *)context)->registry_changes++;
}

static void ignore_port_change(void *context)
{
	(void)context;
}

struct desk *desk_new(const char *const *pairs)
{
	static const struct transport_ops ops = { .send = record };
	static const struct mad_limits limits = { 32, 4, 200, 3 };
	static const struct fabric no_ports;
	struct desk *desk = lr_alloc(1, sizeof(*desk));

	desk->transport.ops = &ops;
	desk->log = (struct log){ LOG_WARNING, keep_warning };
	desk->qp = 1;
	desk->clock = fake_clock_new();
	desk->answer_timer = loop_timer_new(desk->clock, answer_sent, desk);
	desk->port = mad_port_new(desk->clock, &desk->transport, &limits, ignore_port_change, desk);
	desk->sa =
		sa_new(desk->clock, &desk->log, desk->port, &no_ports,
		       &(struct sa_callbacks){ count_group_change, count_registry_change, desk });
	desk_configure(desk, pairs, NULL, NULL);
	return desk;
}

void desk_free(struct desk *desk)
{
	sa_free(desk->sa);
	mad_port_free(desk->port);
	loop_timer_free(desk->answer_timer);
	fake_clock_free(desk->clock);
	snapshot_unref(desk->snapshot);
	config_unref(desk->config);
	free(desk->answer);
	free(desk->sent);
	free(desk);
}

static void describe_node(const struct lr_node *node, uint16_t top, struct node_detail *detail)
{
	mad_set_field(detail->node_info, 0, IB_NODE_TYPE_F, node->type);
	mad_set_field(detail->node_info, 0, IB_NODE_NPORTS_F, node->port_count);
	mad_set_field64(detail->node_info, 0, IB_NODE_GUID_F, node->guid);
	mad_set_field(detail->node_info, 0, IB_NODE_PARTITION_CAP_F, 64);
	memcpy(detail->description, node->name, SMP_DATA_SIZE);
	mad_set_field(detail->switch_info, 0, IB_SW_LINEAR_FDB_TOP_F, top);
}

static struct details *describe(const struct policy *policy)
{
	const struct lr_topology *topology = policy->topology;
	struct details *details = details_new(topology);
	uint16_t top = lr_top_lid(topology);

	details->pkeys =
		lr_copy(policy->pkeys, policy->first_pkey[topology->end_count], sizeof(uint16_t));
	for (uint32_t node = 0; node < topology->node_count; node++)
		describe_node(&topology->nodes[node], top, &details->nodes[node]);
	for (uint32_t index = 0; index < topology->port_count; index++) {
		struct port_detail *port = &details->ports[index];
		uint32_t end = topology->ports[index].end;

		port->known = true;
		mad_set_field(port->port_info, 0, IB_PORT_VL_ARBITRATION_LOW_CAP_F, 8);
		mad_set_field(port->port_info, 0, IB_PORT_VL_ARBITRATION_HIGH_CAP_F, 8);
		if (end == LR_NONE)
			continue;
		mad_set_field(port->port_info, 0, IB_PORT_LID_F, topology->ends[end].lid);
		mad_set_field(port->port_info, 0, IB_PORT_GUID_CAP_F, DESK_GUID_CAPACITY);
		port->first_pkey = policy->first_pkey[end];
		port->pkey_count = policy->first_pkey[end + 1] - port->first_pkey;
	}
	return details;
}

static uint32_t find_host(const struct lr_topology *topology, uint32_t host)
{
	char name[16];
	int length = snprintf(name, sizeof(name), "node%05u", host);

	for (uint32_t node = topology->switch_count; node < topology->node_count; node++)
		if (!strncmp(topology->nodes[node].name, name, length))
			return node;
	abort();
}

static void publish_routes(struct desk *desk, struct lr_routes *routes)
{
	struct lr_topology *topology = routes->topology;
	const struct lr_port *local = lr_node_port(topology, find_host(topology, 0), 1);
	struct snapshot parts = {
		.topology = topology,
		.routes = routes,
		.config = desk->config,
		.policy = policy_new(desk->config, topology, local->guid),
		.local_end = local->end,
	};
	struct snapshot *before = desk->snapshot;

	parts.details = describe(parts.policy);
	desk->snapshot = snapshot_new(&parts);
	sa_publish(desk->sa, desk->snapshot);
	snapshot_unref(before);
	policy_unref(parts.policy);
	details_unref(parts.details);
}

void desk_publish(struct desk *desk, struct lr_topology *topology)
{
	struct lr_route_request request = { .topology = topology,
					    .engines = desk->config->routing_engine };
	struct lr_verdict verdict = { 0 };
	struct lr_routes *routes;
	struct lr_error error;

	must(lr_route(&request, &routes, &verdict, &error), &error);
	publish_routes(desk, routes);
	lr_verdict_clear(&verdict);
	lr_routes_unref(routes);
	lr_topology_unref(topology);
}

/* Adds a pair that names a new file with that text; returns the file's path, or NULL. */
static char *add_file(const char **pairs, size_t *count, const char *key, const char *text)
{
	if (!text)
		return NULL;

	char *path = lr_format("%s/sa-desk-XXXXXX", P_tmpdir);
	int file = mkstemp(path);

	if (file < 0 || dprintf(file, "%s", text) < 0 || close(file) < 0)
		err(EXIT_FAILURE, "%s", path);
	pairs[(*count)++] = key;
	pairs[(*count)++] = path;
	return path;
}

void desk_configure(struct desk *desk, const char *const *pairs, const char *partitions,
		    const char *qos_policy)
{
	const char *all[32] = { 0 };
	size_t count = 0;
	struct lr_error error;

	for (; pairs && pairs[count]; count++)
		all[count] = pairs[count];

	char *paths[] = { add_file(all, &count, "partition_config_file", partitions),
			  add_file(all, &count, "qos_policy_file", qos_policy) };

	config_unref(desk->config);

	int result = config_from_pairs(all, &desk->config, &error);

	for (size_t i = 0; i < LR_COUNT(paths); i++) {
		if (paths[i])
			unlink(paths[i]);
		free(paths[i]);
	}
	must(result, &error);
	if (desk->snapshot)
		publish_routes(desk, desk->snapshot->routes);
}

struct lr_topology *desk_fabric(const char *shape, uint8_t lmc)
{
	struct lr_topology *topology;
	struct lr_error error;

	must(lr_generate(shape, 1, &topology, &error), &error);
	must(lr_assign_lids(topology, &(struct lr_lid_request){ .lmc = lmc }, &error), &error);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		topology->nodes[sw].mft_capacity = DESK_MLIDS;
	for (uint32_t index = 0; index < topology->port_count; index++) {
		struct lr_port *port = &topology->ports[index];

		port->state = LR_STATE_ACTIVE;
		port->mtu = port->mtu_capability = 4096;
		port->vls = port->vl_capability = 8;
	}
	return topology;
}

struct lr_topology *desk_without(const struct lr_topology *topology, uint32_t host)
{
	struct lr_builder *builder = lr_builder_from(topology);
	struct lr_topology *smaller;
	struct lr_error error;

	lr_builder_remove_node(builder, find_host(topology, host));
	must(lr_builder_finish(builder, &smaller, &error), &error);
	return smaller;
}

struct desk *desk_small(void)
{
	struct desk *desk = desk_new(NULL);

	desk_publish(desk, desk_fabric("fat-tree radix=4", 0));
	return desk;
}

const struct lr_end *desk_host(const struct desk *desk, uint32_t host)
{
	const struct lr_topology *topology = desk->snapshot->topology;

	return &topology->ends[lr_node_port(topology, find_host(topology, host), 1)->end];
}

static void deliver(struct desk *desk, uint16_t lid, const uint8_t *mad, size_t length)
{
	struct mad_address from = { .qp = desk->qp, .lid = lid, .has_grh = desk->source_guid };

	gid_put(from.gid, desk->source_guid);
	desk->transport.listener.received(desk->transport.listener.context, &from, mad, length,
					  false);
}

void desk_send(struct desk *desk, uint16_t lid, const uint8_t *mad)
{
	deliver(desk, lid, mad, MAD_SIZE);
}

static bool is_answered(void *context)
{
	return ((const struct desk *)context)->answer_count;
}

struct sa_answer desk_ask_long(struct desk *desk, uint32_t host, const uint8_t *mad, size_t length)
{
	desk->answer_count = 0;
	deliver(desk, desk_host(desk, host)->lid, mad, length);
	fake_clock_run_until(desk->clock, is_answered, desk, US_PER_S);
	return answer_read(desk->answer_count ? desk->answer : NULL, desk->answer_length);
}

struct sa_answer desk_ask(struct desk *desk, uint32_t host, union sa_request request)
{
	return desk_ask_long(desk, host, request.mad, MAD_SIZE);
}
