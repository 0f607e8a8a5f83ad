#include "command/dry_run.h"

#include "command/answers.h"
#include "command/selection.h"
#include "command/what_if.h"
#include "config/policy.h"
#include "libroute/plan/outage.h"
#include "libroute/plan/renaming.h"
#include "libroute/tables/figures.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char *const pattern_names[] = { [LR_RANDOM] = "random",
					     [LR_SHIFT] = "shift",
					     [LR_RING] = "ring",
					     [LR_ALL_TO_ALL] = "all-to-all" };

/* Adds the verdict on the plan or else on what was refused, and then `error` too. */
static void add_outcome(json_t *report, const struct lr_topology *topology,
			const struct lr_plan *plan, const struct lr_verdict *refused,
			const struct lr_error *error)
{
	if (!plan)
		json_object_set_new(report, "error", json_text(error->text));
	json_add_counts(report, topology);
	json_add_verdict(report, topology, plan ? &plan->verdict : refused);
}

static struct lr_plan *judge(const struct dry_run *run, struct lr_routes *routes,
			     struct lr_multicast *multicast)
{
	struct lr_installed installed = { .routes = routes, .multicast = multicast };
	struct lr_plan_options options = run->options;
	struct lr_plan *plan;
	struct lr_error error;

	options.mode = LR_VERIFY_ONLY;
	lr_plan_make(routes->topology, &run->policy, &installed, &options, &plan, &error);
	return plan;
}

static json_t *json_paths_at_fault(const struct dry_run *run, const struct lr_renaming *renaming)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < renaming->fault_count; i++) {
		const struct lr_given_path *path = &run->paths->paths[renaming->at_fault[i]];
		char *text = lr_describe_path(run->topology, run->paths, path);

		json_array_append_new(
			list, json_pack("{s:i, s:o}", "line", path->line, "path", json_text(text)));
		free(text);
	}
	return list;
}

/* Takes over the plan of the usual routes. Without a result, `refused` and `error` say why. */
static struct lr_plan *follow_paths(json_t *report, const struct dry_run *run,
				    struct lr_plan *usual, struct lr_verdict *refused,
				    struct lr_error *error)
{
	struct lr_renaming renaming;
	struct lr_plan *plan = NULL;
	int failure = lr_rename_paths(usual->routes, run->paths, true, &renaming, error);

	if (failure && run->unproven) {
		lr_renaming_clear(&renaming);
		failure = lr_rename_paths(usual->routes, run->paths, false, &renaming, error);
	}
	if (failure)
		json_object_set_new(report, "paths_at_fault", json_paths_at_fault(run, &renaming));
	else if (!lr_check_qos(&run->policy.qos, renaming.routes, error))
		plan = judge(run, renaming.routes, NULL);
	refused->credit_loop = renaming.deadlocks;
	lr_renaming_clear(&renaming);
	lr_plan_unref(usual);
	return plan;
}

static struct lr_plan *plan_afresh(json_t *report, const struct dry_run *run)
{
	struct lr_plan_options options = run->options;
	struct lr_verdict refused = { 0 };
	struct lr_error error = { "nothing is left of the fabric" };
	struct lr_plan *plan = NULL;

	options.flags |= LR_WITHOUT_WRITES;
	options.refused = &refused;
	if (run->topology->end_count)
		lr_plan_make(run->topology, &run->policy, NULL, &options, &plan, &error);
	if (refused.refused && run->unproven)
		plan = judge(run, refused.refused, NULL);
	if (plan && run->paths)
		plan = follow_paths(report, run, plan, &refused, &error);
	add_outcome(report, run->topology, plan, &refused, &error);
	if (plan && !plan->verdict.verified)
		json_object_set_new(report, "unproven", json_true());
	lr_verdict_clear(&refused);
	return plan;
}

static void add_routes(json_t *report, const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	json_t *figures = json_object();
	uint32_t lids = 0;

	for (uint32_t i = 0; i < routes->figure_count; i++) {
		json_object_set_new(figures, routes->figures[i].name,
				    json_integer(routes->figures[i].value));
		/* LID 0 has an entry too. */
		if (!strcmp(routes->figures[i].name, "lft_entries"))
			json_object_set_new(figures, "lft_entries_needed",
					    json_integer(1 + lr_count_lids_used(routes, true)));
	}
	for (const struct lr_end *end = topology->ends; end < topology->ends + topology->end_count;
	     end++)
		lids += end->lid ? 1U << end->lmc : 0;
	json_merge(report, json_pack("{s:o, s:o, s:i, s:i, s:i, s:o}", "engine",
				     json_text(routes->engine), "why", json_text(routes->why),
				     "lids", lids, "top_lid", lr_top_lid(topology), "lft_blocks",
				     topology->switch_count * (routes->lid_count / LR_LFT_BLOCK),
				     "figures", figures));
	json_object_set_new(report, "compared", json_compared(routes));
}

