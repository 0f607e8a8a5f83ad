#include "libroute/engine/input.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Files rarely say how many VLs a port has, and every switch in use has at least these. */
enum { USUAL_VLS = 4 };

void *lr_pool_keep(struct lr_pool *pool, void *block)
{
	pool->blocks = lr_grow(pool->blocks, pool->count, &pool->capacity, sizeof(*pool->blocks));
	return pool->blocks[pool->count++] = block;
}

void *lr_pool_alloc(struct lr_pool *pool, size_t count, size_t size)
{
	return lr_pool_keep(pool, lr_alloc(count, size));
}

void lr_pool_clear(struct lr_pool *pool)
{
	while (pool->count)
		free(pool->blocks[--pool->count]);
	free(pool->blocks);
	*pool = (struct lr_pool){ 0 };
}

static uint8_t port_vls(const struct lr_port *port)
{
	if (port->vls)
		return port->vls;
	return port->vl_capability ? port->vl_capability : USUAL_VLS;
}

uint8_t lr_cable_vls(const struct lr_topology *topology, const struct lr_port *port)
{
	if (port->peer == LR_NONE)
		return port_vls(port);
	return LR_MIN(port_vls(port), port_vls(&topology->ports[port->peer]));
}

/* Either end may be the one that knows the width or the speed. */
static uint32_t cable_mbps(const struct lr_topology *topology, const struct lr_port *port)
{
	const struct lr_port *peer = port->peer == LR_NONE ? port : &topology->ports[port->peer];

	return lr_link_mbps(LR_MAX(port->lanes, peer->lanes), LR_MAX(port->speed, peer->speed));
}

static void add_switches(struct lr_job *job, const struct lr_topology *topology)
{
	uint32_t count = topology->switch_count;
	uint64_t *guid = lr_pool_alloc(&job->pool, count, sizeof(*guid));
	const char **name = lr_pool_alloc(&job->pool, count, sizeof(*name));
	uint8_t *ports = lr_pool_alloc(&job->pool, count, sizeof(*ports));

	for (uint32_t sw = 0; sw < count; sw++) {
		guid[sw] = topology->nodes[sw].guid;
		name[sw] = topology->nodes[sw].name;
		ports[sw] = topology->nodes[sw].port_count;
	}
	job->input.switch_count = count;
	job->input.switch_guid = guid;
	job->input.switch_name = name;
	job->input.switch_ports = ports;
}

static void add_links(struct lr_job *job, const struct lr_topology *topology)
{
	uint32_t *mbps = lr_pool_alloc(&job->pool, topology->link_count, sizeof(*mbps));
	uint8_t *vls = lr_pool_alloc(&job->pool, topology->link_count, sizeof(*vls));

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			const struct lr_port *port =
				lr_node_port(topology, sw, topology->link_port[l]);

			mbps[l] = cable_mbps(topology, port);
			vls[l] = port->unmapped || topology->ports[port->peer].unmapped
					 ? 1
					 : lr_cable_vls(topology, port);
		}
	}
	job->input.link_count = topology->link_count;
	job->input.first_link = topology->first_link;
	job->input.link_peer = topology->link_peer;
	job->input.link_reverse = topology->link_reverse;
	job->input.link_port = topology->link_port;
	job->input.link_mbps = mbps;
	job->input.link_vls = vls;
}

static void list_destinations(struct lr_job *job, const struct lr_topology *topology)
{
	uint32_t *first = lr_pool_alloc(&job->pool, topology->switch_count + 1, sizeof(*first));
	uint32_t *ends = lr_pool_alloc(&job->pool, topology->end_count, sizeof(*ends));
	uint32_t count = 0;

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++)
			if (topology->ends[e].lid)
				ends[count++] = e;
		first[sw + 1] = count;
	}
	job->dest_end = ends;
	job->input.first_dest = first;
	job->input.dest_count = count;
	job->input.lid_count = (lr_top_lid(topology) / LR_LFT_BLOCK + 1) * LR_LFT_BLOCK;
}

