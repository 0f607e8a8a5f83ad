/* The two commands that have the daemon sweep, and wait for that. */
#include "ibsmctl/ask.h"

static int request_sweep(struct call *call, const char *done)
{
	json_t *result;
	int status = ask(call, call->command->name, NULL, &result);

	if (status)
		return status;
	json_decref(result);
	if (call->json)
		print_json(call, json_pack("{s:b}", "done", true));
	else
		puts(done);
	return EXIT_FINE;
}

static int run_sweep(struct call *call)
{
	return request_sweep(call, "The sweep has ended.");
}

static int run_reload(struct call *call)
{
	return request_sweep(call, "The configuration was reloaded.");
}

const struct command sweep_command = {
	.name = "sweep",
	.usage = "",
	.summary = "Have the daemon look at every port now, and wait for it",
	.example = "ibsmctl sweep && ibsmctl status",
	.shared = TAKES_STATE_DIR,
	.changes = true,
	.run = run_sweep,
};

const struct command reload_command = {
	.name = "reload",
	.usage = "",
	.summary = "Have the daemon read its configuration again, whole or not at all",
	.example = "ibsmctl reload",
	.shared = TAKES_STATE_DIR,
	.changes = true,
	.run = run_reload,
};
