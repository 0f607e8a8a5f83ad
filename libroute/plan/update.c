#include "libroute/plan/update.h"

#include "libroute/repair/carry.h"
#include "libroute/repair/paths.h"
#include "libroute/repair/repair.h"
#include "libroute/repair/rule.h"
#include "libroute/tables/score.h"
#include "libroute/tables/walk.h"

#include <stdlib.h>
#include <string.h>

/* Of the traffic between all hosts, on each link, over that link's speed. */
struct peak_load {
	double squares;
	double worst;
};

/* By what factor tables may be worse than fresh ones and still stay. */
static const struct peak_load UNDER_REPAIR = { 1.3, 2.1 };
static const struct peak_load AFTER_ARRIVALS = { 1.1, 2.1 };
static const struct peak_load NOT_OURS = { 1.1, 1.5 };
static const struct peak_load AFTER_GROWTH = { 1.03, 1.1 };

enum {
	CHEAP_SHARE = 8, /* using new cables is worth changing one entry in this many */
	FEW_HOSTS = 64,	 /* arrivals beyond this many may outnumber the rest, and get no repair */
};

/* Tables that passed the verifier; `routes` is NULL if there are none. */
struct candidate {
	struct lr_routes *routes;
	struct lr_verdict verdict;
};

static void drop(struct candidate *candidate)
{
	lr_routes_unref(candidate->routes);
	lr_verdict_clear(&candidate->verdict);
	candidate->routes = NULL;
}

static struct peak_load peak_load_of(const struct lr_routes *routes, uint32_t threads)
{
	const struct lr_topology *topology = routes->topology;
	uint64_t *loads = lr_port_loads(routes, threads);
	struct peak_load peak = { 0 };

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		for (uint32_t l = topology->first_link[sw]; l < topology->first_link[sw + 1]; l++) {
			const struct lr_port *port =
				lr_node_port(topology, sw, topology->link_port[l]);
			double load = (double)loads[port - topology->ports];
			double share = load / lr_link_mbps(port->lanes, port->speed);

			peak.squares += load * share;
			peak.worst = LR_MAX(peak.worst, share);
		}
	}
	free(loads);
	return peak;
}

/* A lower peak does not count if it is paid for with more load overall. */
static bool is_worse(struct peak_load peak, struct peak_load other, struct peak_load factor)
{
	return peak.squares > other.squares * factor.squares ||
	       (peak.worst > other.worst * factor.worst && peak.squares > other.squares);
}

static void say(const struct lr_update_request *request, const char *text)
{
	if (request->route.log)
		request->route.log(request->route.context, LR_LOG_INFO, text);
}

/* Nothing but the engine knows how to choose SLs, and a file is to be followed as it is. */
static bool can_be_mended(const struct lr_routes *routes)
{
	return !routes->path_sl && strcmp(routes->engine, "file") != 0;
}

static bool was_asked_for(const struct lr_routes *routes, const char *engines)
{
	char asked[sizeof(routes->asked)];

	engines = engines && *engines ? engines : "auto";
	lr_clean_text(asked, sizeof(asked), engines, strlen(engines));
	return !routes->asked[0] || !strcmp(routes->asked, asked);
}

static bool is_one_switched_subnet(const struct lr_topology *topology)
{
	uint32_t *subnet = lr_alloc(topology->end_count, sizeof(*subnet));
	bool one = topology->switch_count && lr_find_subnets(topology, subnet) == 1;

	free(subnet);
	return one;
}

/* Without a switch order, nothing guarantees that a broadcast tree fits beside the routes. */
static bool leaves_room_for_multicast(struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	struct lr_group group = { .mlid = LR_FIRST_MLID,
				  .members =
					  lr_alloc(topology->end_count, sizeof(*group.members)) };
	struct lr_multicast *multicast = NULL;
	struct lr_error error;

	for (uint32_t e = 0; e < topology->end_count; e++)
		group.members[group.member_count++] =
			(struct lr_member){ topology->ends[e].guid, true };

	bool room = !lr_route_multicast(routes, &group, 1, NULL, &multicast, &error) &&
		    !multicast->split_count;

	lr_multicast_unref(multicast);
	free(group.members);
	return room;
}

/* A repair may have a loop among switch routes if `standard` has one, and no other flaw. */
static struct candidate try_repair(const struct lr_update_request *request,
				   struct lr_repair *repair, const struct lr_routes *standard)
{
	struct candidate repaired = { .routes = lr_repair(repair) };
	const struct lr_verdict *verdict = &repaired.verdict;
	struct lr_error refusal;

