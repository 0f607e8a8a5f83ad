#include "command/dry_run.h"

#include "command/answers.h"
#include "config/policy.h"
#include "libroute/plan/outage.h"

#include <errno.h>
#include <stdlib.h>

/* Adds the verdict, and `error` if it returns NULL. */
static struct lr_plan *make_plan(json_t *report, struct lr_topology *topology,
				 const struct lr_policy *policy,
				 const struct lr_installed *installed,
				 struct lr_plan_options options)
{
	struct lr_error error = { "nothing is left of the fabric" };
	struct lr_verdict refused = { 0 };
	struct lr_plan *plan = NULL;

	options.refused = &refused;
	if (!topology->end_count ||
	    lr_plan_make(topology, policy, installed, &options, &plan, &error))
		json_object_set_new(report, "error", json_text(error.text));
	json_add_counts(report, topology);
	json_add_verdict(report, topology, plan ? &plan->verdict : &refused);
	lr_verdict_clear(&refused);
	return plan;
}

static void add_routes(json_t *report, const struct lr_routes *routes)
{
	const struct lr_topology *topology = routes->topology;
	json_t *figures = json_object();
	uint32_t lids = 0;

	for (uint32_t i = 0; i < routes->figure_count; i++)
		json_object_set_new(figures, routes->figures[i].name,
				    json_integer(routes->figures[i].value));
	for (const struct lr_end *end = topology->ends; end < topology->ends + topology->end_count;
	     end++)
		lids += end->lid ? 1U << end->lmc : 0;
	json_merge(report, json_pack("{s:o, s:o, s:i, s:i, s:i, s:o}", "engine",
				     json_text(routes->engine), "why", json_text(routes->why),
				     "lids", lids, "top_lid", lr_top_lid(topology), "lft_blocks",
				     topology->switch_count * (routes->lid_count / LR_LFT_BLOCK),
				     "figures", figures));
}

/* The tables before any failure. Those that are installed are proven as they were written. */
static struct lr_plan *report_whole(json_t *report, const struct dry_run *run)
{
	struct lr_plan_options options = run->options;
	struct lr_plan *plan;

	if (run->installed) {
		options.mode = LR_VERIFY_ONLY;
		lr_plan_unref(
			make_plan(report, run->installed->topology, &run->policy,
				  &(struct lr_installed){ .routes = run->installed->written,
							  .multicast = run->installed->multicast },
				  options));
		plan = lr_plan_ref(run->installed);
	} else {
		options.flags |= LR_WITHOUT_WRITES;
		plan = make_plan(report, run->topology, &run->policy, NULL, options);
	}
	if (!plan)
		return NULL;

	struct policy *policy = policy_new(run->config, plan->topology, run->policy.manager_guid);

	add_routes(report, plan->written);
	json_add_policy_tables(report, policy, plan->written, run->with_partitions);
	policy_unref(policy);
	if (!run->score && !run->fail->count)
		return plan;
	if (options.progress)
		options.progress(options.context, "scoring", 0, 0);
	json_object_set_new(report, "score", json_score(plan->written));
	return plan;
}

static int find_victims(const struct lr_topology *topology, const struct name_list *names,
			struct lr_target *victims, struct lr_error *error)
{
	for (uint32_t i = 0; i < names->count; i++) {
		int failure = lr_name_victim(topology, names->items[i], &victims[i], error);

		if (failure)
			return failure;
	}
	return 0;
}

static json_t *json_victims(const struct lr_topology *whole, const struct lr_target *victims,
			    uint32_t count)
{
	json_t *list = json_array();

	for (const struct lr_target *victim = victims; count--; victim++) {
		json_t *entry = victim->port == LR_NONE ? json_node(whole, victim->node)
							: json_port(whole, victim->port);

		if (victim->port != LR_NONE)
			json_object_set_new(entry, "peer",
					    json_port(whole, whole->ports[victim->port].peer));
		json_array_append_new(list, entry);
	}
	return list;
}

static bool is_present(const struct lr_topology *topology, uint64_t port_guid)
{
	uint32_t end = lr_find_end(topology, port_guid);

	return end != LR_NONE && topology->ends[end].port != LR_NONE;
}

