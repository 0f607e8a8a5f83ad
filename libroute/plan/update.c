#include "libroute/plan/update.h"

#include "libroute/repair/carry.h"
#include "libroute/repair/paths.h"
#include "libroute/repair/repair.h"
#include "libroute/repair/rule.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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

static void say(const struct lr_update_request *request, const char *text)
{
	if (request->route.log)
		request->route.log(request->route.context, LR_LOG_INFO, text);
}

bool lr_can_be_mended(const struct lr_routes *routes)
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

bool lr_is_successor(const struct lr_route_request *request, struct lr_routes *routes,
		     const struct lr_routes *standard, struct lr_verdict *verdict)
{
	struct lr_error refusal;

	lr_verify(routes, &request->proof, verdict);
	return verdict->verified && !verdict->breaks_order && !verdict->unreachable_switch &&
	       (!verdict->credit_loop_switch || lr_has_cycle(standard)) &&
	       !lr_check_qos(&request->qos, routes, &refusal) &&
	       (routes->switch_order || leaves_room_for_multicast(routes));
}

static struct candidate try_repair(const struct lr_update_request *request,
				   struct lr_repair *repair, const struct lr_routes *standard)
{
	struct candidate repaired = { .routes = lr_repair(repair) };

	if (repaired.routes &&
	    !lr_is_successor(&request->route, repaired.routes, standard, &repaired.verdict))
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

/* How the links differ from those of the installed tables, and from those of their baseline. */
struct change {
	struct lr_routes *baseline;
	bool gained; /* since the installed tables */
	bool grown;  /* links that the baseline never had */
	bool faulty; /* links of the baseline are missing */
};

static struct change find_change(const struct lr_update_request *request)
{
	const struct lr_topology *topology = request->route.topology;
	const struct lr_routes *installed = request->route.installed;
	/* Of a baseline, only the reference count ever changes. */
	struct lr_routes *baseline =
		request->baseline ? request->baseline : (struct lr_routes *)installed;
	uint32_t at_baseline = lr_count_shared_links(baseline->topology, topology);

	return (struct change){
		.baseline = baseline,
		.gained =
			topology->link_count > lr_count_shared_links(installed->topology, topology),
		.grown = topology->link_count > at_baseline,
		.faulty = baseline->topology->link_count > at_baseline,
	};
}

static struct candidate repair_installed(const struct lr_update_request *request,
					 const struct lr_routes *base)
{
	const struct lr_routes *installed = request->route.installed;
	struct lr_repair repair = { .topology = request->route.topology,
				    .base = base,
				    .installed = installed,
				    .order = base->switch_order,
				    .vl_map = base->vl_map,
				    .room = request->room,
				    .policy_sls = request->route.proof.policy_sls };
	struct candidate repaired = try_repair(request, &repair, installed);

	/* A LID that had no owner during a fault may have entries that no longer suit. */
	repair.distrust = true;
	if (!repaired.routes)
		repaired = try_repair(request, &repair, installed);
	if (!repaired.routes && !base->switch_order && !base->link_rank && !base->backbone) {
		uint32_t *inferred = lr_infer_order(base);

		repair.order = inferred;
		if (inferred)
			repaired = try_repair(request, &repair, installed);
		free(inferred);
	}
	return repaired;
}

/* The end of an earlier topology that was cabled where this one is, or NULL. */
static const struct lr_end *predecessor_of(const struct lr_end *end, const struct lr_topology *old,
					   uint32_t was_at)
{
	const struct lr_end *predecessor = NULL;

	for (uint32_t e = old->first_end[was_at]; e < old->first_end[was_at + 1]; e++) {
		if (old->ends[e].lid == end->lid)
			return NULL;
		if (old->ends[e].switch_port == end->switch_port && old->ends[e].lid &&
		    old->ends[e].lmc == end->lmc)
			predecessor = &old->ends[e];
	}
	return predecessor;
}

/* A LID that is new on its switch takes over the routes that led to its port. NULL if none does. */
static struct lr_routes *pass_on_routes(const struct lr_routes *base, const struct lr_topology *old,
					const struct lr_topology *topology)
{
	uint32_t *was_at = lr_match_switches(topology, old);
	struct lr_routes *passed = NULL;

	for (uint32_t e = 0; e < topology->end_count; e++) {
		const struct lr_end *end = &topology->ends[e];
		bool stays = e < old->end_count && old->ends[e].lid == end->lid &&
			     old->ends[e].sw == was_at[end->sw];
		const struct lr_end *predecessor =
			stays || !end->lid || was_at[end->sw] == LR_NONE
				? NULL
				: predecessor_of(end, old, was_at[end->sw]);

		if (!predecessor || predecessor->lid + (1U << end->lmc) > base->lid_count)
			continue;
		if (!passed)
			passed = lr_routes_copy(base, base->topology, lr_top_lid(topology) + 1);
		for (uint32_t sw = 0; sw < base->topology->switch_count; sw++)
			memcpy(lr_lft(passed, sw) + end->lid, lr_lft(base, sw) + predecessor->lid,
			       1U << end->lmc);
	}
	free(was_at);
	return passed;
}

static int follow_change(const struct lr_update_request *request, struct lr_update *update,
			 struct lr_error *error)
{
	const struct lr_routes *installed = request->route.installed;
	struct change change = find_change(request);
	struct lr_routes *stopgap = change.faulty ? request->stopgap : NULL;
	const struct lr_routes *base = !change.gained ? installed
				       : stopgap      ? stopgap
						      : change.baseline;
	struct lr_routes *passed =
		pass_on_routes(base, installed->topology, request->route.topology);
	struct candidate repaired = repair_installed(request, passed ? passed : base);
	int status = 0;