	if (!repaired.routes)
		return repaired;
	lr_verify(repaired.routes, &request->route.proof, &repaired.verdict);
	if (!verdict->verified || verdict->breaks_order || verdict->unreachable_switch ||
	    (verdict->credit_loop_switch && !lr_has_cycle(standard)) ||
	    lr_check_qos(&request->route.qos, repaired.routes, &refusal) ||
	    (!repaired.routes->switch_order && !leaves_room_for_multicast(repaired.routes)))
		drop(&repaired);
	return repaired;
}

static void adopt(struct lr_update *update, struct candidate *candidate, enum lr_update_kind kind)
{
	update->kind = kind;
	update->routes = candidate->routes;
	update->verdict = candidate->verdict;
	*candidate = (struct candidate){ 0 };
}

static void adopt_repair(struct lr_update *update, struct candidate *repaired,
			 const struct lr_routes *installed, const struct lr_routes *labels)
{
	lr_carry_labels(repaired->routes, labels);
	adopt(update, repaired,
	      lr_has_changes(repaired->routes, installed) ? LR_UPDATE_REPAIRED : LR_UPDATE_KEPT);
}

static int route_afresh(const struct lr_update_request *request, struct lr_update *update,
			struct lr_error *error)
{
	update->kind = LR_UPDATE_FRESH;
	if (!request->fresh)
		return lr_route(&request->route, &update->routes, &update->verdict, error);
	update->routes = lr_routes_ref(request->fresh);
	update->verdict.verified = true;
	return 0;
}

/* What the fabric has that an earlier one had not. */
struct growth {
	uint32_t old_hosts;
	uint32_t new_hosts;
	bool new_leaf;
};

static struct growth growth_since(const struct lr_topology *old, const struct lr_topology *topology)
{
	uint32_t *was_at = lr_match_switches(topology, old);
	struct growth growth = { 0 };

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint32_t now = lr_count_hosts(topology, sw);
		uint32_t before = was_at[sw] == LR_NONE ? 0 : lr_count_hosts(old, was_at[sw]);

		growth.old_hosts += LR_MIN(now, before);
		growth.new_hosts += now - LR_MIN(now, before);
		growth.new_leaf |= now && !before;
	}
	free(was_at);
	return growth;
}

/* How the fabric differs from the one of the installed tables, and from that of their baseline. */
struct change {
	const struct lr_routes *installed;
	struct lr_routes *baseline;
	bool gained;	/* links since the installed tables */
	bool lost;	/* likewise */
	bool grown;	/* links that the baseline never had */
	bool faulty;	/* links of the baseline are missing */
	bool populated; /* the hosts are no longer those that the engine planned for */
	bool crowded;	/* most hosts are new */
};

static struct change find_change(const struct lr_update_request *request)
{
	const struct lr_topology *topology = request->route.topology;
	const struct lr_routes *installed = request->route.installed;
	/* Of a baseline, only the reference count ever changes. */
	struct lr_routes *baseline =
		request->baseline ? request->baseline : (struct lr_routes *)installed;
	struct growth recent = growth_since(installed->topology, topology);
	struct growth overall = growth_since(baseline->topology, topology);
	uint32_t still = lr_count_shared_links(installed->topology, topology);
	uint32_t at_baseline = lr_count_shared_links(baseline->topology, topology);

	return (struct change){
		.installed = installed,
		.baseline = baseline,
		.gained = topology->link_count > still,
		.lost = installed->topology->link_count > still,
		.grown = topology->link_count > at_baseline,
		.faulty = baseline->topology->link_count > at_baseline,
		.populated = recent.new_hosts &&
			     (overall.new_leaf || overall.new_hosts > overall.old_hosts / 2),
		.crowded = LR_MIN(recent.new_hosts, overall.new_hosts) >
			   LR_MAX(recent.old_hosts, FEW_HOSTS),
	};
}

static bool is_outdone(const struct lr_update_request *request, const struct change *change,
		       const struct lr_routes *repaired, const struct lr_routes *fresh)
{
	struct peak_load ours = peak_load_of(repaired, request->route.proof.threads);
	struct peak_load theirs = peak_load_of(fresh, request->route.proof.threads);
	uint64_t entries = (uint64_t)fresh->topology->switch_count * fresh->lid_count;

	if (!change->grown)
		return is_worse(ours, theirs, change->populated ? AFTER_ARRIVALS : UNDER_REPAIR);
	return is_worse(ours, theirs, AFTER_GROWTH) ||
	       (!is_worse(theirs, ours, AFTER_GROWTH) &&
		lr_count_changes(fresh, repaired) * CHEAP_SHARE <= entries);
}

