/* The daemon: its command line, its port, its signals and its exit status. */
#include "base/event_loop.h"
#include "daemon/detach.h"
#include "daemon/log_sink.h"
#include "daemon/notify.h"
#include "daemon/services.h"
#include "libroute/engine/route.h"
#include "libroute/formats/dumps.h"
#include "mad/umad.h"
#include "store/store.h"

#include <errno.h>
#include <event2/event.h>
#include <inttypes.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_FABRIC = 1, EXIT_USAGE = 2 };
enum { LINGER_US = 500000, LOG_PATIENCE_S = 3 };

static const int handled_signals[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR1 };

struct daemon {
	struct config *config; /* as it was at the start */
	struct log *log;
	struct event_base *base;
	struct loop *loop;
	struct event *signals[LR_COUNT(handled_signals)];
	struct notifier notifier;
	struct detached detached;
	struct loop_timer *port_timer;
	struct lr_error port_problem;
	struct transport *transport;
	struct manager *manager;
	struct services *services;
	bool stopping;
	int exit_status;
};

static void leave(struct daemon *daemon, int exit_status)
{
	daemon->exit_status = exit_status;
	event_base_loopexit(daemon->base, NULL);
}

static void stopped(void *context, const struct lr_error *error)
{
	struct daemon *daemon = context;
	struct manager_record *managers = NULL;
	bool alone = manager_peers(daemon->manager, &managers) <= 1;

	(void)error;
	free(managers);
	/* A successor's first sweep asks for our SMInfo, and would wait for one that is lost. */
	event_base_loopexit(daemon->base, &(struct timeval){ .tv_usec = alone ? 0 : LINGER_US });
}

static void stop(struct daemon *daemon, int exit_status)
{
	/* A second signal does not wait for the handover. */
	bool at_once = daemon->stopping || !daemon->manager;

	daemon->stopping = true;
	daemon->exit_status = exit_status;
	notifier_send("STOPPING=1");
	if (at_once)
		leave(daemon, exit_status);
	else
		manager_stop(daemon->manager, (struct manager_reply){ stopped, daemon });
}

static void rested(void *context)
{
	struct daemon *daemon = context;
	const struct manager_status *status = manager_status(daemon->manager);

	notifier_describe(&daemon->notifier, daemon->manager);
	services_rested(daemon->services);
	if (!daemon->config->once || daemon->stopping || status->subnet == SUBNET_RETRYING ||
	    (status->state == SM_DISCOVERING && !status->problem.text[0]))
		return;
	if (status->state == SM_STANDBY)
		log_say(daemon->log, LOG_ERR, "another manager is master, so nothing was set");
	stop(daemon, status->subnet == SUBNET_UP ? EXIT_SUCCESS : EXIT_FABRIC);
}

static void reopen_log(struct daemon *daemon)
{
	const struct config *config =
		daemon->manager ? manager_config(daemon->manager) : daemon->config;

	daemon->log->threshold = config->log_level;
	log_sink_switch(daemon->log, config->log_file);
}

static void on_event(void *context, const struct event_record *event)
{
	struct daemon *daemon = context;

	services_note_event(daemon->services, event);
	if (!strcmp(event->kind, "reload"))
		reopen_log(daemon);
}

static void reloaded(void *context, const struct lr_error *error)
{
	(void)context;
	(void)error; /* the manager has logged it */
	notifier_send("READY=1");
}

static void on_signal(evutil_socket_t number, short what, void *context)
{
	struct daemon *daemon = context;

	(void)what;
	if (number == SIGUSR1) {
		reopen_log(daemon);
	} else if (number != SIGHUP) {
		log_say(daemon->log, LOG_NOTICE, "stopping");
		stop(daemon, daemon->config->once ? EXIT_FABRIC : EXIT_SUCCESS);
	} else if (daemon->manager && !daemon->stopping) {
		notifier_send("RELOADING=1");
		manager_reload(daemon->manager, (struct manager_reply){ reloaded, daemon });
	}
}

static void port_lost(void *context)
{
	struct daemon *daemon = context;

	log_say(daemon->log, LOG_ERR, "port %s is gone: its device was removed or has failed",
		daemon->transport->name);
	leave(daemon, EXIT_FABRIC);
}

/* A subnet is better off with a manager that has forgotten than with none. */
static void inherit_state(const struct daemon *daemon)
{
	const struct transport *port = daemon->transport;
	struct lr_error error;
	char *from;

	if (store_inherit(daemon->config->state_dir, port->name, port->port_guid, &from, &error))
		log_say(daemon->log, LOG_ERR, "%s", error.text);
	else if (from)
		log_say(daemon->log, LOG_NOTICE, "took over the LID leases and drains of %s", from);
	free(from);
}

static int start_manager(struct daemon *daemon, struct lr_error *error)
{
	struct manager_options options = {
		.loop = daemon->loop,
		.log = daemon->log,
		.transport = daemon->transport,
		.config = daemon->config,
		.store_mode = STORE_DURABLE,
		.hooks = { rested, on_event, daemon },
	};

	inherit_state(daemon);
	int result = manager_new(&options, &daemon->manager, error);

	if (!result)
		result = detach_write_pid(&daemon->detached, daemon->config->pid_file, error);
	if (result)
		return result;
	log_say(daemon->log, LOG_NOTICE, PACKAGE_STRING " on port %s (0x%016" PRIx64 ")",
		daemon->transport->name, daemon->transport->port_guid);
	services_start(daemon->services, daemon->manager, daemon->transport->name);
	notifier_describe(&daemon->notifier, daemon->manager);
	return 0;
}

static bool is_stalled(int fd)
{
	return !poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, 0);
}