static void describe_destinations(struct lr_job *job, const struct lr_topology *topology)
{
	uint32_t count = job->input.dest_count;
	uint64_t *guid = lr_pool_alloc(&job->pool, count, sizeof(*guid));
	uint32_t *sw = lr_pool_alloc(&job->pool, count, sizeof(*sw));
	uint32_t *mbps = lr_pool_alloc(&job->pool, count, sizeof(*mbps));
	uint16_t *lid = lr_pool_alloc(&job->pool, count, sizeof(*lid));
	uint8_t *lmc = lr_pool_alloc(&job->pool, count, sizeof(*lmc));
	uint8_t *port = lr_pool_alloc(&job->pool, count, sizeof(*port));
	uint8_t *kind = lr_pool_alloc(&job->pool, count, sizeof(*kind));

	for (uint32_t d = 0; d < count; d++) {
		const struct lr_end *end = &topology->ends[job->dest_end[d]];

		guid[d] = end->guid;
		sw[d] = end->sw;
		mbps[d] = end->port == LR_NONE ? lr_link_mbps(0, LR_SPEED_UNKNOWN)
					       : cable_mbps(topology, &topology->ports[end->port]);
		lid[d] = end->lid;
		lmc[d] = end->lmc;
		port[d] = end->switch_port;
		kind[d] = end->kind;
	}
	job->input.dest_guid = guid;
	job->input.dest_switch = sw;
	job->input.dest_mbps = mbps;
	job->input.dest_lid = lid;
	job->input.dest_lmc = lmc;
	job->input.dest_port = port;
	job->input.dest_kind = kind;
}

static void add_roots(struct lr_job *job, const struct lr_topology *topology)
{
	const struct lr_route_request *request = job->request;
	uint32_t *roots = lr_pool_alloc(&job->pool, topology->switch_count, sizeof(*roots));
	bool *named = lr_pool_alloc(&job->pool, topology->switch_count, sizeof(*named));

	for (uint32_t i = 0; i < request->root_count; i++) {
		uint32_t sw = lr_find_switch(topology, request->root_guids[i]);

		if (sw == LR_NONE) {
			lr_job_log(job, LR_LOG_INFO,
				   "root 0x%016" PRIx64 " is no switch of this fabric: ignored",
				   request->root_guids[i]);
		} else if (!named[sw]) {
			named[sw] = true;
			roots[job->input.root_count++] = sw;
		}
	}
	job->input.roots = roots;
}

static bool same_switches(const struct lr_topology *a, const struct lr_topology *b)
{
	if (a->switch_count != b->switch_count)
		return false;
	for (uint32_t sw = 0; sw < a->switch_count; sw++)
		if (a->nodes[sw].guid != b->nodes[sw].guid)
			return false;
	return true;
}

static const uint8_t *carry_tables(struct lr_job *job, const struct lr_routes *installed)
{
	const struct lr_topology *topology = job->request->topology;
	size_t row = job->input.lid_count;

	if (installed->lid_count == row && same_switches(topology, installed->topology))
		return installed->lft;

	uint8_t *lft = lr_pool_alloc(&job->pool, topology->switch_count, row);

	memset(lft, LR_NO_ROUTE, topology->switch_count * row);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint32_t old = lr_find_switch(installed->topology, topology->nodes[sw].guid);

		if (old != LR_NONE)
			memcpy(lft + sw * row, lr_lft(installed, old),
			       LR_MIN(row, installed->lid_count));
	}
	return lft;
}

size_t lr_table_bytes(const struct lr_job *job, uint32_t which)
{
	const struct lr_input *input = &job->input;
	size_t paths = (size_t)input->switch_count * input->dest_count;
	size_t bytes[LR_TABLE_COUNT] = {
		[LR_TABLE_PATH_LID] = paths,
		[LR_TABLE_PATH_SL] = paths,
		[LR_TABLE_HOST_ORDER] = input->dest_count * sizeof(uint32_t),
		[LR_TABLE_SWITCH_ORDER] = input->switch_count * sizeof(uint32_t),
		[LR_TABLE_VL_BY_PORT_KIND] = 4 * sizeof(uint64_t),
		[LR_TABLE_LINK_RANK] = input->link_count * sizeof(uint32_t),
		[LR_TABLE_BACKBONE] = input->link_count,
	};

	for (uint32_t sw = 0; which == LR_TABLE_SL2VL && sw < input->switch_count; sw++)
		bytes[which] += lr_port_pairs(job->request->topology, sw) * sizeof(uint64_t);
	return bytes[which];
}

const uint8_t *lr_job_paths(struct lr_job *job, const struct lr_routes *routes,
			    const uint8_t *table)
{
	uint32_t count = job->input.dest_count;
	uint8_t *paths = lr_pool_alloc(&job->pool, job->input.switch_count, count);

	lr_carry_paths(routes, table, job->request->topology, job->dest_end, count, paths);
	return paths;
}

