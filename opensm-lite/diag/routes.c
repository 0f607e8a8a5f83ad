/* Whether everything reaches everything, and safely. */
#include "diag/checks.h"
#include "libroute/plan/plan.h"

#include <inttypes.h>
#include <stdlib.h>

static const struct check apart = {
	"unreachable", SEVERITY_ERROR, "No cable joins some parts of the fabric",
	"Restore the cables between them, unless they are meant to be subnets of their own."
};
static const struct check no_lid = {
	"unreachable", SEVERITY_ERROR, "Active ports have no LID",
	"Nothing can reach them. Make the master sweep, and read its log."
};
static const struct check lost[] = {
	{ "unreachable", SEVERITY_WARNING, "Some routes from or to switches do not arrive",
	  "Hosts are not affected, but in-network reduction and monitoring may be. "
	  "The engines of opensm-lite route these pairs too." },
	{ "unreachable", SEVERITY_ERROR, "Some hosts cannot reach each other",
	  "Make the master sweep. If that does not help, read its log and change its engine." },
};
static const struct check looped[] = {
	{ "credit_loop", SEVERITY_WARNING, "A credit loop could form",
	  "Ordinary traffic between hosts does not close it. "
	  "To be rid of it, route with updn or ftree of opensm-lite." },
	{ "credit_loop", SEVERITY_ERROR, "The routes have a credit loop",
	  "Under load these links can deadlock. Use an engine that avoids it: "
	  "ibsmctl route shows what opensm-lite would install." },
};
static const struct check looped_on_one_sl = {
	"credit_loop", SEVERITY_WARNING, "The routes have a credit loop on one virtual lane",
	"The manager spreads paths over several SLs, which may break it. Applications that "
	"choose their own SL, as NCCL and UCX do, can still deadlock these links."
};

static const struct check partial = { "partial_check", SEVERITY_WARNING,
				      "The tables were judged only in part",
				      "A fault may hide in the rest. ibsmctl diag --scan reads "
				      "every LID and the multicast tables from the switches." };

static void check_subnets(struct diagnosis *diagnosis, const struct lr_topology *topology)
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

static void check_addresses(struct diagnosis *diagnosis, const struct lr_topology *topology)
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

static void report_fault(struct diagnosis *diagnosis, const struct lr_topology *topology,
			 bool several_sls, const struct lr_verdict *verdict,
			 const struct lr_violation *fault)
{
	uint64_t pairs = fault->refusal && verdict->unreachable ? verdict->unreachable
								: verdict->unreachable_switch;
	struct finding_case *found;

	if (fault->kind != LR_CREDIT_LOOP)
		found = findings_add(diagnosis, &lost[fault->refusal],
				     "%s (one of %" PRIu64 " such pairs)", fault->text, pairs);
	else if (fault->refusal && several_sls)
		found = findings_add(diagnosis, &looped_on_one_sl, "%s", fault->text);
	else
		found = findings_add(diagnosis, &looped[fault->refusal], "%s", fault->text);
	/* Of the way to a hole, only the end is at fault. */
	for (uint32_t i = 0; i < fault->channel_count; i++)
		if (fault->kind != LR_BLACK_HOLE || i + 1 == fault->channel_count)
			places_add(found, topology, fault->channels[i].port);
}

static void check_tables(struct diagnosis *diagnosis, const struct snapshot *snapshot,
			 bool several_sls)
{
	struct lr_plan *plan = lr_plan_judge(snapshot->routes, snapshot->multicast);

	findings_checked(diagnosis, "unreachable");
	findings_checked(diagnosis, "credit_loop");
	for (uint32_t i = 0; i < plan->verdict.violation_count; i++)
		report_fault(diagnosis, plan->topology, several_sls, &plan->verdict,
			     &plan->verdict.violations[i]);
	lr_plan_unref(plan);
}

static struct lr_gaps find_gaps(const struct view *view)
{
	static const char no_tables[] = "the source has no forwarding tables";
	struct lr_gaps gaps = { 0 };

	if (!view->topology->switch_count)
		return gaps;
	if (!view->snapshot->routes) {
		lr_gaps_add(&gaps, LR_GAP_LIDS, false, "the routes to all LIDs", no_tables);
		lr_gaps_add(&gaps, LR_GAP_VLS, false, "virtual lanes", no_tables);
		lr_gaps_add(&gaps, LR_GAP_MULTICAST, false, "multicast", no_tables);
	} else if (view->gaps) {
		gaps = *view->gaps;
	} else if (!view->daemon) {
		lr_gaps_add(
			&gaps, LR_GAP_VLS, false, "virtual lanes",
			view->snapshot->routes->vl_map
				? "the proof is for SL 0, on the VLs that the switches give it"
				: "the proof is for one VL, so a scan reads no SL-to-VL tables");
	}
	return gaps;
}

static void report_gaps(struct diagnosis *diagnosis, struct lr_gaps gaps)
{
	bool serious = false;

	diagnosis->unjudged = gaps;
	for (uint32_t i = 0; i < gaps.count; i++)
		serious |= gaps.items[i].serious;
	for (uint32_t i = 0; serious && i < gaps.count; i++)
		findings_add(diagnosis, &partial, "%s: %s", gaps.items[i].text, gaps.items[i].why);
}

void check_routes(struct diagnosis *diagnosis, const struct view *view)
{
	const struct snapshot *snapshot = view->snapshot;

	check_subnets(diagnosis, view->topology);
	if (snapshot->details)
		check_addresses(diagnosis, view->topology);
	if (snapshot->routes)
		check_tables(diagnosis, snapshot, view->probe.several_sls);
	report_gaps(diagnosis, find_gaps(view));
}