static uint32_t hops_between(const struct lr_routes *routes, uint64_t from_guid, uint64_t to_guid)
{
	uint32_t from = lr_find_end(routes->topology, from_guid);
	uint32_t to = lr_find_end(routes->topology, to_guid);

	if (from == LR_NONE || to == LR_NONE)
		return LR_NONE;

	struct lr_walker walker = { .topology = routes->topology, .routes = routes };
	struct lr_hop hops[LR_MAX_HOPS];
	struct lr_path path = { from,
				to,
				lr_path_dlid(routes, from, to),
				lr_path_sl(routes, from, to),
				LR_MAX_HOPS,
				.hops = hops };

	return lr_walk(&walker, &path) == LR_ARRIVES ? path.hop_count : LR_NONE;
}

/* The last host on a switch, or NULL. */
static const struct lr_end *some_host(const struct lr_topology *topology, uint32_t sw)
{
	for (uint32_t e = topology->first_end[sw + 1]; e-- > topology->first_end[sw];)
		if (topology->ends[e].kind == LR_DEST_HOST)
			return &topology->ends[e];
	return NULL;
}

/* A sample: each leaf sends to the next by GUID, and so each is sent to. */
static bool has_detours(const struct lr_routes *routes, const struct lr_routes *baseline)
{
	const struct lr_end *from = NULL;

	for (uint32_t sw = 0; sw < routes->topology->switch_count; sw++) {
		const struct lr_end *to = some_host(routes->topology, sw);

		if (from && to &&
		    hops_between(routes, from->guid, to->guid) >
			    hops_between(baseline, from->guid, to->guid))
			return true;
		from = to ? to : from;
	}
	return false;
}

/* Fresh tables for a part of the fabric will hardly be better than the baseline was for all of it.
 */
static bool deserves_second_opinion(const struct lr_update_request *request,
				    const struct change *change, const struct lr_repair *repair,
				    const struct lr_routes *repaired)
{
	uint32_t threads = request->route.proof.threads;

	if (change->grown || change->populated)
		return true;
	return change->faulty && (change->lost || change->gained) &&
	       (repair->weighed || has_detours(repaired, change->baseline)) &&
	       is_worse(peak_load_of(repaired, threads), peak_load_of(change->baseline, threads),
			UNDER_REPAIR);
}

/* The repair is proven, so it is no error that the engines have nothing to offer. */
static bool get_second_opinion(const struct lr_update_request *request, struct candidate *fresh)
{
	struct lr_error cause, remark;

	if (!lr_route(&request->route, &fresh->routes, &fresh->verdict, &cause))
		return true;
	lr_error_set(&remark, "the repair stays, with no fresh routes to compare: %s", cause.text);
	say(request, remark.text);
	return false;
}

static struct candidate repair_installed(const struct lr_update_request *request,
					 const struct change *change, struct lr_repair *repair)
{
	const struct lr_routes *base = change->gained ? change->baseline : change->installed;

	*repair = (struct lr_repair){ .topology = request->route.topology,
				      .base = base,
				      .installed = change->installed,
				      .order = base->switch_order,
				      .vl_map = base->vl_map,
				      .policy_sls = request->route.proof.policy_sls };

	struct candidate repaired = try_repair(request, repair, change->installed);

	/* Hosts that came during a fault gave the baseline routes that may not suit its order. */
	if (!repaired.routes && change->gained) {
		repair->distrust = true;
		repaired = try_repair(request, repair, change->installed);
	}
	if (!repaired.routes && !base->switch_order && !base->link_rank && !base->backbone) {
		uint32_t *inferred = lr_infer_order(base);

		repair->order = inferred;
		repair->distrust = true;
		if (inferred)
			repaired = try_repair(request, repair, change->installed);
		repair->order = NULL;
		free(inferred);
	}
	return repaired;
}

static int follow_change(const struct lr_update_request *request, struct lr_update *update,
			 struct lr_error *error)
{
	struct change change = find_change(request);
	struct candidate repaired = { 0 }, fresh = { 0 };
	struct lr_repair repair;
	int status = 0;

	if (!change.crowded)
		repaired = repair_installed(request, &change, &repair);
	if (!repaired.routes) {
		say(request, change.crowded ? "most hosts are new: routing afresh"
					    : "no safe repair was found: routing afresh");
		status = route_afresh(request, update, error);
	} else if (deserves_second_opinion(request, &change, &repair, repaired.routes) &&
		   get_second_opinion(request, &fresh) &&
		   is_outdone(request, &change, repaired.routes, fresh.routes)) {
		say(request, "fresh routes are clearly better balanced than repaired ones");
		adopt(update, &fresh, LR_UPDATE_FRESH);
	} else {
		adopt_repair(update, &repaired, change.installed, repair.base);
	}
	drop(&repaired);
	drop(&fresh);

	bool outgrown = change.grown || change.crowded ||
			(!change.faulty && (change.populated || update->kind == LR_UPDATE_FRESH));

