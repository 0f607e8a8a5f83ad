#include "libroute/engine/call.h"

#include "libroute/base/parallel.h"
#include "libroute/engine/load.h"
#include "libroute/formats/lfts.h"
#include "libroute/tables/figures.h"
#include "libroute/tables/score.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SCRATCH_ALIGNMENT = 64, MAX_LOG_LINES = 1000, LATEST_ABI_SOUGHT = 16 };

struct plugin {
	void *handle;
	const struct lr_engine *engine;
};

struct lr_host {
	const struct lr_job *job;
	struct lr_routes *routes;
	struct lr_output output;
	struct lr_pool scratch;
	uint32_t workers;
	uint32_t log_lines;
};

static int explain_missing_symbol(void *handle, struct lr_error *error)
{
	for (int abi = 0; abi <= LATEST_ABI_SOUGHT; abi++) {
		char symbol[32];

		snprintf(symbol, sizeof(symbol), "lr_engine_v%d", abi);
		if (dlsym(handle, symbol))
			return lr_fail(error, -ENOEXEC,
				       "built for engine ABI version %d, but this is version %d: "
				       "rebuild it against the installed libroute/engine.h",
				       abi, LR_ENGINE_ABI);
	}
	return lr_fail(error, -ENOEXEC,
		       "exports no " LR_ENGINE_SYMBOL
		       ", so it is no engine: see libroute-engine(3)");
}

static int check_engine(const struct plugin *plugin, struct lr_error *error)
{
	const struct lr_engine *engine = plugin->engine;

	if (!engine)
		return explain_missing_symbol(plugin->handle, error);
	if (!LR_HAS(engine, struct lr_engine, route) || !engine->route || !engine->name ||
	    !*engine->name)
		return lr_fail(error, -ENOEXEC,
			       LR_ENGINE_SYMBOL " lacks its size, name or route function");
	if (engine->default_lmc > LR_MAX_LMC)
		return lr_fail(error, -ENOEXEC, "asks for LMC %u, but the most is %d",
			       engine->default_lmc, LR_MAX_LMC);
	return 0;
}

static int open_plugin(struct plugin *plugin, const char *path, struct lr_error *error)
{
	/* Once loaded, an engine routes also when the process has no descriptor left. */
	plugin->handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
	if (!plugin->handle)
		return lr_fail(error, -ENOEXEC, "does not load: %s", dlerror());
	plugin->engine = dlsym(plugin->handle, LR_ENGINE_SYMBOL);

	int status = check_engine(plugin, error);

	if (status)
		dlclose(plugin->handle);
	return status;
}

static int describe(const struct lr_engine *engine, struct lr_engine_info *info,
		    struct lr_error *error)
{
	const char *const *names =
		LR_HAS(engine, struct lr_engine, option_help) ? engine->option_names : NULL;

	*info = (struct lr_engine_info){ engine->default_lmc, .option_count = names ? 0 : LR_NONE };
	snprintf(info->summary, sizeof(info->summary), "%s",
		 engine->summary ? engine->summary : "");
	for (uint32_t i = 0; names && names[i]; info->option_count = ++i) {
		if (i == LR_MAX_ENGINE_OPTIONS || strlen(names[i]) >= sizeof(info->options[i].name))
			return lr_fail(
				error, -ENOEXEC,
				"may declare up to %d options, with names of up to %zu bytes",
				LR_MAX_ENGINE_OPTIONS, sizeof(info->options->name) - 1);
		snprintf(info->options[i].name, sizeof(info->options[i].name), "%s", names[i]);
		if (engine->option_help && engine->option_help[i])
			snprintf(info->options[i].help, sizeof(info->options[i].help), "%s",
				 engine->option_help[i]);
	}
	return 0;
}

int lr_plugin_inspect(const char *path, struct lr_engine_info *info, struct lr_error *error)
{
	struct plugin plugin;
	int status = open_plugin(&plugin, path, error);

	if (status)
		return status;
	status = describe(plugin.engine, info, error);
	dlclose(plugin.handle);
	return status;
}

