#include "libroute/engine/call.h"

#include "libroute/base/parallel.h"
#include "libroute/formats/lfts.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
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

int lr_plugin_inspect(const char *path, uint8_t *default_lmc, struct lr_error *error)
{
	struct plugin plugin;
	int status = open_plugin(&plugin, path, error);

	if (status)
		return status;
	*default_lmc = plugin.engine->default_lmc;
	dlclose(plugin.handle);
	return 0;
}

static void *or_new(void *table, bool create, size_t bytes)
{
	return table || !create ? table : lr_alloc(bytes, 1);
}

void *lr_output_table(const struct lr_job *job, struct lr_routes *routes, uint32_t which,
		      bool create, size_t *bytes)
{
	size_t switches = job->input.switch_count;

	*bytes = switches * job->input.dest_count;
	switch (which) {
	case LR_TABLE_PATH_LID:
		return routes->path_lid = or_new(routes->path_lid, create, *bytes);
	case LR_TABLE_PATH_SL:
		return routes->path_sl = or_new(routes->path_sl, create, *bytes);
	case LR_TABLE_SL2VL:
		*bytes = 0;
		for (uint32_t sw = 0; sw < switches; sw++)
			*bytes += lr_port_pairs(routes->topology, sw) * sizeof(uint64_t);
		return routes->sl2vl = or_new(routes->sl2vl, create, *bytes);
	case LR_TABLE_HOST_ORDER:
		*bytes = job->input.dest_count * sizeof(uint32_t);
		return routes->host_order = or_new(routes->host_order, create, *bytes);
	case LR_TABLE_SWITCH_ORDER:
		*bytes = switches * sizeof(uint32_t);
		return routes->switch_order = or_new(routes->switch_order, create, *bytes);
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
	size_t bytes;

	return lr_output_table(host->job, host->routes, which, true, &bytes);
}

static void serve_figure(struct lr_host *host, const char *name, int64_t value)
{
	struct lr_routes *routes = host->routes;
	struct lr_figure figure = { .value = value };
	uint32_t at = 0;

	lr_clean_text(figure.name, sizeof(figure.name), name, sizeof(figure.name));
	while (at < routes->figure_count && strcmp(routes->figures[at].name, figure.name) != 0)
		at++;
	if (at == LR_MAX_FIGURES)
		return;
	routes->figures[at] = figure;
	routes->figure_count += at == routes->figure_count;
}

static uint32_t serve_read_lft_dump(struct lr_host *host, const char *path)
{
	struct lr_routes *routes = host->routes;
	struct lr_error error;

	if (!lr_read_lfts(path, routes->topology, routes->lft, routes->lid_count, &error))
		return LR_DONE;
	lr_clean_text(host->output.reason, sizeof(host->output.reason), error.text,
		      sizeof(error.text));
	return LR_FAILED;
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
	};
	char reason[sizeof(host.output.reason) + 1];

	lr_clean_text(routes->engine, sizeof(routes->engine), engine->name, sizeof(routes->engine));

	uint32_t answer = engine->route(&job->input, &host.output, &services);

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
	status = call(plugin.engine, job, routes, error);
	dlclose(plugin.handle);
	return status;
}
