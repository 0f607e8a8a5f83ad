#include "libroute/engine/route.h"

#include "libroute/engine/accept.h"
#include "libroute/engine/call.h"
#include "libroute/engine/child.h"
#include "libroute/engine/choose.h"
#include "libroute/engine/engines.h"
#include "libroute/engine/replay.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *or_auto(const char *engines)
{
	return engines && *engines ? engines : "auto";
}

static int check_one_subnet(const struct lr_topology *topology, struct lr_error *error)
{
	uint32_t *subnet = lr_alloc(topology->end_count, sizeof(*subnet));
	uint32_t count = lr_find_subnets(topology, subnet);
	uint32_t example[2] = { 0 };

	for (uint32_t e = topology->end_count; e--;)
		if (subnet[e] < LR_COUNT(example))
			example[subnet[e]] = e;
	free(subnet);
	if (count <= 1)
		return 0;
	return lr_fail(error, -EINVAL,
		       "the topology holds %u separate subnets (no cable leads from %s to %s): "
		       "route each on its own",
		       count, lr_end_label(topology, example[0]).text,
		       lr_end_label(topology, example[1]).text);
}

static bool hosts_have_several_lids(const struct lr_topology *topology)
{
	for (uint32_t e = 0; e < topology->end_count; e++)
		if (topology->ends[e].kind == LR_DEST_HOST && topology->ends[e].lmc)
			return true;
	return false;
}

static int try_engine(const struct lr_engine_list *list, const struct lr_candidate *candidate,
		      const struct lr_job *job, struct lr_routes **result,
		      struct lr_verdict *verdict, struct lr_error *error)
{
	int status = lr_candidate_check_file(candidate, error);

	if (status)
		return status;

	struct lr_routes *routes = lr_routes_new(job->request->topology, 0);

	status = candidate->ours || job->request->in_process
			 ? lr_plugin_call(candidate->path, job, routes, error)
			 : lr_child_call(list->directory, candidate->path, job, routes, error);
	if (!status)
		status = lr_accept(job, routes, verdict, error);
	if (!status)
		status = lr_check_qos(&job->request->qos, routes, error);
	if (routes->repairer)
		routes->repairer = candidate - list->candidates + 1;
	if (status)
		lr_routes_unref(routes);
	else
		*result = routes;
	return status;
}

/* Whether the site's QoS classes have two VLs each on the trunks; if not, it is logged why. */
static bool may_pair_vls(const struct lr_job *job, const char *engine)
{
	struct lr_topology *topology = job->request->topology;
	struct lr_routes routes = { .topology = topology, .vl_map = lr_vl_map_paired(topology) };
	struct lr_error cause;

	snprintf(routes.engine, sizeof(routes.engine), "%s", engine);

	int status = lr_check_qos(&job->request->qos, &routes, &cause);

	if (status)
		lr_job_log(job, LR_LOG_INFO, "%s keeps to one VL: %s", engine, cause.text);
	lr_vl_map_unref(routes.vl_map);
	return !status;
}

static int try_candidate(const struct lr_engine_list *list, const struct lr_candidate *candidate,
			 const struct lr_job *job, struct lr_routes **result,
			 struct lr_verdict *verdict, struct lr_error *error)
{
	if (!candidate->searches || may_pair_vls(job, candidate->name))
		return try_engine(list, candidate, job, result, verdict, error);

	struct lr_job on_one_vl = *job;
	uint8_t *vls = memset(lr_alloc(job->input.link_count, 1), 1, job->input.link_count);

	on_one_vl.input.link_vls = vls;

	int status = try_engine(list, candidate, &on_one_vl, result, verdict, error);

	free(vls);
	return status;
}

/* Returns what to say after the outcome, for the caller to free. */
static char *save_input(const struct lr_candidate *candidate, const struct lr_job *job, int status)
{
	struct lr_error error;
	char *path;

	if (!job->request->replay_dir || status == -ENOTSUP || status == -ENOENT)
		return lr_format("%s", "");

	char *remark = lr_replay_save(job, candidate->name, &path, &error)
			       ? lr_format(" (input not saved: %s)", error.text)
			       : lr_format(" (input saved for engine-runner in %s)", path);

	free(path);
	return remark;
}

