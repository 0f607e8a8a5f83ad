#include "libroute/proof/verify.h"

#include "libroute/base/parallel.h"
#include "libroute/proof/ranks.h"
#include "libroute/proof/rows.h"
#include "libroute/proof/violations.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXAMPLES_OF_A_KIND = 3 };

static const char SWITCH_LOOP[] = "credit loop with routes from or to switches";

static bool breaks_order(const struct lr_routes *routes, const struct lr_cdg *cdg)
{
	return routes->switch_order && !lr_cdg_obeys(cdg, routes->switch_order);
}

bool lr_trees_obey_order(const struct lr_routes *routes, const struct lr_multicast *multicast)
{
	struct lr_cdg *cdg = lr_cdg_new(routes->topology, LR_CABLES_ALL, NULL, 1);

	lr_cdg_add_multicast(cdg, multicast, 1);

	bool obeyed = lr_cdg_obeys(cdg, routes->switch_order);

	lr_cdg_free(cdg);
	return obeyed;
}

static bool is_flawless_by_order(const struct lr_routes *routes,
				 const struct lr_proof_options *options)
{
	return routes->switch_order &&
	       (!options->multicast || lr_trees_obey_order(routes, options->multicast)) &&
	       lr_prove_by_order(routes, lr_workers(options->threads));
}

static bool scan(const struct lr_routes *routes, enum lr_lid_kinds kinds, uint32_t threads,
		 struct lr_cdg *cdg)
{
	struct lr_columns columns = lr_columns_of(routes, kinds);
	bool sound = lr_scan_rows(&columns, lr_workers(threads), cdg);

	lr_columns_clear(&columns);
	return sound;
}

/* Unless it is to be `whole`, it leaves the hosts' LIDs out if the rest has a cycle already. */
static struct lr_cdg *scan_on_vls(const struct lr_columns *others,
				  const struct lr_proof_options *options, uint16_t sls, bool whole)
{
	const struct lr_routes *routes = others->routes;
	struct lr_cdg *cdg = lr_cdg_new(routes->topology, LR_CABLES_ALL, routes->vl_map, sls);

	lr_scan_rows(others, lr_workers(options->threads), cdg);
	if (options->multicast)
		lr_cdg_add_multicast(cdg, options->multicast, sls);
	if (whole || !lr_cdg_has_cycle(cdg))
		scan(routes, LR_HOST_LIDS, options->threads, cdg);
	return cdg;
}

/* One VL is tried first, as it is cheaper. A cycle that spares the hosts' LIDs is only a warning.
 */
static bool is_proven_by_rows(const struct lr_routes *routes,
			      const struct lr_proof_options *options, uint16_t sls,
			      struct lr_verdict *verdict)
{
	struct lr_cdg *hosts = lr_cdg_new(routes->topology, LR_CABLES_ALL, NULL, 1);
	struct lr_cdg *all = lr_cdg_new(routes->topology, LR_CABLES_ALL, NULL, 1);
	struct lr_columns others = lr_columns_of(routes, LR_OTHER_LIDS);
	bool proven = scan(routes, LR_HOST_LIDS, options->threads, hosts);

	proven &= lr_scan_rows(&others, lr_workers(options->threads), all);
	lr_cdg_merge(all, hosts->next);
	verdict->breaks_order = breaks_order(routes, all);
	if (options->multicast) {
		lr_cdg_add_multicast(hosts, options->multicast, 1);
		lr_cdg_merge(all, hosts->next);
	}
	if (proven && lr_cdg_has_cycle(all)) {
		bool spares_hosts = !routes->path_sl && !lr_cdg_has_cycle(hosts);

		if (lr_vl_map_use(routes->vl_map, sls).separates) {
			lr_cdg_free(all);
			all = scan_on_vls(&others, options, sls, !spares_hosts);
		}
		if (lr_cdg_has_cycle(all))
			proven = verdict->credit_loop_switch =
				spares_hosts && lr_other_lids_arrive(&others) &&
				lr_report_cycle(verdict, all, SWITCH_LOOP, false);
	}
	lr_cdg_free(all);
	lr_cdg_free(hosts);
	lr_columns_clear(&others);
	return proven;
}