	lr_routes_unref(passed);
	if (repaired.routes) {
		adopt_repair(update, &repaired, installed, base);
	} else {
		say(request, "no safe repair was found: routing afresh");
		status = route_afresh(request, update, error);
	}
	if (status || change.grown || !lr_can_be_mended(update->routes) ||
	    (!change.faulty && update->kind == LR_UPDATE_FRESH))
		return status;
	update->baseline = lr_extend_baseline(change.baseline, update->routes);
	update->stopgap = stopgap ? lr_extend_baseline(stopgap, update->routes) : NULL;
	return 0;
}

/* While links are missing, the baseline waits for them, unless it has another kind of rule. */
static int take_step(const struct lr_update_request *request, struct lr_update *update,
		     struct lr_error *error)
{
	struct change change = find_change(request);

	if (!lr_is_successor(&request->route, request->step, request->route.installed,
			     &update->verdict))
		return lr_fail(error, -EAGAIN, "the next tables do not pass the proof");
	update->kind = LR_UPDATE_REBALANCED;
	update->routes = lr_routes_ref(request->step);
	if (change.faulty && !change.baseline->vl_map == !request->step->vl_map &&
	    !change.baseline->switch_order == !request->step->switch_order) {
		update->baseline = lr_routes_ref(change.baseline);
		update->stopgap = lr_routes_ref(request->step);
	}
	return 0;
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
					    .find_backbone = !orders[i] && fresh->backbone,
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

/*
 * With other hosts or cables, `auto` may choose one VL where it once chose two. Tables that need
 * both could then only be emptied, so their engine stays, and any change is left to rebalancing.
 */
static void stay_with_engine(const struct lr_update_request *request, struct lr_update *update)
{
	struct lr_route_request route = request->route;
	struct candidate same = { 0 };
	struct lr_error none;

	route.engines = request->inherited->engine;
	if (!*route.engines || update->routes->vl_map ||
	    strcasecmp(update->routes->asked, "auto") != 0 || !lr_has_cycle(request->inherited))
		return;
	if (!lr_route(&route, &same.routes, &same.verdict, &none) && same.routes->vl_map) {
		memcpy(same.routes->asked, update->routes->asked, sizeof(same.routes->asked));
		lr_update_clear(update);
		adopt(update, &same, LR_UPDATE_FRESH);
	}
	drop(&same);
}

static int take_over(const struct lr_update_request *request, struct lr_update *update,
		     struct lr_error *error)
{
	int status = route_afresh(request, update, error);

	if (status)
		return status;
	stay_with_engine(request, update);
	if (!lr_has_changes(update->routes, request->inherited)) {
		update->kind = LR_UPDATE_KEPT;
		return 0;
	}
	if (!lr_can_be_mended(update->routes))
		return 0;

	struct candidate fresh = { update->routes, update->verdict };
	struct candidate kept = repair_inherited(request, fresh.routes);

	if (kept.routes && fresh.routes->path_lid && !kept.routes->path_lid)
		lr_choose_path_lids(kept.routes);
	if (kept.routes && lr_count_changes(kept.routes, request->inherited) * 2 <
				   lr_count_changes(fresh.routes, request->inherited)) {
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
			 request->route.topology->switch_count &&
			 lr_count_subnets(request->route.topology) == 1;
	int status;

	*update = (struct lr_update){ 0 };
	if (installed && request->step)
		status = take_step(request, update, error);
	else if (continues && engine_repairs(request, update))
		status = 0;
	else if (!continues || !lr_can_be_mended(before))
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
	lr_routes_unref(update->stopgap);
	lr_verdict_clear(&update->verdict);
	*update = (struct lr_update){ 0 };
}