/* A credit loop can be long. It is cut, so that the engines after it still get their say. */
static void add_story(struct lr_error *story, uint32_t engines_left, const char *name,
		      const char *outcome, const char *remark)
{
	size_t used = strlen(story->text);
	size_t share = (sizeof(story->text) - used) / engines_left;
	size_t frame = strlen("; : ...") + strlen(name) + strlen(remark);
	char shown[sizeof(story->text)];

	lr_clean_text(shown, LR_MAX(share, frame + 80) - frame, outcome, strlen(outcome));

	char *text = lr_format("%s%s: %s%s%s", used ? "; " : "", name, shown,
			       strlen(shown) < strlen(outcome) ? "..." : "", remark);

	lr_clean_text(story->text + used, sizeof(story->text) - used, text, strlen(text));
	free(text);
}

/* Once an engine of `auto` has succeeded, the others are its rivals. */
static bool is_wanted(const struct lr_job *job, const struct lr_contest *contest,
		      const struct lr_candidate *candidate)
{
	if (!contest->count)
		return true;
	return candidate->automatic && !(candidate->searches && lr_is_tree(job, contest)) &&
	       !lr_is_unbeatable(job, contest->entries[0].routes);
}

static int try_engines(const struct lr_engine_list *list, const struct lr_job *job,
		       struct lr_routes **routes, struct lr_verdict *verdict,
		       struct lr_error *error)
{
	struct lr_error story = { "" };
	struct lr_contest contest = { 0 };
	int status = 0;

	for (uint32_t i = 0; i < list->count && is_wanted(job, &contest, &list->candidates[i]);
	     i++) {
		const struct lr_candidate *candidate = &list->candidates[i];
		struct lr_contestant *entry = &contest.entries[contest.count];
		struct lr_error outcome;

		status = try_candidate(list, candidate, job, &entry->routes, verdict, &outcome);
		if (!status) {
			entry->verdict = *verdict;
			*verdict = (struct lr_verdict){ 0 };
			if (++contest.count == LR_MAX_COMPARED || !candidate->automatic)
				break;
			continue;
		}
		if (lr_job_cancelled(job))
			break;

		char *remark = save_input(candidate, job, status);

		add_story(&story, list->count - i, candidate->name, outcome.text, remark);
		if (i + 1 < list->count)
			lr_job_log(job, LR_LOG_DEBUG, "engine %s: %s%s; trying %s", candidate->name,
				   outcome.text, remark, candidate[1].name);
		free(remark);
	}
	if (status && lr_job_cancelled(job)) {
		lr_contest_clear(&contest);
		return lr_fail(error, -ECANCELED, "routing was cancelled");
	}
	if (!contest.count) {
		*error = story;
		return status;
	}

	struct lr_contestant best = lr_choose(job, &contest);

	lr_verdict_clear(verdict);
	*verdict = best.verdict;
	*routes = best.routes;
	snprintf((*routes)->why, sizeof((*routes)->why), "%s", story.text);
	return 0;
}

static int route_subnet(const struct lr_engine_list *list, const struct lr_route_request *request,
			struct lr_routes **routes, struct lr_verdict *verdict,
			struct lr_error *error)
{
	struct lr_job job;

	if (!request->topology->switch_count) {
		*routes = lr_routes_new(request->topology, 0);
		snprintf((*routes)->engine, sizeof((*routes)->engine), "none");
		verdict->verified = true;
		return 0;
	}
	if (request->replayed)
		return try_engines(list, request->replayed, routes, verdict, error);

	int status = lr_job_init(&job, request, error);

	if (!status)
		status = try_engines(list, &job, routes, verdict, error);
	lr_job_clear(&job);
	return status;
}

int lr_route(const struct lr_route_request *request, struct lr_routes **routes,
	     struct lr_verdict *verdict, struct lr_error *error)
{
	const char *asked = or_auto(request->engines);
	struct lr_engine_list list;

	*routes = NULL;
	*verdict = (struct lr_verdict){ 0 };

	int status = lr_engine_list_parse(&list, asked, hosts_have_several_lids(request->topology),
					  request->fall_back, error);

	if (!status)
		status = check_one_subnet(request->topology, error);
	if (!status)
		status = route_subnet(&list, request, routes, verdict, error);
	if (!status)
		lr_clean_text((*routes)->asked, sizeof((*routes)->asked), asked, strlen(asked));
	if (!status && request->log && request->options && *request->options)
		lr_inspect_engines(request, NULL, &(uint8_t){ 0 }, &(struct lr_error){ "" });
	lr_engine_list_clear(&list);
	return status;
}

