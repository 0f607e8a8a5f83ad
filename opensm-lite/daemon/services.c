#include "daemon/services.h"

#include "base/json.h"
#include "control/http.h"
#include "control/server.h"
#include "daemon/api.h"
#include "daemon/facts.h"
#include "libroute/tables/score.h"
#include "mad/local_port.h"
#include "store/traffic.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

enum { HANG_UP_CHECK_MS = 200 };
enum { LONG_REPLY = 1 << 20, SAMPLE_BATCH = 1024, SAMPLE_DELAY_MS = 500, LOADS_DELAY_MS = 500 };

struct services {
	struct event_base *base;
	struct loop *loop;
	struct log *log;
	struct manager *manager; /* NULL unless started */
	const char *port_name;
	struct control_server *control;
	struct http_server *http;
	struct api *api;
	struct perf *perf;
	struct loop_timer *loads_timer;
	struct loop_timer *sample_timer;
	struct loop_timer *hang_up_timer;
	struct counter_sample samples[SAMPLE_BATCH];
	uint32_t sample_count;
	struct job *jobs;
	struct event_record events[VIEW_KEPT_EVENTS]; /* a ring */
	uint64_t event_us[VIEW_KEPT_EVENTS];	      /* when each came, by the monotonic clock */
	uint64_t event_count;
};

/* One request: parsed on a worker, queried on a worker, then acted on and answered. */
struct job {
	struct services *services;
	struct job *prev, *next;
	struct control_client *client;
	enum control_rank rank;
	uid_t user;
	char *text;
	size_t length;
	json_t *message; /* the request borrows from it */
	struct request request;
	atomic_bool cancel;
	struct view view;
	json_t *result;
	struct change change;
	char *reply;
};

/* One that was stamped while the wall clock was ahead is dated by its age. */
static struct event_record kept_event(const struct services *services, uint32_t place)
{
	struct event_record event = services->events[place];
	int64_t age_ms =
		(int64_t)((loop_now_us(services->loop) - services->event_us[place]) / US_PER_MS);
	int64_t then_ms = loop_wall_ms(services->loop) - age_ms;

	if (event.wall_ms > then_ms + (int64_t)(US_PER_S / US_PER_MS))
		event.wall_ms = then_ms;
	return event;
}

static void take_view(const struct services *services, uint32_t needs, struct view *view)
{
	facts_gather(services->manager, services->perf, services->port_name,
		     loop_wall_ms(services->loop), view);
	view->list_local_ports = local_port_list_manageable;
	if (needs & NEEDS_REGISTRY)
		sa_export(manager_sa(services->manager), &view->registry);
	if (needs & NEEDS_GROUPS)
		view->groups =
			sa_multicast_groups(manager_sa(services->manager), &view->group_count);
	if (needs & NEEDS_EVENTS) {
		view->event_count = LR_MIN(services->event_count, VIEW_KEPT_EVENTS);
		view->events = lr_alloc(view->event_count, sizeof(*view->events));
		for (uint64_t i = 0, first = services->event_count - view->event_count;
		     i < view->event_count; i++)
			view->events[i] = kept_event(services, (first + i) % VIEW_KEPT_EVENTS);
	}
}

static void end_job(struct job *job)
{
	if (job->services->control) {
		control_reply(job->client, job->reply);
		job->reply = NULL;
	}
	DL_DELETE(job->services->jobs, job);
	json_decref(job->message);
	json_decref(job->result);
	change_clear(&job->change);
	view_clear(&job->view);
	free(job->reply);
	free(job);
}

static void refuse(struct job *job, enum control_fault fault, const char *text)
{
	job->reply = control_format_error(fault, text);
	end_job(job);
}

static void run_conclusion(void *context)
{
	struct job *job = context;

	command_conclude(&job->request, &job->view, &job->change, job->result);
	job->reply = control_format_result(json_incref(job->result));
	view_clear(&job->view);
}

static void concluded(void *job)
{
	end_job(job);
}

static void acted(void *context, const struct lr_error *error)
{
	struct job *job = context;
	const struct manager *manager = job->services->manager;

	if (!error && manager && job->request.command->conclude) {
		take_view(job->services, 0, &job->view);
		loop_run(job->services->loop, job->request.command->worker, run_conclusion,
			 concluded, job);
		return;
	}
	if (!error && manager && job->change.kind == CHANGE_REBALANCE)
		json_merge(job->result, json_rebalancing(&manager_status(manager)->balance));
	if (!error && job->change.kind == CHANGE_TENANT)
		json_merge(job->result, json_tenant_edit(&job->change.tenant));
	job->reply = error ? control_format_error(FAULT_FABRIC, error->text)
			   : control_format_result(json_incref(job->result));
	end_job(job);
}

static void run_query(void *context)
{
	struct job *job = context;
	struct lr_error error;
	int failure = command_run(&job->request, &job->view, &job->result, &job->change, &error);

	if (failure) {
		job->reply = control_format_error(
			command_blames_fabric(failure) ? FAULT_FABRIC : FAULT_REQUEST, error.text);
	} else if (!job->change.kind) {
		job->reply = control_format_result(job->result);
		job->result = NULL;
	}
	/* These can take long to free. */
	view_clear(&job->view);
	if (!job->request.command->conclude) {
		json_decref(job->message);
		job->message = NULL;
	}
	/* The JSON of a long reply took ten times its length, which the heap would keep. */
	if (job->reply && strnlen(job->reply, LONG_REPLY) == LONG_REPLY)
		malloc_trim(0);
}

