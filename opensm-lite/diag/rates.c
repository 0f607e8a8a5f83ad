/*
 * Links that are narrower or slower than they should be. Two things can show that: what both ends
 * support, and what the link's peers achieve, which are the links between the same two models.
 */
#include "diag/checks.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>

enum { MAX_LANES = 12, HOSTS_OF_A_KIND = 3 };

enum aspect { WIDTH, SPEED };

#define RETRAIN "Reseat or replace the cable, then reset the port so that it trains again."

static const struct check degraded[] = {
	[WIDTH] = { "link_width", SEVERITY_ERROR, "Links are narrower than they should be",
		    "Lanes have failed. " RETRAIN },
	[SPEED] = { "link_speed", SEVERITY_ERROR, "Links are slower than they should be", RETRAIN },
};
static const struct check doubtful[] = {
	[WIDTH] = { "link_width", SEVERITY_WARNING, "Links are narrower than they could be",
		    "Split cables and adapters with fewer lanes do this. If these are "
		    "neither: " RETRAIN },
	[SPEED] = { "link_speed", SEVERITY_WARNING, "Links are slower than they could be",
		    "Older cables and adapters do this, as do limits set on a port. "
		    "If none of that applies: " RETRAIN },
};

struct survey {
	struct diagnosis *diagnosis;
	const struct lr_topology *topology;
	enum aspect aspect;
	bool claims_hold; /* what ports say that they support can be reached */
	bool *slow;	  /* by port */
};

static uint8_t achieved(const struct survey *survey, const struct lr_port *port)
{
	return survey->aspect == WIDTH ? port->lanes : port->speed;
}

/* By both ends; 0 if unknown. */
static uint8_t supported(const struct lr_topology *topology, const struct lr_port *port,
			 enum aspect aspect)
{
	const struct lr_port *peer = &topology->ports[port->peer];

	return aspect == WIDTH ? LR_MIN(port->best_lanes, peer->best_lanes)
			       : LR_MIN(port->best_speed, peer->best_speed);
}

/* A simulator's ports claim everything, and no link ever gets there. */
static bool claims_hold(const struct lr_topology *topology)
{
	for (uint32_t index = 0; index < topology->port_count; index++) {
		const struct lr_port *port = &topology->ports[index];

		if (names_a_cable(topology, index) && port->lanes &&
		    port->lanes == supported(topology, port, WIDTH))
			return true;
	}
	return false;
}

static uint64_t kind_of_cable(const struct lr_topology *topology, const struct lr_port *port)
{
	uint64_t near = topology->nodes[port->node].device_id;
	uint64_t far = topology->nodes[topology->ports[port->peer].node].device_id;

	return (uint64_t)(port->node < topology->switch_count) << 48 | LR_MIN(near, far) << 32 |
	       LR_MAX(near, far) << 16 | (uint64_t)supported(topology, port, WIDTH) << 8 |
	       supported(topology, port, SPEED);
}

/* A switch that reaches `usual` on no port may be an older one. */
static bool switch_can_do(const struct survey *survey, uint32_t sw, uint8_t usual)
{
	const struct lr_topology *topology = survey->topology;

	for (uint32_t number = 1; number <= topology->nodes[sw].port_count; number++) {
		const struct lr_port *port = lr_node_port(topology, sw, number);

		if (port->peer != LR_NONE && achieved(survey, port) >= usual)
			return true;
	}
	return false;
}

/* A rack of adapters that all run alike was bought that way. */
static bool is_usual_on_its_switch(const struct survey *survey, const struct lr_port *host)
{
	const struct lr_topology *topology = survey->topology;
	uint32_t sw = topology->ports[host->peer].node, alike = 0, all = 0;

	for (uint32_t e = topology->first_end[sw]; e < topology->first_end[sw + 1]; e++) {
		if (topology->ends[e].kind != LR_DEST_HOST)
			continue;
		all++;
		alike += achieved(survey, &topology->ports[topology->ends[e].port]) ==
			 achieved(survey, host);
	}
	return alike >= HOSTS_OF_A_KIND && 3 * alike >= all;
}