/* At boot, a service may start before the driver has made its port. */
static void open_port(void *context)
{
	struct daemon *daemon = context;
	const struct config *config = daemon->config;
	struct umad_choice choice = { config->guid, config->port, true, port_lost, daemon };
	struct lr_error error;
	int result = umad_transport_open(daemon->base, &choice, &daemon->transport, &error);

	if (result == -ENODEV && !config->once && getenv("NOTIFY_SOCKET")) {
		if (strcmp(error.text, daemon->port_problem.text) != 0)
			log_say(daemon->log, LOG_WARNING, "%s; waiting", error.text);
		daemon->port_problem = error;
		notifier_status(&daemon->notifier, error.text);
		loop_timer_start(daemon->port_timer, US_PER_S);
	} else if (result || start_manager(daemon, &error)) {
		log_say(daemon->log, LOG_ERR, "%s", error.text);
		if (config->log_file && !is_stalled(STDERR_FILENO))
			fprintf(stderr, "opensm-lite: %s\n", error.text);
		detach_finish(&daemon->detached, &error);
		leave(daemon, EXIT_FABRIC);
		return;
	}
	detach_finish(&daemon->detached, NULL);
	notifier_send("READY=1");
}

/* By libevent's usual clock, the millisecond's wait after a trap lasts up to a kernel tick more. */
static struct event_base *new_event_base(void)
{
	struct event_config *config = event_config_new();

	if (!config)
		return NULL;
	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);

	struct event_base *base = event_base_new_with_config(config);

	event_config_free(config);
	return base;
}

static int run(struct daemon *daemon)
{
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	daemon->base = new_event_base();
	daemon->loop = event_loop_new(daemon->base);
	for (size_t i = 0; i < LR_COUNT(handled_signals); i++) {
		daemon->signals[i] =
			evsignal_new(daemon->base, handled_signals[i], on_signal, daemon);
		event_add(daemon->signals[i], NULL);
	}
	notifier_open(&daemon->notifier, daemon->loop);
	daemon->services = services_new(daemon->base, daemon->loop, daemon->log);
	daemon->port_timer = loop_timer_new(daemon->loop, open_port, daemon);
	loop_timer_start(daemon->port_timer, 0);

	event_base_dispatch(daemon->base);

	services_stop(daemon->services);
	/* A successor would wait for a port that shows IsSM, while we wait for the disk. */
	if (daemon->transport)
		umad_transport_leave(daemon->transport);
	manager_free(daemon->manager);
	services_free(daemon->services);
	if (daemon->transport)
		daemon->transport->ops->close(daemon->transport);
	loop_timer_free(daemon->port_timer);
	notifier_close(&daemon->notifier);
	for (size_t i = 0; i < LR_COUNT(handled_signals); i++)
		event_free(daemon->signals[i]);
	event_loop_free(daemon->loop);
	event_base_free(daemon->base);
	return daemon->exit_status;
}

static int refuse(const struct lr_error *error)
{
	fprintf(stderr, "opensm-lite: %s\n", error->text);
	return EXIT_USAGE;
}

static void print_warning(void *context, uint32_t level, const char *text)
{
	(void)level;
	fprintf(context, "Warning: %s\n", text);
}

/* Each engine of the list, and the options that it declares. */
static int print_engines(const struct config *config, struct lr_error *error)
{
	struct lr_route_request request = { .engines = config->routing_engine,
					    .options =
						    (const char *const *)config->engine_option_list,
					    .log = print_warning,
					    .context = stdout };

	return lr_inspect_engines(&request, stdout, &(uint8_t){ 0 }, error);
}

static void print_help(const struct config *config)
{
	struct lr_error error;

	config_print_help(stdout);
	if (print_engines(config, &error))
		puts(error.text);
}

static int check_config(const struct config *config)
{
	struct lr_error error;

	config_print_report(config, stdout);

	int result = print_engines(config, &error);

	fflush(stdout);

	uint32_t mistakes = config_print_mistakes(config, stderr);

	if (result)
		return refuse(&error);
	if (mistakes)
		return EXIT_USAGE;
	puts("\nThe configuration is usable.");
	return EXIT_SUCCESS;
}

static int manage(struct config *config)
{
	struct daemon daemon = { .config = config, .detached.starter = -1 };
	struct lr_error error;

	/* In the background, the log is in the state folder unless it is given a place. */
	if (config->daemon &&
	    (lr_make_folder(config->state_dir, &error) || detach_begin(&daemon.detached, &error))) {
		fprintf(stderr, "opensm-lite: %s\n", error.text);
		return EXIT_FABRIC;
	}
	daemon.log = log_sink_new(config->log_file);

	/* lr_clean_text needs it, and could not load it once the descriptors have run out. */
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);

	daemon.log->threshold = config->log_level;

	int status = run(&daemon);

	log_sink_free(daemon.log, LOG_PATIENCE_S);
	detach_close(&daemon.detached);
	if (utf8)
		freelocale(utf8);
	return status;
}

int main(int argc, char **argv)
{
	struct config *config = NULL;
	struct lr_error error;
	int status = EXIT_SUCCESS;

	if (config_load(argc, argv, &config, &error))
		return refuse(&error);
	if (config->action == CONFIG_HELP)
		print_help(config);
	else if (config->action == CONFIG_VERSION)
		puts(PACKAGE_STRING);
	else if (config->action == CONFIG_CREATE)
		status = config_create_file(config, &error) ? refuse(&error) : EXIT_SUCCESS;
	else
		status = config->action == CONFIG_CHECK ? check_config(config) : manage(config);
	config_unref(config);
	return status;
}