static const uint64_t *carry_sl2vl(struct lr_job *job, const struct lr_vl_map *map)
{
	const struct lr_topology *topology = job->request->topology;
	uint64_t *maps = lr_pool_alloc(&job->pool, lr_table_bytes(job, LR_TABLE_SL2VL), 1);
	uint64_t *pairs = maps;

	for (uint32_t sw = 0; sw < topology->switch_count; pairs += lr_port_pairs(topology, sw++)) {
		uint32_t was = lr_find_switch(map->topology, topology->nodes[sw].guid);

		if (was != LR_NONE &&
		    lr_port_pairs(map->topology, was) == lr_port_pairs(topology, sw))
			lr_vl_map_get(map, was, pairs);
	}
	return maps;
}

static void add_installed(struct lr_job *job, const struct lr_routes *installed)
{
	const struct lr_topology *old = installed->topology, *topology = job->request->topology;
	const void **tables = job->installed;

	job->input.installed_lft = carry_tables(job, installed);
	if (installed->path_lid)
		tables[LR_TABLE_PATH_LID] = lr_job_paths(job, installed, installed->path_lid);
	if (installed->path_sl)
		tables[LR_TABLE_PATH_SL] = lr_job_paths(job, installed, installed->path_sl);
	if (installed->vl_map)
		tables[LR_TABLE_SL2VL] = carry_sl2vl(job, installed->vl_map);
	if (installed->switch_order)
		tables[LR_TABLE_SWITCH_ORDER] = lr_pool_keep(
			&job->pool, lr_carry_order(installed->switch_order, old, topology));
	tables[LR_TABLE_VL_BY_PORT_KIND] = installed->vl_by_port_kind;
	if (installed->link_rank)
		tables[LR_TABLE_LINK_RANK] = lr_pool_keep(
			&job->pool,
			lr_carry_by_link(old, topology, installed->link_rank, sizeof(uint32_t)));
	if (installed->backbone)
		tables[LR_TABLE_BACKBONE] = lr_pool_keep(
			&job->pool, lr_carry_by_link(old, topology, installed->backbone, 1));
	lr_job_show_installed(job);
}

void lr_job_show_installed(struct lr_job *job)
{
	job->input.installed_order = job->installed[LR_TABLE_SWITCH_ORDER];
	job->input.installed_path_lid = job->installed[LR_TABLE_PATH_LID];
	job->input.installed_path_sl = job->installed[LR_TABLE_PATH_SL];
	job->input.installed_sl2vl = job->installed[LR_TABLE_SL2VL];
}

int lr_job_init(struct lr_job *job, const struct lr_route_request *request, struct lr_error *error)
{
	static const char *const no_options[] = { NULL };
	const struct lr_topology *topology = request->topology;
	const struct lr_routes *installed = request->installed;

	*job = (struct lr_job){ .request = request, .input.size = sizeof(job->input) };
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		if (!topology->ends[topology->first_end[sw]].lid)
			return lr_fail(error, -EINVAL, "switch %s has no LID: assign LIDs first",
				       lr_node_label(topology, sw).text);
	add_switches(job, topology);
	add_links(job, topology);
	list_destinations(job, topology);
	describe_destinations(job, topology);
	add_roots(job, topology);
	if (installed)
		add_installed(job, installed);
	job->input.policy_sls = request->proof.policy_sls;
	job->input.options = request->options ? request->options : no_options;
	return 0;
}

void lr_job_clear(struct lr_job *job)
{
	lr_pool_clear(&job->pool);
}

bool lr_job_cancelled(const struct lr_job *job)
{
	return lr_is_cancelled(job->request);
}

static bool is_cancelled(const void *job)
{
	return lr_job_cancelled(job);
}

struct lr_search_setup lr_job_search_setup(const struct lr_job *job, uint8_t *lft)
{
	return (struct lr_search_setup){ &job->input, lft, .cancelled = is_cancelled,
					 .context = job };
}

void lr_job_log(const struct lr_job *job, uint32_t level, const char *format, ...)
{
	char text[2048];
	va_list arguments;

	if (!job->request->log)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	job->request->log(job->request->context, level, text);
}

void lr_job_progress(const struct lr_job *job, const char *stage, uint32_t done, uint32_t total)
{
	if (job->request->progress)
		job->request->progress(job->request->context, stage, LR_MIN(done, total), total);
}