static void *or_new(void *table, bool create, size_t bytes)
{
	return table || !create ? table : lr_alloc(bytes, 1);
}

void *lr_output_table(const struct lr_job *job, struct lr_routes *routes, uint32_t which,
		      bool create)
{
	size_t bytes = which < LR_TABLE_COUNT ? lr_table_bytes(job, which) : 0;

	switch (which) {
	case LR_TABLE_PATH_LID:
		return routes->path_lid = or_new(routes->path_lid, create, bytes);
	case LR_TABLE_PATH_SL:
		return routes->path_sl = or_new(routes->path_sl, create, bytes);
	case LR_TABLE_SL2VL:
		return routes->sl2vl = or_new(routes->sl2vl, create, bytes);
	case LR_TABLE_HOST_ORDER:
		return routes->host_order = or_new(routes->host_order, create, bytes);
	case LR_TABLE_SWITCH_ORDER:
		return routes->switch_order = or_new(routes->switch_order, create, bytes);
	case LR_TABLE_VL_BY_PORT_KIND:
		return routes->vl_by_port_kind = or_new(routes->vl_by_port_kind, create, bytes);
	case LR_TABLE_LINK_RANK:
		return routes->link_rank = or_new(routes->link_rank, create, bytes);
	case LR_TABLE_BACKBONE:
		return routes->backbone = or_new(routes->backbone, create, bytes);
	default:
		return NULL;
	}
}

uint32_t lr_log_level(uint32_t level)
{
	return level < LR_LOG_INFO ? LR_LOG_WARNING : LR_MIN(level, LR_LOG_DEBUG);
}

static void serve_log(struct lr_host *host, uint32_t level, const char *text)
{
	char clean[1024];

	if (host->log_lines == MAX_LOG_LINES)
		return;
	lr_clean_text(clean, sizeof(clean), text, sizeof(clean));
	lr_job_log(host->job, lr_log_level(level), "%s: %s%s", host->routes->engine, clean,
		   ++host->log_lines == MAX_LOG_LINES ? " (further lines are dropped)" : "");
}

static void *serve_scratch(struct lr_host *host, uint64_t bytes)
{
	void *exact;

	/* Slower, but a sanitizer then sees where the block ends. */
	if (host->job->request->in_process && bytes &&
	    !posix_memalign(&exact, SCRATCH_ALIGNMENT, bytes))
		return lr_pool_keep(&host->scratch, memset(exact, 0, bytes));

	size_t padded = LR_MIN(bytes, SIZE_MAX - SCRATCH_ALIGNMENT) + SCRATCH_ALIGNMENT;
	uint8_t *block = lr_pool_alloc(&host->scratch, padded, 1);

	return block + -(uintptr_t)block % SCRATCH_ALIGNMENT;
}

static void serve_parallel_for(struct lr_host *host, uint32_t count,
			       void (*task)(void *context, uint32_t index, uint32_t worker),
			       void *context)
{
	lr_parallel_for(host->workers, count, task, context);
}

static uint32_t serve_cancelled(struct lr_host *host)
{
	return lr_job_cancelled(host->job);
}

static void serve_progress(struct lr_host *host, uint32_t done, uint32_t total)
{
	lr_job_progress(host->job, "routing", done, total);
}

static void *serve_table(struct lr_host *host, uint32_t which)
{
	return lr_output_table(host->job, host->routes, which, true);
}

static void serve_figure(struct lr_host *host, const char *name, int64_t value)
{
	lr_set_figure(host->routes, name, value);
}

static uint32_t serve_read_lft_dump(struct lr_host *host, const char *path)
{
	struct lr_routes *routes = host->routes;
	struct lr_error error;
	int status = lr_read_lfts(path, routes->topology, routes->lft, routes->lid_count, &error);

	/* Any other engine may go on to change the tables, and has paths and maps of its own. */
	if (!status && !strcmp(routes->engine, "file"))
		status = lr_load_side_dumps(host->job, path, routes, &error);
	if (!status)
		return LR_DONE;
	lr_clean_text(host->output.reason, sizeof(host->output.reason), error.text,
		      sizeof(error.text));
	return LR_FAILED;
}