/* The tables before any failure. Those that are installed are proven as they were written. */
static struct lr_plan *report_whole(json_t *report, const struct dry_run *run)
{
	struct lr_plan *plan =
		run->installed ? lr_plan_ref(run->installed) : plan_afresh(report, run);

	if (!plan)
		return NULL;
	if (run->installed) {
		struct lr_plan *judged = judge(run, plan->written, plan->multicast);

		json_add_counts(report, plan->topology);
		json_add_verdict(report, plan->topology, &judged->verdict);
		lr_plan_unref(judged);
	}

	add_routes(report, plan->written);
	if (!run->config->partition_config_file && !run->config->qos && !lr_uses_vls(plan->written))
		return plan;

	struct policy *policy = policy_new(run->config, plan->topology, run->policy.manager_guid);

	json_add_policy_tables(report, policy, plan->written, run->with_partitions);
	policy_unref(policy);
	return plan;
}

/* What is scored, before and after a failure alike. Its hosts are ends of `topology`. */
struct job {
	const struct lr_topology *topology;
	struct lr_score_options options;
};

static json_t *json_job_score(const struct job *job, const struct lr_routes *routes)
{
	struct lr_score_options options = job->options;
	uint32_t *hosts = lr_alloc(options.host_count + 1, sizeof(*hosts));

	options.hosts = options.hosts ? hosts : NULL;
	options.host_count = 0;
	for (uint32_t i = 0; options.hosts && i < job->options.host_count; i++) {
		uint32_t end = lr_find_present_end(routes->topology,
						   job->topology->ends[job->options.hosts[i]].guid);

		if (end != LR_NONE)
			hosts[options.host_count++] = end;
	}

	json_t *score = json_score(routes, &options);

	if (options.hosts || options.pattern != LR_RANDOM)
		json_merge(score, json_pack("{s:s, s:i}", "pattern", pattern_names[options.pattern],
					    "hosts",
					    options.hosts ? options.host_count
							  : routes->topology->host_count));
	free(hosts);
	return score;
}

/* Returns the number of hosts among them. A node that failed is not cut off. */
static uint32_t list_cut_off(json_t *list, const struct lr_topology *whole,
			     const struct lr_topology *rest, const struct lr_target *victims,
			     uint32_t count)
{
	uint32_t hosts = 0;

	for (const struct lr_end *end = whole->ends; end < whole->ends + whole->end_count; end++) {
		bool listed =
			end->port != LR_NONE && lr_find_present_end(rest, end->guid) == LR_NONE;

		for (uint32_t i = 0; listed && i < count; i++)
			listed = victims[i].port != LR_NONE ||
				 victims[i].node != whole->ports[end->port].node;
		if (listed)
			json_array_append_new(list, json_port(whole, end->port));
		hosts += listed && end->kind == LR_DEST_HOST;
	}
	return hosts;
}

static void add_repair(json_t *report, const struct job *job, const struct lr_plan *before,
		       const struct lr_plan *after)
{
	static const char *const kinds[] = { [LR_UPDATE_FRESH] = "routed afresh",
					     [LR_UPDATE_KEPT] = "kept",
					     [LR_UPDATE_REPAIRED] = "repaired" };
	const struct lr_transition *transition = &after->transition;
	uint32_t switch_count = after->topology->switch_count, touched = 0;
	uint32_t writes = lr_plan_write_count(after);
	bool *written = lr_alloc(switch_count, sizeof(*written));

	for (uint32_t i = 0; i < writes; i++) {
		touched += !written[transition->writes[i].sw];
		written[transition->writes[i].sw] = true;
	}
	free(written);
	json_merge(report,
		   json_pack("{s:o, s:o, s:s, s:o, s:i, s:i, s:i, s:i}", "engine",
			     json_text(after->routes->engine), "why", json_text(after->routes->why),
			     "tables", kinds[after->kind], "score",
			     json_job_score(job, after->written), "blocks", writes, "blocks_total",
			     switch_count * (before->written->lid_count / LR_LFT_BLOCK),
			     "switches_written", touched, "waves", transition->wave_count));
}

static struct lr_plan *report_failure(json_t *report, const struct dry_run *run,
				      const struct job *job, const struct lr_plan *before,
				      const struct lr_victims *victims)
{
	struct lr_topology *rest = lr_topology_after(before->topology, victims->items,
						     victims->count, run->policy.manager_guid);
	json_t *failed = json_array(), *cut_off = json_array();
	uint32_t hosts = list_cut_off(cut_off, run->topology, rest, victims->items, victims->count);
	struct lr_plan_options options = run->options;
	struct lr_verdict refused = { 0 };
	struct lr_plan *after;
	struct lr_error error;

	for (uint32_t i = 0; i < victims->count; i++)
		json_array_append_new(failed, json_victim(run->topology, victims->items[i]));
	json_merge(report, json_pack("{s:o, s:o, s:i}", "failed", failed, "cut_off", cut_off,
				     "hosts_cut_off", hosts));
	options.refused = &refused;
	lr_plan_after(before, rest, &run->policy, &options, &after, &error);
	add_outcome(report, rest, after, &refused, &error);
	if (after)
		add_repair(report, job, before, after);
	json_object_set_new(report, "harmless", json_boolean(after && !hosts));
	lr_verdict_clear(&refused);
	lr_topology_unref(rest);
	return after;
}

