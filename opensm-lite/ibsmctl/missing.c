/* The commands for what is gone. */
#include "ibsmctl/ask.h"
#include "ibsmctl/daemons.h"
#include "ibsmctl/times.h"

#include <stdlib.h>
#include <time.h>

/* Without a timeout, a daemon that was just started has this long to open its socket. */
enum { START_S = 5, LEAST_PATIENCE_S = 5, MOST_TIMEOUT_S = 30 * 86400 };
#define LEAST_PAUSE_S 0.1

static json_t *names_argument(const struct call *call, const char *flag, bool value)
{
	json_t *arguments = ask_selection(call);

	json_object_del(arguments, "members");
	json_object_set_new(arguments, flag, json_boolean(value));
	return arguments;
}

static void print_forgotten(const json_t *result)
{
	printf("Forgotten: switches %.0f, adapters %.0f, cables %.0f\n",
	       json_number_at(result, "switches"), json_number_at(result, "adapters"),
	       json_number_at(result, "cables"));
}

static int run_forget(struct call *call)
{
	return ask_and_print(call, "forget", names_argument(call, "all", option_value(call, "all")),
			     print_forgotten);
}

const struct command forget_command = {
	.name = "forget",
	.usage = "NAME...|--all",
	.summary = "Accept that missing devices and cables are gone for good",
	.details = "A switch takes its cables and hosts with it. Their drains end.\n" NAME_HELP,
	.example = "ibsmctl forget 'node[017-032]'",
	.options =
		(const struct command_option[]){ { "all", 0, NULL, "all that is missing" }, { 0 } },
	.shared = TAKES_STATE_DIR | TAKES_NAME_MAP,
	.most_arguments = UINT32_MAX,
	.changes = true,
	.run = run_forget,
};

static void pause_for(double seconds)
{
	time_t whole = (time_t)seconds;

	nanosleep(&(struct timespec){ whole, (long)((seconds - (double)whole) * 1e9) }, NULL);
}

/* What the daemon knows costs the fabric nothing. Only if that is good is it asked to look. */
static int ask_twice(struct call *call, json_t **result)
{
	int status = ask(call, "wait", names_argument(call, "look", false), result);

	if (status || !json_flag_at(*result, "ready"))
		return status;
	json_decref(*result);
	*result = NULL;
	return ask(call, "wait", names_argument(call, "look", true), result);
}

static void print_waited(const json_t *result)
{
	const json_t *reason;
	size_t i;

	if (json_flag_at(result, "ready"))
		puts("Ready.");
	else
		print_coloured(RED, "Not ready in time:\n");
	json_array_foreach (json_object_get(result, "waiting_for"), i, reason)
		printf("    %s\n", json_string_value(reason));
}

/* Whether the last failure is one that a daemon's start or restart explains. */
static bool lacks_daemon(struct call *call)
{
	return call->state_folder ? !call->answered : !daemons_count(call);
}

static int run_wait(struct call *call)
{
	uint64_t timeout_s = UINT32_MAX;

	if (option_number(call, "timeout", MOST_TIMEOUT_S, &timeout_s))
		return EXIT_USAGE;

	double end = seconds_now() + (double)timeout_s;
	double found_by = option_value(call, "timeout") ? end : seconds_now() + START_S;

	for (bool found = false;;) {
		double asked = seconds_now();
		json_t *result = NULL;

		call->patience_s = (uint32_t)LR_MAX(end - asked, LEAST_PATIENCE_S);

		int status = ask_twice(call, &result);
		double now = seconds_now();

		found |= status != EXIT_USAGE;
		if (status == EXIT_USAGE && (!lacks_daemon(call) || (!found && now >= found_by)))
			return status;
		if (status)
			result = json_pack("{s:b, s:[o]}", "ready", false, "waiting_for",
					   json_text(call->error.text));
		call->error.text[0] = '\0';
		if (json_flag_at(result, "ready") || now >= end) {
			status = json_flag_at(result, "ready") ? EXIT_FINE : EXIT_PROBLEM;
			print_answer(call, result, print_waited);
			return status;
		}
		json_decref(result);
		/* It may turn up in a folder of its port's. */
		if (!found) {
			free(call->state_folder);
			call->state_folder = NULL;
		}
		/* A large fabric's daemon is left free for most of the time. */
		pause_for(LR_MIN(LR_MAX(LEAST_PAUSE_S, LR_MIN(4 * (now - asked), 2)), end - now));
	}
}

const struct command wait_command = {
	.name = "wait",
	.usage = "[NAME]...",
	.summary = "Wait until these are back with all their cables, or the subnet is up",
	.details = "What is missing can be named too. The exit status is 1 at the "
		   "timeout.\n" NAME_HELP,
	.example = "ibsmctl wait spine3 --timeout 600",
	.options =
		(const struct command_option[]){
			{ "timeout", 0, "SECONDS", "give up after so long" }, { 0 } },
	.shared = TAKES_STATE_DIR | TAKES_NAME_MAP,
	.most_arguments = UINT32_MAX,
	.run = run_wait,
};
