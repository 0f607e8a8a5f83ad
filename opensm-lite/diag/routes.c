/* Whether everything reaches everything, and safely. */
#include "diag/checks.h"
#include "libroute/proof/verify.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct fault apart = {
	"unreachable", SEVERITY_ERROR, "No cable joins some parts of the fabric",
	"Restore the cables between them, unless they are meant to be subnets of their own."
};
static const struct fault no_lid = {
	"unreachable", SEVERITY_ERROR, "Active ports have no LID",
	"Nothing can reach them. Make the master sweep, and read its log."
};
static const struct fault lost[] = {
	{ "unreachable", SEVERITY_WARNING, "Some routes from or to switches do not arrive",
	  "Hosts are not affected, but in-network reduction and monitoring may be. "
	  "The engines of opensm-lite route these pairs too." },
	{ "unreachable", SEVERITY_ERROR, "Some hosts cannot reach each other",
	  "Make the master sweep. If that does not help, read its log and change its engine." },
};
static const struct fault looped[] = {
	{ "credit_loop", SEVERITY_WARNING, "A credit loop could form",
	  "Ordinary traffic between hosts does not close it. "
	  "To be rid of it, route with updn or ftree of opensm-lite." },
	{ "credit_loop", SEVERITY_ERROR, "The routes have a credit loop",
	  "Under load these links can deadlock. Use an engine that avoids it: "
	  "ibsmctl route shows what opensm-lite would install." },
};
static const struct fault looped_on_one_sl = {
	"credit_loop", SEVERITY_WARNING, "The routes have a credit loop on one virtual lane",
	"The manager spreads paths over several SLs, which may break it. Applications that "
	"choose their own SL, as NCCL and UCX do, can still deadlock these links."
};

static const struct fault partial = { "partial_check", SEVERITY_WARNING,
				      "The tables were judged only in part",
				      "A fault may hide in the rest. ibsmctl diag --scan reads "
				      "every LID and the multicast tables from the switches." };

static void check_subnets(json_t *diagnosis, const struct lr_topology *topology)
{
	uint32_t *subnet = lr_alloc(topology->end_count, sizeof(*subnet));
	uint32_t count = lr_find_subnets(topology, subnet);
	bool *named = lr_alloc(count, sizeof(*named));

	for (uint32_t end = 0; count > 1 && end < topology->end_count; end++) {
		uint32_t port = topology->ends[end].port;

		if (port == LR_NONE || !subnet[end] || named[subnet[end]])
			continue;
		named[subnet[end]] = true;
		places_add(findings_add(diagnosis, &apart,
					"the part with %s is cut off from the largest",
					lr_end_label(topology, end).text),
			   topology, port);
	}
	free(named);
	free(subnet);
}

static void check_addresses(json_t *diagnosis, const struct lr_topology *topology)
{
	for (uint32_t index = 0; index < topology->port_count; index++) {
		const struct lr_port *port = &topology->ports[index];

		if (port->end != LR_NONE && port->number && port->state == LR_STATE_ACTIVE &&
		    !topology->ends[port->end].lid)
			places_add(findings_add(diagnosis, &no_lid, "%s",
						lr_port_label(topology, index).text),
				   topology, index);
	}
}

static void report_fault(json_t *diagnosis, const struct lr_topology *topology, bool several_sls,
			 const struct lr_verdict *verdict, const struct lr_fault *fault)
{
	uint64_t pairs = fault->refusal && verdict->unreachable ? verdict->unreachable
								: verdict->unreachable_switch;
	json_t *places;

	if (fault->kind != LR_CREDIT_LOOP)
		places = findings_add(diagnosis, &lost[fault->refusal],
				      "%s (one of %" PRIu64 " such pairs)", fault->text, pairs);
	else if (fault->refusal && several_sls)
		places = findings_add(diagnosis, &looped_on_one_sl, "%s", fault->text);
	else
		places = findings_add(diagnosis, &looped[fault->refusal], "%s", fault->text);
	/* Of the way to a hole, only the end is at fault. */
	for (uint32_t i = 0; i < fault->lane_count; i++)
		if (fault->kind != LR_BLACK_HOLE || i + 1 == fault->lane_count)
			places_add(places, topology, fault->lanes[i].port);
}

static void check_tables(json_t *diagnosis, const struct lr_routes *routes,
			 const struct lr_multicast *multicast, bool several_sls)
{
	struct lr_proof_options options = { .multicast = multicast };
	struct lr_verdict verdict;

	findings_checked(diagnosis, "unreachable");
	findings_checked(diagnosis, "credit_loop");
	lr_verify(routes, &options, &verdict);
	for (uint32_t i = 0; i < verdict.fault_count; i++)
		report_fault(diagnosis, routes->topology, several_sls, &verdict,
			     &verdict.faults[i]);
	lr_verdict_clear(&verdict);
}

json_t *diag_json_gaps(const struct lr_gaps *gaps)
{
	static const char *const kinds[] = {
		[LR_GAP_LIDS] = "lids", [LR_GAP_VLS] = "vls", [LR_GAP_MULTICAST] = "multicast"
	};
	json_t *list = json_array();

	for (const struct lr_gap *gap = gaps->items; gap < gaps->items + gaps->count; gap++)
		json_array_append_new(list,
				      json_pack("{s:s, s:o, s:o}", "kind", kinds[gap->kind], "text",
						json_text(gap->text), "why", json_text(gap->why)));
	return list;
}

static struct lr_gaps find_gaps(const struct view *view, const struct lr_gaps *of_dump)
{
	static const char no_tables[] = "the source has no forwarding tables";
	struct lr_gaps gaps = { 0 };

	if (!view->snapshot->routes) {
		lr_gaps_add(&gaps, LR_GAP_LIDS, false, "the routes to all LIDs", no_tables);
		lr_gaps_add(&gaps, LR_GAP_VLS, false, "virtual lanes", no_tables);
		lr_gaps_add(&gaps, LR_GAP_MULTICAST, false, "multicast", no_tables);
	} else if (of_dump) {
		gaps = *of_dump;
	} else if (!view->daemon) {
		lr_gaps_add(&gaps, LR_GAP_VLS, false, "virtual lanes",
			    "a scan reads no SL-to-VL tables, so the proof is for one VL");
	}
	return gaps;
}

static void report_gaps(json_t *diagnosis, struct lr_gaps gaps)
{
	bool serious = false;

	json_object_set_new(diagnosis, "unjudged", diag_json_gaps(&gaps));
	for (uint32_t i = 0; i < gaps.count; i++)
		serious |= gaps.items[i].serious;
	for (uint32_t i = 0; serious && i < gaps.count; i++)
		findings_add(diagnosis, &partial, "%s: %s", gaps.items[i].text, gaps.items[i].why);
}

void check_routes(json_t *diagnosis, const struct view *view, struct diag_hearsay hearsay)
{
	const struct snapshot *snapshot = view->snapshot;

	check_subnets(diagnosis, view->topology);
	if (snapshot->details)
		check_addresses(diagnosis, view->topology);
	if (snapshot->routes)
		check_tables(diagnosis, snapshot->routes, snapshot->multicast, hearsay.several_sls);
	report_gaps(diagnosis, find_gaps(view, hearsay.gaps));
}