static bool is_cancelled(const struct dry_run *run)
{
	return run->options.cancel && atomic_load(run->options.cancel);
}

static int find_pattern(const char *name, enum lr_pattern *pattern, struct lr_error *error)
{
	for (*pattern = 0; *pattern < LR_COUNT(pattern_names); ++*pattern)
		if (!name || !strcasecmp(name, pattern_names[*pattern]))
			return 0;
	return lr_fail(error, -EINVAL,
		       "no pattern \"%.64s\": choose random, shift, ring or all-to-all", name);
}

/* Adds the scores and the failures that are asked for, and leaves `*plan` at the last plan. */
static int report_traffic(json_t *report, const struct dry_run *run, enum lr_pattern pattern,
			  struct lr_plan **plan, struct lr_error *error)
{
	struct lr_plan *before = *plan;
	/* A LID means what the file says, if it says any. */
	const struct lr_topology *named =
		lr_top_lid(run->topology) ? run->topology : before->topology;
	struct job job = {
		named, { .pattern = pattern, .unit_mbps = lr_fastest_trunk(before->topology) }
	};
	struct lr_victims victims = { 0 };
	uint32_t *hosts = NULL;
	int failure = 0;

	if (run->hosts->count)
		failure = select_hosts(named, run->hosts, &hosts, &job.options.host_count, error);
	if (!failure && run->fail->count)
		failure =
			lr_name_victims(named, run->fail->items, run->fail->count, &victims, error);
	job.options.hosts = hosts;
	if (!failure && run->options.progress)
		run->options.progress(run->options.context, "scoring", 0, 0);
	if (!failure)
		json_object_set_new(report, "score", json_job_score(&job, before->written));
	if (!failure && victims.count && !is_cancelled(run)) {
		json_t *after = json_object();

		*plan = report_failure(after, run, &job, before, &victims);
		json_object_set_new(report, "failure", after);
		lr_plan_unref(before);
	}
	if (!failure && *plan && run->fail_each)
		json_add_each_failure(report, run, *plan);
	free(victims.items);
	free(hosts);
	return failure;
}

int dry_run_report(const struct dry_run *run, json_t **report, struct lr_plan **last,
		   struct lr_error *error)
{
	const char *engines = run->policy.engines;
	enum lr_pattern pattern;
	int failure = find_pattern(run->pattern, &pattern, error);

	*report = json_pack("{s:o, s:o, s:i}", "engine", json_text(engines), "asked",
			    json_text(engines), "lmc", run->policy.lmc);
	*last = failure || is_cancelled(run) ? NULL : report_whole(*report, run);
	if (*last && (run->score || run->fail->count || run->fail_each) && !is_cancelled(run))
		failure = report_traffic(*report, run, pattern, last, error);
	if (!failure && is_cancelled(run))
		failure = lr_fail(error, -ECANCELED, "the dry run was cancelled");
	if (failure) {
		json_decref(*report);
		*report = NULL;
	}
	return failure;
}

/* On a daemon's view: with its settings and drains, and from its tables if it has any. */
int query_route(const struct view *view, const struct request *request, json_t **result,
		struct lr_error *error)
{
	const struct snapshot *snapshot = view->snapshot;
	struct dry_run run = {
		.topology = view->topology,
		.installed = snapshot->plan,
		.config = view->config,
		.policy = plan_request(view->config, view->drains, view->drain_count),
		.options = { .threads = view->config->engine_threads, .cancel = request->cancel },
		.fail = &request->fail,
		.score = request->score,
		.hosts = &request->hosts,
		.pattern = request->pattern,
		.with_partitions = request->rank >= RANK_GROUP,
	};
	struct lr_plan *last = NULL;

	run.policy.fall_back = true;
	run.policy.reassign_lids = false;
	run.policy.groups = view->groups;
	run.policy.group_count = view->group_count;
	if (snapshot->local_end != LR_NONE)
		run.policy.manager_guid = view->topology->ends[snapshot->local_end].guid;
	for (uint32_t e = 0; run.installed && e < view->topology->end_count; e++)
		run.policy.lmc = LR_MAX(run.policy.lmc, view->topology->ends[e].lmc);

	int failure = run.installed ? 0 : lr_settle_lmc(&run.policy, error);

	if (!failure)
		failure = dry_run_report(&run, result, &last, error);
	lr_plan_unref(last);
	plan_request_clear(&run.policy);
	return failure;
}