static bool lags_its_peers(const struct survey *survey, const struct lr_port *port, uint8_t usual,
			   const uint32_t *counts)
{
	const struct lr_topology *topology = survey->topology;
	uint32_t sw = topology->ports[port->peer].node;
	uint8_t own = achieved(survey, port);

	if (own >= usual || sw >= topology->switch_count || !switch_can_do(survey, sw, usual))
		return false;
	if (port->node < topology->switch_count)
		return switch_can_do(survey, port->node, usual);
	return 2 * counts[own] <= counts[usual] && !is_usual_on_its_switch(survey, port);
}

static void judge(const struct survey *survey, uint32_t index, uint8_t usual,
		  const uint32_t *counts)
{
	const struct lr_topology *topology = survey->topology;
	const struct lr_port *port = &topology->ports[index];
	enum aspect aspect = survey->aspect;
	uint8_t own = achieved(survey, port), possible = supported(topology, port, aspect);
	bool by_ends = survey->claims_hold && possible;
	bool one_lane = aspect == WIDTH && own == 1 && possible != 1;
	uint8_t due = by_ends ? possible : one_lane ? LR_MAX(usual, 4) : usual;

	if (by_ends ? own >= possible : !one_lane && !lags_its_peers(survey, port, usual, counts))
		return;

	survey->slow[index] = survey->slow[port->peer] = true;

	/* Without a model number, a lone slow adapter may be an old one. */
	bool sure = by_ends ? own < usual || counts[own] < HOSTS_OF_A_KIND
			    : port->node < topology->switch_count ||
				      topology->nodes[port->node].device_id;
	struct lr_port wanted = { .lanes = aspect == WIDTH ? due : 0,
				  .speed = aspect == SPEED ? due : 0 };

	places_add_cable(findings_add(survey->diagnosis,
				      sure || one_lane ? &degraded[aspect] : &doubtful[aspect],
				      "%s runs at %s; %s %s", cable_phrase(topology, index).text,
				      rate_label(port).text,
				      by_ends ? "both ends support" : "such links run at",
				      rate_label(&wanted).text),
			 topology, index);
}

static void judge_peers(const struct survey *survey, const struct lr_keyed *cables, uint32_t count)
{
	const struct lr_port *ports = survey->topology->ports;
	uint32_t counts[UINT8_MAX + 1] = { 0 };
	uint8_t usual = 1;

	for (uint32_t i = 0; i < count; i++)
		counts[achieved(survey, &ports[cables[i].index])]++;
	for (uint32_t value = 1; value <= MAX_LANES; value++)
		if (counts[value] >= counts[usual])
			usual = value;
	for (uint32_t i = 0; i < count; i++)
		if (achieved(survey, &ports[cables[i].index]))
			judge(survey, cables[i].index, usual, counts);
}

static bool *survey_rates(struct diagnosis *diagnosis, const struct lr_topology *topology)
{
	struct survey survey = { diagnosis, topology, WIDTH, claims_hold(topology),
				 lr_alloc(topology->port_count, sizeof(bool)) };
	struct lr_keyed *cables = lr_alloc(topology->cable_count, sizeof(*cables));
	uint32_t count = 0;

	for (uint32_t index = 0; index < topology->port_count; index++)
		if (is_working_cable(topology, index))
			cables[count++] =
				(struct lr_keyed){ kind_of_cable(topology, &topology->ports[index]),
						   index };
	lr_sort_keyed(cables, count);
	for (; survey.aspect <= SPEED; survey.aspect++) {
		findings_checked(diagnosis, degraded[survey.aspect].name);
		for (uint32_t first = 0, next = 0; first < count; first = next) {
			while (next < count && cables[next].key == cables[first].key)
				next++;
			judge_peers(&survey, cables + first, next - first);
		}
	}
	free(cables);
	return survey.slow;
}

void check_rates(struct diagnosis *diagnosis, const struct lr_topology *topology)
{
	free(survey_rates(diagnosis, topology));
}

bool *find_slow_ports(const struct lr_topology *topology)
{
	struct diagnosis diagnosis = { 0 };
	bool *slow = survey_rates(&diagnosis, topology);

	diagnosis_clear(&diagnosis);
	return slow;
}