void services_make_change(struct manager *manager, struct change *change,
			  struct manager_reply reply)
{
	if (change->kind == CHANGE_SWEEP)
		manager_sweep(manager, reply);
	else if (change->kind == CHANGE_RELOAD)
		manager_reload(manager, reply);
	else if (change->kind == CHANGE_HANDOVER)
		manager_handover(manager, reply);
	else if (change->kind == CHANGE_TENANT)
		manager_edit_tenant(manager, &change->tenant, reply);
	else if (change->kind == CHANGE_FORGET)
		manager_forget(manager, &change->forgotten, reply);
	else if (change->kind == CHANGE_REBALANCE)
		manager_rebalance(manager, reply);
	else
		manager_change_drains(manager, &change->drains, reply);
}

static void queried(void *context)
{
	struct job *job = context;
	struct manager *manager = job->services->manager;

	if (job->reply || !manager)
		end_job(job);
	else
		services_make_change(manager, &job->change, (struct manager_reply){ acted, job });
}

static void parse(void *context)
{
	struct job *job = context;
	struct lr_error error;

	if (control_parse_request(job->text, job->length, &job->message, &error) ||
	    command_parse(json_text_at(job->message, "command"),
			  json_object_get(job->message, "arguments"), job->rank, &job->request,
			  &error)) {
		job->reply = control_format_error(FAULT_REQUEST, error.text);
		json_decref(job->message);
		job->message = NULL;
	}
	free(job->text);
}

/* A what-if may run an engine for minutes, and the next one waits for it. */
static void cancel_unwanted(void *context)
{
	struct services *services = context;
	struct job *job;

	DL_FOREACH (services->jobs, job) {
		if (!services->control || control_client_hung_up(job->client))
			atomic_store(&job->cancel, true);
		else
			loop_timer_start(services->hang_up_timer, HANG_UP_CHECK_MS * US_PER_MS);
	}
}

/* `error` is that of a look at the fabric. */
static void start_query(void *context, const struct lr_error *error)
{
	struct job *job = context;
	struct services *services = job->services;

	if (!services->manager) {
		end_job(job);
	} else if (error) {
		refuse(job, FAULT_FABRIC, error->text);
	} else if (job->request.look && !manager_is_at_rest(services->manager)) {
		refuse(job, FAULT_FABRIC, "the fabric is still changing");
	} else {
		job->request.cancel = &job->cancel;
		job->request.user = job->user;
		if (job->request.command->worker == WORKER_WHAT_IF)
			cancel_unwanted(services);
		take_view(services, job->request.command->needs, &job->view);
		loop_run(services->loop, job->request.command->worker, run_query, queried, job);
	}
}

/* Returns whether start_query will be called once the fabric has been looked at. */
static bool look_first(struct manager *manager, struct job *job)
{
	uint32_t needs = job->request.command->needs;
	struct manager_reply reply = { start_query, job };

	if ((needs & WANTS_PKEYS) && job->rank != RANK_GUEST &&
	    manager_read_back(manager, &job->view.strays, reply))
		return true;
	return (needs & NEEDS_FABRIC) && manager_snapshot(manager) &&
	       manager_look_afresh(manager, reply);
}

static void parsed(void *context)
{
	struct job *job = context;
	struct manager *manager = job->services->manager;

	if (job->reply || !manager)
		end_job(job);
	else if (job->request.look)
		manager_look(manager, (struct manager_reply){ start_query, job });
	else if (!look_first(manager, job))
		start_query(job, NULL);
}

static void serve(void *context, struct control_client *client, char *request, size_t length)
{
	struct services *services = context;
	struct job *job = lr_alloc(1, sizeof(*job));

	job->services = services;
	job->client = client;
	job->rank = control_client_rank(client);
	job->user = control_client_user(client);
	job->text = request;
	job->length = length;
	DL_PREPEND(services->jobs, job);
	loop_run(services->loop, WORKER_QUERY, parse, parsed, job);
}

struct scrape {
	struct services *services;
	struct view view;
	char *text;
	size_t length;
};

static void write_metrics(void *context)
{
	struct scrape *scrape = context;
	FILE *out = lr_open_text(&scrape->text, &scrape->length);

	command_write_metrics(&scrape->view, out);
	fclose(out);
	view_clear(&scrape->view);
}

static void metrics_written(void *context)
{
	struct scrape *scrape = context;

	if (scrape->services->http)
		http_deliver(scrape->services->http, scrape->text, scrape->length);
	else
		free(scrape->text);
	free(scrape);
}

static void metrics_wanted(void *context)
{
	struct scrape *scrape = lr_alloc(1, sizeof(*scrape));

	scrape->services = context;
	take_view(scrape->services, 0, &scrape->view);
	loop_run(scrape->services->loop, WORKER_REPORT, write_metrics, metrics_written, scrape);
}