/* The quick proofs let every packet use every SL, so they also rule out the warnings about SLs. */
static bool is_proven_quickly(const struct lr_routes *routes,
			      const struct lr_proof_options *options, struct lr_verdict *verdict)
{
	uint16_t sls = lr_uses_vls(routes) ? lr_routes_sls(routes) | options->policy_sls : 1;

	return !lr_vl_map_use(routes->vl_map, sls).drops &&
	       (is_flawless_by_order(routes, options) ||
		is_proven_by_rows(routes, options, sls, verdict));
}

static void report_losses(const struct lr_trace *trace, bool loops, bool refusal,
			  struct lr_verdict *verdict)
{
	uint32_t shown = 0;

	for (uint32_t e = 0; e < trace->routes->topology->end_count; e++) {
		const struct lr_loss *loss = &trace->losses[e].first[loops][refusal];

		if (loss->lid && shown++ < EXAMPLES_OF_A_KIND)
			lr_report_loss(verdict, trace->routes, loss, refusal);
	}
	verdict->forwarding_loop |= loops && shown;
}

static void find_violations(const struct lr_routes *routes, const struct lr_proof_options *options,
			    struct lr_verdict *verdict)
{
	struct lr_trace trace = {
		.routes = routes,
		.workers = lr_workers(options->threads),
		.manager = options->manager_guid
				   ? lr_find_end(routes->topology, options->manager_guid)
				   : LR_NONE,
		.path_sls = routes->path_sl,
		.fixed_sls = (lr_uses_vls(routes) ? options->policy_sls : 0) | !routes->path_sl,
	};

	lr_trace_run(&trace);
	verdict->unreachable = trace.lost_host_pairs;
	verdict->unreachable_switch = trace.lost_other_pairs;
	for (int loops = 0; loops < 2; loops++) {
		report_losses(&trace, loops, true, verdict);
		report_losses(&trace, loops, false, verdict);
	}

	lr_cdg_merge(trace.other_cdg, trace.host_cdg->next);
	verdict->breaks_order |= breaks_order(routes, trace.other_cdg);
	verdict->credit_loop = lr_report_cycle(verdict, trace.host_cdg, "credit loop", true);
	if (options->multicast && !verdict->credit_loop) {
		lr_cdg_add_multicast(trace.host_cdg, options->multicast, trace.fixed_sls | 1);
		lr_cdg_merge(trace.other_cdg, trace.host_cdg->next);
		verdict->credit_loop = lr_report_cycle(verdict, trace.host_cdg,
						       "credit loop with multicast", true);
	}
	verdict->credit_loop_switch = verdict->credit_loop ||
				      lr_report_cycle(verdict, trace.other_cdg, SWITCH_LOOP, false);
	lr_trace_clear(&trace);
}

static bool warn_of_loop(struct lr_trace trace, uint32_t threads, const char *heading,
			 struct lr_verdict *verdict)
{
	trace.workers = lr_workers(threads);
	trace.manager = LR_NONE;
	lr_trace_run(&trace);

	bool found = lr_report_cycle(verdict, trace.host_cdg, heading, false);

	lr_trace_clear(&trace);
	return found;
}

/* NCCL and UCX take their SL from their own settings, most often 0, and never ask the SA. */
static void warn_of_fixed_sls(const struct lr_routes *routes, uint32_t threads,
			      struct lr_verdict *verdict)
{
	for (uint32_t sls = lr_routes_sls(routes); sls; sls &= sls - 1) {
		struct lr_trace trace = { .routes = routes, .fixed_sls = sls & -sls };
		char heading[96];

		snprintf(heading, sizeof(heading),
			 "credit loop if applications use SL %d instead of asking the SA",
			 __builtin_ctz(sls));
		if (warn_of_loop(trace, threads, heading, verdict))
			return;
	}
}