struct lr_routes *lr_engine_repair(const struct lr_route_request *request,
				   struct lr_verdict *verdict)
{
	const struct lr_routes *installed = request->installed;
	struct lr_routes *routes = NULL;
	struct lr_engine_list list;
	struct lr_job job = { 0 };
	struct lr_error error;

	if (!lr_engine_list_parse(&list, or_auto(request->engines),
				  hosts_have_several_lids(installed->topology), request->fall_back,
				  &error) &&
	    installed->repairer <= list.count && !lr_job_init(&job, request, &error)) {
		const struct lr_candidate *candidate = &list.candidates[installed->repairer - 1];

		job.repairing = true;

		int status = try_engine(&list, candidate, &job, &routes, verdict, &error);

		if (!status) {
			memcpy(routes->asked, installed->asked, sizeof(routes->asked));
			memcpy(routes->why, installed->why, sizeof(routes->why));
		} else if (!lr_job_cancelled(&job)) {
			char *remark = save_input(candidate, &job, status);

			lr_job_log(&job, status == -ENOTSUP ? LR_LOG_INFO : LR_LOG_WARNING,
				   "repair by engine %s: %s%s", candidate->name, error.text,
				   remark);
			free(remark);
		}
	}
	lr_job_clear(&job);
	lr_engine_list_clear(&list);
	return routes;
}

static int inspect(const struct lr_engine_list *list, const struct lr_candidate *candidate,
		   bool in_process, struct lr_engine_info *info, struct lr_error *error)
{
	struct lr_error cause;
	int status = lr_candidate_check_file(candidate, &cause);

	if (!status)
		status = candidate->ours || in_process
				 ? lr_plugin_inspect(candidate->path, info, &cause)
				 : lr_child_inspect(list->directory, candidate->path, info, &cause);
	return status ? lr_fail(error, status, "engine %s: %s", candidate->name, cause.text) : 0;
}

static void describe_engine(FILE *help, const char *engine, const struct lr_engine_info *info)
{
	char name[sizeof(info->options->name)], text[sizeof(info->summary)];

	lr_clean_text(text, sizeof(text), info->summary, sizeof(info->summary));
	fprintf(help, "  %s: %s\n", engine, text);
	for (uint32_t i = 0; info->option_count != LR_NONE && i < info->option_count; i++) {
		lr_clean_text(name, sizeof(name), info->options[i].name, sizeof(name));
		lr_clean_text(text, sizeof(text), info->options[i].help,
			      sizeof(info->options[i].help));
		fprintf(help, "    %-26s %s\n", name, text);
	}
}

static bool may_take(const struct lr_engine_info *info, const char *key)
{
	for (uint32_t i = 0; info->option_count != LR_NONE && i < info->option_count; i++)
		if (!strncmp(info->options[i].name, key, sizeof(info->options[i].name)))
			return true;
	return info->option_count == LR_NONE;
}

int lr_inspect_engines(const struct lr_route_request *request, FILE *help, uint8_t *default_lmc,
		       struct lr_error *error)
{
	struct lr_engine_list list;
	int status = lr_engine_list_parse(&list, or_auto(request->engines), false, false, error);
	struct lr_engine_info *infos = lr_alloc(list.count, sizeof(*infos));

	if (help)
		fputs("\nEngines, and the engine_options that they take:\n", help);
	for (uint32_t i = 0; i < list.count && !status; i++) {
		status = inspect(&list, &list.candidates[i], request->in_process, &infos[i], error);
		if (!status && help)
			describe_engine(help, list.candidates[i].name, &infos[i]);
	}
	for (const char *const *key = request->options; !status && key && *key; key += 2) {
		uint32_t i = 0;

		while (i < list.count && !may_take(&infos[i], *key))
			i++;
		if (i == list.count)
			lr_job_log(&(struct lr_job){ .request = request }, LR_LOG_WARNING,
				   "no engine of the list \"%s\" takes the option \"%s\", so it "
				   "does nothing",
				   or_auto(request->engines), *key);
	}
	*default_lmc = status ? 0 : infos->default_lmc;
	free(infos);
	lr_engine_list_clear(&list);
	return status;
}