/* Returns the number of hosts among them. A node that failed is not cut off. */
static uint32_t list_cut_off(json_t *list, const struct lr_topology *whole,
			     const struct lr_topology *rest, const struct lr_target *victims,
			     uint32_t count)
{
	uint32_t hosts = 0;

	for (const struct lr_end *end = whole->ends; end < whole->ends + whole->end_count; end++) {
		bool listed = end->port != LR_NONE && !is_present(rest, end->guid);

		for (uint32_t i = 0; listed && i < count; i++)
			listed = victims[i].port != LR_NONE ||
				 victims[i].node != whole->ports[end->port].node;
		if (listed)
			json_array_append_new(list, json_port(whole, end->port));
		hosts += listed && end->kind == LR_DEST_HOST;
	}
	return hosts;
}

static void add_repair(json_t *report, const struct lr_plan *before, const struct lr_plan *after)
{
	static const char *const kinds[] = { [LR_UPDATE_FRESH] = "routed afresh",
					     [LR_UPDATE_KEPT] = "kept",
					     [LR_UPDATE_REPAIRED] = "repaired" };
	const struct lr_transition *transition = &after->transition;
	uint32_t switch_count = after->topology->switch_count, touched = 0;
	uint32_t writes = transition->first_write[transition->wave_count];
	bool *written = lr_alloc(switch_count, sizeof(*written));

	for (uint32_t i = 0; i < writes; i++) {
		touched += !written[transition->writes[i].sw];
		written[transition->writes[i].sw] = true;
	}
	free(written);
	json_merge(report,
		   json_pack("{s:o, s:o, s:s, s:o, s:i, s:i, s:i, s:i}", "engine",
			     json_text(after->routes->engine), "why", json_text(after->routes->why),
			     "tables", kinds[after->kind], "score", json_score(after->written),
			     "blocks", writes, "blocks_total",
			     switch_count * (before->written->lid_count / LR_LFT_BLOCK),
			     "switches_written", touched, "waves", transition->wave_count));
}

static struct lr_plan *report_failure(json_t *report, const struct dry_run *run,
				      const struct lr_plan *before, const struct lr_target *victims)
{
	struct lr_policy policy = run->policy;
	struct lr_plan_options options = run->options;
	uint32_t count = run->fail->count;
	struct lr_topology *rest =
		lr_topology_after(before->topology, victims, count, policy.manager_guid);
	json_t *cut_off = json_array();
	uint32_t hosts = list_cut_off(cut_off, run->topology, rest, victims, count);

	json_merge(report, json_pack("{s:o, s:o, s:i}", "failed",
				     json_victims(run->topology, victims, count), "cut_off",
				     cut_off, "hosts_cut_off", hosts));
	if (!is_present(rest, policy.manager_guid))
		policy.manager_guid = 0;
	options.flags |= LR_PORTS_AS_FOUND;

	struct lr_plan *after = make_plan(report, rest, &policy, &before->installed, options);

	if (after)
		add_repair(report, before, after);
	json_object_set_new(report, "harmless", json_boolean(after && !hosts));
	lr_topology_unref(rest);
	return after;
}

static bool is_cancelled(const struct dry_run *run)
{
	return run->options.cancel && atomic_load(run->options.cancel);
}

int dry_run_report(const struct dry_run *run, json_t **report, struct lr_plan **last,
		   struct lr_error *error)
{
	const char *engines = run->policy.engines;
	struct lr_target victims[MOST_NAMES];
	int failure = 0;

	*report = json_pack("{s:o, s:o, s:i}", "engine", json_text(engines), "asked",
			    json_text(engines), "lmc", run->policy.lmc);
	*last = is_cancelled(run) ? NULL : report_whole(*report, run);
	if (*last && run->fail->count && !is_cancelled(run)) {
		struct lr_plan *before = *last;
		json_t *after = json_object();

		/* A LID means what the file says, if it says any. */
		failure = find_victims(lr_top_lid(run->topology) ? run->topology : before->topology,
				       run->fail, victims, error);
		*last = failure ? NULL : report_failure(after, run, before, victims);
		json_object_set_new(*report, "failure", after);
		lr_plan_unref(before);
	}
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

	int failure = run.installed ? 0 : plan_request_set_lmc(&run.policy, error);

	if (!failure)
		failure = dry_run_report(&run, result, &last, error);
	lr_plan_unref(last);
	plan_request_clear(&run.policy);
	return failure;
}
