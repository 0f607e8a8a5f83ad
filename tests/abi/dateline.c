/*
 * A test engine for rings. It takes the short way round, which needs two VLs: paths that cross
 * the cable between the last switch and the first get an SL and a VL of their own.
 *
 * With the option "fault" it goes wrong in the way that the value names.
 */
#include <libroute/engine.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Not 1, so that a host that takes the VL to be the SL is found out. */
enum { CROSSING_SL = 4 };

struct ring {
	const struct lr_input *input;
	struct lr_output *output;
	const struct lr_services *services;
	uint32_t *place;  /* [switch] */
	uint32_t *onward; /* [switch]: the link to the next place */
	uint32_t *back;	  /* [switch]: the link to the place before */
	uint8_t *path_sl;
	int lopsided; /* the two SLs trade places on the way back */
};

static void *table(const struct ring *ring, uint32_t which)
{
	return ring->services->table(ring->services->host, which);
}

static void walk_round(struct ring *ring)
{
	const struct lr_input *input = ring->input;

	for (uint32_t place = 0, sw = 0, link = 0; place < input->switch_count; place++) {
		ring->place[sw] = place;
		ring->onward[sw] = link;
		sw = input->link_peer[link];
		ring->back[sw] = input->link_reverse[link];
		link = input->first_link[sw] + (ring->back[sw] == input->first_link[sw]);
	}
}

static void route_path(const struct ring *ring, uint32_t sw, uint32_t d)
{
	const struct lr_input *input = ring->input;
	uint32_t from = ring->place[sw], to = ring->place[input->dest_switch[d]];
	int onward =
		2 * ((to + input->switch_count - from) % input->switch_count) < input->switch_count;
	uint8_t port = input->link_port[onward ? ring->onward[sw] : ring->back[sw]];

	memset(ring->output->lft + sw * input->lid_count + input->dest_lid[d],
	       from == to ? input->dest_port[d] : port, 1U << input->dest_lmc[d]);
	if (onward ? to < from : (to > from) != ring->lopsided)
		ring->path_sl[sw * input->dest_count + d] = CROSSING_SL;
}

static void map_crossing_sl(const struct ring *ring, uint64_t vl)
{
	uint64_t *map = table(ring, LR_TABLE_SL2VL);

	for (uint32_t sw = 0; sw < ring->input->switch_count; sw++) {
		uint32_t side = ring->input->switch_ports[sw] + 1;

		for (uint32_t i = 0; i < side * side; i++)
			*map++ = vl << 4 * CROSSING_SL;
	}
}

static void order_switches(const struct ring *ring, uint32_t stride)
{
	uint32_t *order = table(ring, LR_TABLE_SWITCH_ORDER);

	for (uint32_t sw = 0; sw < ring->input->switch_count; sw++)
		order[ring->place[sw] * stride % ring->input->switch_count] = sw;
}

static void order_hosts(const struct ring *ring)
{
	uint32_t *order = table(ring, LR_TABLE_HOST_ORDER);

	for (uint32_t d = 0; d < ring->input->dest_count; d++)
		if (ring->input->dest_kind[d] == LR_DEST_HOST)
			order[ring->output->host_order_count++] = d;
}

static void spoil_tables(const struct ring *ring, const char *fault)
{
	if (!strcmp(fault, "hole"))
		ring->output->lft[ring->input->dest_lid[1]] = LR_NO_ROUTE;
	if (!strcmp(fault, "unused-lid"))
		ring->output->lft[ring->input->lid_count - 1] = ring->input->link_port[0];
	if (!strcmp(fault, "one-vl"))
		map_crossing_sl(ring, 0);
	if (!strcmp(fault, "missing-vl"))
		map_crossing_sl(ring, ring->input->link_vls[0]);
	if (!strcmp(fault, "path-sl"))
		ring->path_sl[1] = 16;
	if (!strcmp(fault, "path-lid"))
		*(uint8_t *)table(ring, LR_TABLE_PATH_LID) = 1;
	if (!strcmp(fault, "host-order"))
		*(uint32_t *)table(ring, LR_TABLE_HOST_ORDER) = 0;
	if (!strcmp(fault, "host-count"))
		ring->output->host_order_count = UINT32_MAX;
	if (!strcmp(fault, "order-repeats"))
		table(ring, LR_TABLE_SWITCH_ORDER);
	if (!strcmp(fault, "order-jumps"))
		order_switches(ring, 2);
	if (!strcmp(fault, "order-broken"))
		order_switches(ring, 1);
}

static void misbehave(const char *fault)
{
	if (!strcmp(fault, "crash")) {
		/* No core file, and no handler of a sanitizer. */
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		signal(SIGSEGV, SIG_DFL);
		raise(SIGSEGV);
	}
	if (!strcmp(fault, "exit"))
		_exit(0);
	while (!strcmp(fault, "hang"))
		pause();
}

static void report_input(const struct lr_input *input, const struct lr_services *services)
{
	services->log(services->host, LR_LOG_INFO, "going\nround");
	if (getenv("LD_PRELOAD"))
		services->log(services->host, LR_LOG_WARNING, "preloaded");
	services->figure(services->host, "destinations", input->dest_count);
	services->figure(services->host, "root", input->root_count ? input->roots[0] : LR_NONE);
	if (input->installed_lft && input->installed_order) {
		services->figure(services->host, "installed port",
				 input->installed_lft[input->lid_count + input->dest_lid[0]]);
		services->figure(services->host, "installed root", input->installed_order[0]);
	}
}

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	const char *fault = input->options[0] ? input->options[1] : "";
	uint64_t bytes = input->switch_count * sizeof(uint32_t);
	struct ring ring = { .input = input,
			     .output = output,
			     .services = services,
			     .lopsided = !strcmp(fault, "lopsided"),
			     .place = services->scratch(services->host, bytes),
			     .onward = services->scratch(services->host, bytes),
			     .back = services->scratch(services->host, bytes),
			     .path_sl = services->table(services->host, LR_TABLE_PATH_SL) };

	for (uint32_t sw = 0; sw < input->switch_count; sw++) {
		if (input->first_link[sw + 1] - input->first_link[sw] != 2) {
			snprintf(output->reason, sizeof(output->reason), "this is no ring");
			return LR_UNSUITABLE;
		}
	}
	report_input(input, services);
	misbehave(fault);
	walk_round(&ring);
	for (uint32_t sw = 0; sw < input->switch_count; sw++)
		for (uint32_t d = 0; d < input->dest_count; d++)
			route_path(&ring, sw, d);
	if (strcmp(fault, "no-maps") != 0)
		map_crossing_sl(&ring, 1);
	order_hosts(&ring);
	spoil_tables(&ring, fault);
	return LR_DONE;
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(struct lr_engine),
	.default_lmc = 1,
	.name = "dateline",
	.summary = "shortest paths on a ring, with two VLs",
	.route = route,
};