	if (!status && !outgrown && can_be_mended(update->routes))
		update->baseline = lr_extend_baseline(change.baseline, update->routes);
	return status;
}

/* Returns what changes the fewest entries, under any order that comes to hand or none. */
static struct candidate repair_inherited(const struct lr_update_request *request,
					 const struct lr_routes *fresh)
{
	const struct lr_routes *inherited = request->inherited;
	uint32_t *inferred = lr_infer_order(inherited);
	const uint32_t *orders[] = { inherited->switch_order, fresh->switch_order, inferred, NULL };
	struct candidate best = { 0 };
	uint64_t fewest = UINT64_MAX;

	for (size_t i = 0; i < LR_COUNT(orders) && fewest; i++) {
		struct lr_repair repair = { .topology = request->route.topology,
					    .base = inherited,
					    .installed = inherited,
					    .order = orders[i],
					    .vl_map = fresh->vl_map,
					    .policy_sls = fresh->policy_sls,
					    .distrust = true };

		if (!orders[i] && i + 1 < LR_COUNT(orders))
			continue;

		struct candidate other = try_repair(request, &repair, fresh);
		uint64_t changes =
			other.routes ? lr_count_changes(other.routes, inherited) : fewest;

		/* An order makes later repairs certain, which is worth some changes. */
		if (orders[i] ? changes < fewest
			      : changes < fewest / 4 + !changes &&
					leaves_room_for_multicast(other.routes)) {
			drop(&best);
			best = other;
			fewest = changes;
		} else {
			drop(&other);
		}
	}
	free(inferred);
	return best;
}

static bool is_worth_keeping(const struct lr_update_request *request, const struct lr_routes *kept,
			     const struct lr_routes *fresh)
{
	const struct lr_routes *inherited = request->inherited;
	uint32_t threads = request->route.proof.threads;
	bool ours = inherited->switch_order || inherited->asked[0];

	return lr_count_changes(kept, inherited) * 2 < lr_count_changes(fresh, inherited) &&
	       !is_worse(peak_load_of(kept, threads), peak_load_of(fresh, threads),
			 ours ? UNDER_REPAIR : NOT_OURS);
}

static int take_over(const struct lr_update_request *request, struct lr_update *update,
		     struct lr_error *error)
{
	int status = route_afresh(request, update, error);

	if (status)
		return status;
	if (!lr_has_changes(update->routes, request->inherited)) {
		update->kind = LR_UPDATE_KEPT;
		return 0;
	}
	if (!can_be_mended(update->routes))
		return 0;

	struct candidate fresh = { update->routes, update->verdict };
	struct candidate kept = repair_inherited(request, fresh.routes);

	if (kept.routes && fresh.routes->path_lid && !kept.routes->path_lid)
		lr_choose_path_lids(kept.routes);
	if (kept.routes && is_worth_keeping(request, kept.routes, fresh.routes)) {
		adopt_repair(update, &kept, request->inherited, fresh.routes);
		drop(&fresh);
	}
	drop(&kept);
	return 0;
}

static bool engine_repairs(const struct lr_update_request *request, struct lr_update *update)
{
	const struct lr_routes *installed = request->route.installed;
	struct candidate repaired = { 0 };

	if (installed && installed->repairer)
		repaired.routes = lr_engine_repair(&request->route, &repaired.verdict);
	if (repaired.routes && !repaired.routes->host_order)
		lr_carry_host_order(repaired.routes, installed);
	if (repaired.routes)
		adopt(update, &repaired,
		      lr_has_changes(repaired.routes, installed) ? LR_UPDATE_REPAIRED
								 : LR_UPDATE_KEPT);
	drop(&repaired);
	return update->routes;
}

int lr_update_routes(const struct lr_update_request *request, struct lr_update *update,
		     struct lr_error *error)
{
	const struct lr_routes *installed = request->route.installed;
	const struct lr_routes *before = installed ? installed : request->inherited;
	bool continues = before && before->topology->switch_count &&
			 was_asked_for(before, request->route.engines) &&
			 is_one_switched_subnet(request->route.topology);
	int status;

	*update = (struct lr_update){ 0 };
	if (continues && engine_repairs(request, update))
		status = 0;
	else if (!continues || !can_be_mended(before))
		status = route_afresh(request, update, error);
	else if (installed)
		status = follow_change(request, update, error);
	else
		status = take_over(request, update, error);
	if (!status && !update->baseline)
		update->baseline = lr_routes_ref(update->routes);
	return status;
}

void lr_update_clear(struct lr_update *update)
{
	lr_routes_unref(update->routes);
	lr_routes_unref(update->baseline);
	lr_verdict_clear(&update->verdict);
	*update = (struct lr_update){ 0 };
}