static double serve_ebb(struct lr_host *host)
{
	const struct lr_routes *routes = host->routes;
	struct lr_routes base_lids = { .topology = routes->topology,
				       .lid_count = routes->lid_count,
				       .lft = routes->lft };

	return lr_quick_ebb(&base_lids, host->workers);
}

static int check_link_vls(const struct lr_engine *engine, const struct lr_job *job,
			  struct lr_error *error)
{
	const struct lr_topology *topology = job->request->topology;
	const struct lr_input *input = &job->input;

	for (uint32_t l = 0; LR_HAS(engine, struct lr_engine, min_vls) && l < input->link_count;
	     l++) {
		if (input->link_vls[l] >= engine->min_vls)
			continue;

		uint32_t sw = input->link_peer[input->link_reverse[l]];

		return lr_fail(error, -ENOTSUP,
			       "passed over: it needs %u data VLs on every trunk, and %s has %u: "
			       "see max_op_vls",
			       engine->min_vls,
			       lr_port_label(topology,
					     topology->nodes[sw].first_port + input->link_port[l])
				       .text,
			       input->link_vls[l]);
	}
	return 0;
}

static void start_from_installed(const struct lr_job *job, struct lr_routes *routes)
{
	memcpy(routes->lft, job->input.installed_lft,
	       (size_t)job->input.switch_count * routes->lid_count);
	for (uint32_t which = 0; which < LR_TABLE_COUNT; which++)
		if (job->installed[which] &&
		    (which != LR_TABLE_SL2VL || !job->installed[LR_TABLE_VL_BY_PORT_KIND]))
			memcpy(lr_output_table(job, routes, which, true), job->installed[which],
			       lr_table_bytes(job, which));
}

static int call(const struct lr_engine *engine, const struct lr_job *job, struct lr_routes *routes,
		struct lr_error *error)
{
	struct lr_host host = {
		.job = job,
		.routes = routes,
		.output = { .size = sizeof(host.output), .lft = routes->lft },
		.workers = lr_workers(job->request->proof.threads),
	};
	const struct lr_services services = {
		.size = sizeof(services),
		.workers = host.workers,
		.host = &host,
		.log = serve_log,
		.scratch = serve_scratch,
		.parallel_for = serve_parallel_for,
		.cancelled = serve_cancelled,
		.progress = serve_progress,
		.table = serve_table,
		.figure = serve_figure,
		.read_lft_dump = serve_read_lft_dump,
		.ebb = serve_ebb,
	};
	char reason[sizeof(host.output.reason) + 1];

	lr_clean_text(routes->engine, sizeof(routes->engine), engine->name, sizeof(routes->engine));
	routes->repairer = LR_HAS(engine, struct lr_engine, repair) && engine->repair;

	bool repairs = job->repairing && routes->repairer;

	if (repairs)
		start_from_installed(job, routes);

	uint32_t answer =
		(repairs ? engine->repair : engine->route)(&job->input, &host.output, &services);

	lr_pool_clear(&host.scratch);
	routes->host_order_count = host.output.host_order_count;
	if (answer == LR_DONE)
		return 0;
	lr_clean_text(reason, sizeof(reason), host.output.reason, sizeof(host.output.reason));
	return lr_fail(error, answer == LR_UNSUITABLE ? -ENOTSUP : -EIO, "%s: %s",
		       answer == LR_UNSUITABLE ? "declined" : "failed",
		       *reason ? reason : "it gave no reason");
}

int lr_plugin_call(const char *path, const struct lr_job *job, struct lr_routes *routes,
		   struct lr_error *error)
{
	struct plugin plugin;
	int status = open_plugin(&plugin, path, error);

	if (status)
		return status;
	status = check_link_vls(plugin.engine, job, error);
	if (!status)
		status = call(plugin.engine, job, routes, error);
	dlclose(plugin.handle);
	return status;
}
