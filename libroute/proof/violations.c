#include "libroute/proof/violations.h"

#include "libroute/tables/walk.h"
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

static void append_loop(struct lr_violation *violation, const struct lr_topology *topology,
			bool show_vls)
{
	for (uint32_t i = 0; i < violation->channel_count; i++) {
		struct lr_label label = lr_port_label(topology, violation->channels[i].port);
		char *step =
			show_vls ? lr_format("%s VL %u -> ", label.text, violation->channels[i].vl)
				 : lr_format("%s -> ", label.text);

		append(&violation->text, step);
		free(step);
	}
	append(&violation->text, "back to the start");
}

/* Refusals go before warnings. */
static void add_violation(struct lr_verdict *verdict, const struct lr_violation *violation)
{
	uint32_t at = verdict->violation_count++;

	verdict->violations =
		lr_resize(verdict->violations, verdict->violation_count, sizeof(*violation));
	for (; at && violation->refusal && !verdict->violations[at - 1].refusal; at--)
		verdict->violations[at] = verdict->violations[at - 1];
	verdict->violations[at] = *violation;
}

bool lr_report_cycle(struct lr_verdict *verdict, const struct lr_cdg *cdg, const char *heading,
		     bool refusal)
{
	struct lr_violation violation = { .kind = LR_CREDIT_LOOP, .refusal = refusal };

	violation.channel_count = lr_cdg_find_cycle(cdg, &violation.channels);
	if (!violation.channel_count)
		return false;
	violation.text = lr_format("%s: ", heading);
	append_loop(&violation, cdg->topology, cdg->vl_count > 1);
	add_violation(verdict, &violation);
	return true;
}

/* Returns how the packet is lost, or NULL if it loops. */
static char *describe_fate(const struct lr_routes *routes, const struct lr_path *path)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_label sw = lr_node_label(topology, path->sw);

	if (path->fate == LR_CIRCLES)
		return NULL;
	if (path->fate == LR_NO_ENTRY)
		return lr_format("%s has no route for it", sw.text);

	uint8_t number = lr_lft(routes, path->sw)[path->dlid];

	if (!number)
		return lr_format("%s takes it for its own", sw.text);
	if (path->fate == LR_NO_SUCH_PORT)
		return lr_format("%s sends it to port %u, which it lacks", sw.text, number);

	uint32_t port = topology->nodes[path->sw].first_port + number;
	struct lr_label name = lr_port_label(topology, port);

	if (path->fate == LR_NO_CABLE)
		return lr_format("it leaves by %s, which has no cable", name.text);
	if (path->fate == LR_DROPPED)
		return lr_format("%s maps its SL %u to VL 15, which drops it", name.text, path->sl);
	return lr_format("%s delivers it to %s", name.text,
			 lr_port_label(topology, topology->ports[port].peer).text);
}

/* Returns the same, and gives the fault the hops from switches: of a loop, one round alone. */
static char *follow(const struct lr_routes *routes, const struct lr_loss *loss,
		    struct lr_violation *violation)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_path path = { loss->from, loss->to, loss->lid, loss->sl,
				.room = topology->switch_count + 2 };
	struct lr_hop *hops = path.hops = lr_alloc(path.room, sizeof(*hops));
	uint32_t *left_at = lr_none_array(topology->switch_count);

	lr_walk(&(struct lr_walker){ .topology = topology, .routes = routes }, &path);
	violation->channels = lr_alloc(path.hop_count, sizeof(*violation->channels));
	for (const struct lr_hop *hop = hops; hop < hops + path.hop_count; hop++) {
		uint32_t sw = topology->ports[hop->port].node;

		if (sw >= topology->switch_count)
			continue;
		if (left_at[sw] != LR_NONE && path.fate == LR_CIRCLES) {
			violation->channel_count -= left_at[sw];
			memmove(violation->channels, violation->channels + left_at[sw],
				violation->channel_count * sizeof(*violation->channels));
			break;
		}
		left_at[sw] = violation->channel_count;
		violation->channels[violation->channel_count++] =
			(struct lr_channel){ hop->port, hop->vl };
	}
	free(left_at);
	free(hops);
	return describe_fate(routes, &path);
}

void lr_report_loss(struct lr_verdict *verdict, const struct lr_routes *routes,
		    const struct lr_loss *loss, bool refusal)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_violation violation = { .refusal = refusal };
	char *ending = follow(routes, loss, &violation);

	violation.kind = ending ? LR_BLACK_HOLE : LR_FORWARDING_LOOP;
	violation.text = lr_format("%s from %s to LID %u of %s: %s",
				   ending ? "black hole" : "forwarding loop",
				   lr_end_label(topology, loss->from).text, loss->lid,
				   lr_end_label(topology, loss->to).text, ending ? ending : "");
	if (!ending)
		append_loop(&violation, topology, false);
	free(ending);
	add_violation(verdict, &violation);
}