/* A connection uses one SL both ways, whatever the engine chose for the way back. */
static void warn_of_reply_sls(const struct lr_routes *routes, uint32_t threads,
			      struct lr_verdict *verdict)
{
	struct lr_trace trace = { .routes = routes, .path_sls = true, .reply_sls = true };

	warn_of_loop(trace, threads, "credit loop if replies use the SL of their request", verdict);
}

static bool has_refusal(const struct lr_verdict *verdict)
{
	return verdict->violation_count && verdict->violations[0].refusal;
}

void lr_verify(const struct lr_routes *routes, const struct lr_proof_options *options,
	       struct lr_verdict *verdict)
{
	static const struct lr_proof_options defaults = { 0 };

	*verdict = (struct lr_verdict){ 0 };
	if (!options)
		options = &defaults;
	if (is_proven_quickly(routes, options, verdict)) {
		verdict->verified = true;
		return;
	}
	find_violations(routes, options, verdict);
	verdict->verified = !has_refusal(verdict);
	if (verdict->verified && routes->path_sl) {
		warn_of_fixed_sls(routes, options->threads, verdict);
		warn_of_reply_sls(routes, options->threads, verdict);
	}
}

void lr_verdict_clear(struct lr_verdict *verdict)
{
	for (uint32_t i = 0; i < verdict->violation_count; i++) {
		free(verdict->violations[i].channels);
		free(verdict->violations[i].text);
	}
	free(verdict->violations);
	lr_routes_unref(verdict->refused);
	*verdict = (struct lr_verdict){ 0 };
}

struct lr_cdg *lr_cdg_of_routes(const struct lr_routes *routes)
{
	struct lr_cdg *cdg = lr_cdg_least(routes->topology, LR_CABLES_ALL, routes->vl_map,
					  lr_routes_sls(routes));
	_Atomic uint64_t *kept = routes->dependencies;

	if (kept) {
		lr_cdg_merge(cdg, kept);
		return cdg;
	}
	scan(routes, LR_HOST_LIDS | LR_OTHER_LIDS, 0, cdg);

	_Atomic uint64_t *copy =
		lr_copy(cdg->next, (size_t)cdg->row_count * cdg->words, sizeof(*copy));

	if (!atomic_compare_exchange_strong(&((struct lr_routes *)routes)->dependencies, &kept,
					    copy))
		free(copy);
	return cdg;
}

static bool has_cycle_with(const struct lr_routes *routes, const struct lr_multicast *multicast)
{
	struct lr_cdg *cdg = lr_cdg_of_routes(routes);

	if (multicast)
		lr_cdg_add_multicast(cdg, multicast, cdg->sls);

	bool cycle = lr_cdg_has_cycle(cdg);

	lr_cdg_free(cdg);
	return cycle;
}

bool lr_has_cycle(const struct lr_routes *routes)
{
	return has_cycle_with(routes, NULL);
}

int lr_verify_multicast(const struct lr_routes *routes, const struct lr_multicast *multicast,
			struct lr_error *error)
{
	struct lr_proof_options options = { .multicast = multicast,
					    .policy_sls = routes->policy_sls };
	struct lr_verdict verdict = { 0 };
	int status = 0;

	/* Verified routes obey their switch order, so trees that obey it need no look at the LFTs.
	 */
	if ((routes->switch_order && lr_trees_obey_order(routes, multicast)) ||
	    !has_cycle_with(routes, multicast))
		return 0;
	find_violations(routes, &options, &verdict);
	if (has_refusal(&verdict))
		status = lr_fail(error, -EINVAL, "%s", verdict.violations[0].text);
	lr_verdict_clear(&verdict);
	return status;
}