static void save_samples(void *context)
{
	struct services *services = context;

	if (services->sample_count)
		store_add_samples(manager_store(services->manager), services->samples,
				  services->sample_count);
	services->sample_count = 0;
	loop_timer_stop(services->sample_timer);
}

static void counter_changed(void *context, uint64_t node_guid, uint8_t port, enum counter counter,
			    uint64_t total)
{
	struct services *services = context;
	struct counter_sample *sample = &services->samples[services->sample_count++];

	*sample =
		(struct counter_sample){ node_guid, loop_wall_ms(services->loop), total, port, "" };
	snprintf(sample->counter, sizeof(sample->counter), "%s", counter_name(counter));
	if (services->sample_count == SAMPLE_BATCH)
		save_samples(services);
	else if (services->sample_count == 1)
		loop_timer_start(services->sample_timer, SAMPLE_DELAY_MS * US_PER_MS);
}

static void round_ended(void *context, struct counter_table *table)
{
	const struct services *services = context;

	recorder_add_round(store_recorder(manager_store(services->manager)), table);
}

static void count_loads(void *routes)
{
	lr_routes_loads(routes);
}

static void loads_counted(void *routes)
{
	lr_routes_unref(routes);
}

/* Once the fabric is quiet, so that the first `trace` after a change is as quick as the rest. */
static void prepare_loads(void *context)
{
	struct services *services = context;
	const struct snapshot *snapshot = manager_snapshot(services->manager);

	if (snapshot && snapshot->routes && !snapshot->routes->loads &&
	    manager_status(services->manager)->phase == PHASE_IDLE)
		loop_run(services->loop, WORKER_REPORT, count_loads, loads_counted,
			 lr_routes_ref(snapshot->routes));
}

struct services *services_new(struct event_base *base, struct loop *loop, struct log *log)
{
	struct services *services = lr_alloc(1, sizeof(*services));

	json_object_seed(0); /* before there are threads */
	services->base = base;
	services->loop = loop;
	services->log = log;
	services->loads_timer = loop_timer_new(loop, prepare_loads, services);
	services->sample_timer = loop_timer_new(loop, save_samples, services);
	services->hang_up_timer = loop_timer_new(loop, cancel_unwanted, services);
	return services;
}

void services_start(struct services *services, struct manager *manager, const char *port_name)
{
	const struct config *config = manager_config(manager);
	struct control_options control = { .state_dir = config->state_dir,
					   .owner = geteuid(),
					   .patience_ms = CONTROL_PATIENCE_MS,
					   .serve = serve,
					   .context = services,
					   .log = services->log };
	struct http_options http = { config->metrics_address, config->metrics_port, metrics_wanted,
				     services, .log = services->log };
	struct lr_error error;

	services->manager = manager;
	services->perf =
		perf_new(services->loop, manager_port(manager),
			 &(struct perf_callbacks){ counter_changed, round_ended, services });
	services->port_name = port_name;
	if (control_server_new(services->base, &control, &services->control, &error))
		log_say(services->log, LOG_ERR, "%s; ibsmctl cannot reach this daemon", error.text);
	if (http.address && http_server_new(services->base, &http, &services->http, &error))
		log_say(services->log, LOG_ERR, "%s; check metrics_listen and restart", error.text);
	if (config->api_address &&
	    api_new(services->base, services->loop, services->log, manager, &services->api, &error))
		log_say(services->log, LOG_ERR, "%s; check api_listen and restart", error.text);
}

void services_stop(struct services *services)
{
	control_server_free(services->control);
	http_server_free(services->http);
	api_stop(services->api);
	perf_free(services->perf);
	save_samples(services);
	loop_timer_stop(services->loads_timer);
	services->http = NULL;
	services->perf = NULL;
	services->control = NULL;
	services->manager = NULL;
	cancel_unwanted(services);
}

void services_free(struct services *services)
{
	struct job *job, *next;

	/* Those that the manager never answered. */
	DL_FOREACH_SAFE (services->jobs, job, next)
		end_job(job);
	api_free(services->api);
	loop_timer_free(services->loads_timer);
	loop_timer_free(services->sample_timer);
	loop_timer_free(services->hang_up_timer);
	free(services);
}

void services_rested(struct services *services)
{
	if (!services->manager)
		return;

	struct snapshot *snapshot = manager_snapshot(services->manager);
	bool routing = manager_status(services->manager)->state == SM_MASTER && snapshot &&
		       snapshot->routes;

	perf_follow(services->perf, routing ? snapshot : NULL);
	recorder_follow_routes(store_recorder(manager_store(services->manager)),
			       routing ? snapshot->routes : NULL);
	if (routing && !snapshot->routes->loads)
		loop_timer_start(services->loads_timer, LOADS_DELAY_MS * US_PER_MS);
}

void services_note_event(struct services *services, const struct event_record *event)
{
	services->event_us[services->event_count % VIEW_KEPT_EVENTS] = loop_now_us(services->loop);
	services->events[services->event_count++ % VIEW_KEPT_EVENTS] = *event;
}
