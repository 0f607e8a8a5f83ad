#include "libroute/proof/faults.h"

#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

static void append(char **text, const char *more)
{
	size_t used = strlen(*text);
	size_t size = strlen(more) + 1;

	*text = lr_resize(*text, used + size, 1);
	memcpy(*text + used, more, size);
}

static void append_loop(struct lr_fault *fault, const struct lr_topology *topology, bool show_vls)
{
	for (uint32_t i = 0; i < fault->lane_count; i++) {
		struct lr_label label = lr_port_label(topology, fault->lanes[i].port);
		char *step = show_vls ? lr_format("%s VL %u -> ", label.text, fault->lanes[i].vl)
				      : lr_format("%s -> ", label.text);

		append(&fault->text, step);
		free(step);
	}
	append(&fault->text, "back to the start");
}

/* Refusals go before warnings. */
static void add_fault(struct lr_verdict *verdict, const struct lr_fault *fault)
{
	uint32_t at = verdict->fault_count++;

	verdict->faults = lr_resize(verdict->faults, verdict->fault_count, sizeof(*fault));
	for (; at && fault->refusal && !verdict->faults[at - 1].refusal; at--)
		verdict->faults[at] = verdict->faults[at - 1];
	verdict->faults[at] = *fault;
}

bool lr_report_cycle(struct lr_verdict *verdict, const struct lr_turns *turns, const char *heading,
		     bool refusal)
{
	struct lr_fault fault = { .kind = LR_CREDIT_LOOP, .refusal = refusal };

	fault.lane_count = lr_turns_find_cycle(turns, &fault.lanes);
	if (!fault.lane_count)
		return false;
	fault.text = lr_format("%s: ", heading);
	append_loop(&fault, turns->topology, turns->vl_count > 1);
	add_fault(verdict, &fault);
	return true;
}

/* Takes one hop. Returns NULL with the port that the packet comes in by next, or how it is lost. */
static char *take_hop(const struct lr_routes *routes, const struct lr_loss *loss,
		      const struct lr_port **in, struct lr_fault *fault)
{
	const struct lr_topology *topology = routes->topology;
	uint32_t sw = (*in)->node;
	uint8_t number =
		loss->lid < routes->lid_count ? lr_lft(routes, sw)[loss->lid] : LR_NO_ROUTE;
	struct lr_label name = lr_node_label(topology, sw);

	if (number == LR_NO_ROUTE)
		return lr_format("%s has no route for it", name.text);
	if (!number)
		return lr_format("%s takes it for its own", name.text);
	if (number > topology->nodes[sw].port_count)
		return lr_format("%s sends it to port %u, which it lacks", name.text, number);

	uint32_t port = topology->nodes[sw].first_port + number;
	uint32_t peer = topology->ports[port].peer;
	uint8_t vl = lr_hop_vl(routes->vl_map, sw, (*in)->number, number, loss->sl);

	fault->lanes[fault->lane_count++] = (struct lr_lane){ port, vl };
	name = lr_port_label(topology, port);
	if (peer == LR_NONE)
		return lr_format("it leaves by %s, which has no cable", name.text);
	if (vl == LR_VL_DROP)
		return lr_format("%s maps its SL %u to VL 15, which drops it", name.text, loss->sl);
	if (topology->ports[peer].node >= topology->switch_count)
		return lr_format("%s delivers it to %s", name.text,
				 lr_port_label(topology, peer).text);
	*in = &topology->ports[peer];
	return NULL;
}

/* Returns how the packet is lost, or NULL if it loops; the lanes are then the loop alone. */
static char *follow(const struct lr_routes *routes, const struct lr_loss *loss,
		    struct lr_fault *fault)
{
	const struct lr_topology *topology = routes->topology;
	const struct lr_end *source = &topology->ends[loss->from];
	const struct lr_port *in = lr_node_port(topology, source->sw, source->switch_port);
	uint32_t *reached_after = lr_none_array(topology->switch_count);
	char *ending = NULL;

	fault->lanes = lr_alloc(topology->switch_count, sizeof(*fault->lanes));
	while (!ending && reached_after[in->node] == LR_NONE) {
		reached_after[in->node] = fault->lane_count;
		ending = take_hop(routes, loss, &in, fault);
	}
	if (!ending) {
		fault->lane_count -= reached_after[in->node];
		memmove(fault->lanes, fault->lanes + reached_after[in->node],
			fault->lane_count * sizeof(*fault->lanes));
	}
	free(reached_after);
	return ending;
}

void lr_report_loss(struct lr_verdict *verdict, const struct lr_routes *routes,
		    const struct lr_loss *loss, bool refusal)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_fault fault = { .refusal = refusal };
	char *ending = follow(routes, loss, &fault);

	fault.kind = ending ? LR_BLACK_HOLE : LR_FORWARDING_LOOP;
	fault.text = lr_format("%s from %s to LID %u of %s: %s",
			       ending ? "black hole" : "forwarding loop",
			       lr_end_label(topology, loss->from).text, loss->lid,
			       lr_end_label(topology, loss->to).text, ending ? ending : "");
	if (!ending)
		append_loop(&fault, topology, false);
	free(ending);
	add_fault(verdict, &fault);
}
