/* The commands that have the daemon act on the whole fabric, and wait for that. */
#include "ibsmctl/ask.h"

#include <string.h>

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

static void print_rebalancing(const json_t *result, const char *verb)
{
	static const char *const rows[] = { "before", "after", "fresh" };
	struct table *table = table_new("ROUTES\t>MAX_LOAD\t>EBB");

	for (size_t i = 0; i < LR_COUNT(rows); i++) {
		const json_t *figures = json_object_get(result, rows[i]);

		table_row(table, PLAIN, "%s\t%.0f\t%.3f", rows[i],
			  json_number_at(figures, "max_load"), json_number_at(figures, "ebb"));
	}
	table_print(table);
	printf("%.0f LFT blocks %s written.\n", json_number_at(result, "blocks"), verb);
}

static void print_rebalanced(const json_t *result)
{
	print_rebalancing(result, "were");
}

static void print_forecast(const json_t *result)
{
	print_rebalancing(result, "would be");
}

static int run_rebalance(struct call *call)
{
	bool dry_run = option_value(call, "dry-run");

	return ask_and_print(call, "rebalance", json_pack("{s:b}", "dry_run", dry_run),
			     dry_run ? print_forecast : print_rebalanced);
}

static void print_handover(const json_t *result)
{
	const json_t *master = json_object_get(result, "master");

	if (master)
		printf("%s (%s) is master now. ", json_text_at(master, "name"),
		       json_text_at(master, "port_guid"));
	puts("This daemon stays standby until it restarts or is needed.");
}

static int run_handover(struct call *call)
{
	json_t *result, *status = NULL, *manager;
	int failure = ask(call, "handover", NULL, &result);
	size_t i;

	if (failure)
		return failure;
	failure = ask(call, "status", NULL, &status);
	json_object_set_new(result, "done", json_true());
	json_array_foreach (json_object_get(status, "managers"), i, manager)
		if (json_flag_at(manager, "answers") &&
		    !strcmp(json_text_at(manager, "state"), "master"))
			json_object_set(result, "master", manager);
	json_decref(status);
	print_answer(call, result, print_handover);
	return failure;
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

const struct command rebalance_command = {
	.name = "rebalance",
	.usage = "",
	.summary = "Move to a fresh routing's quality now, by proven steps",
	.details = "No LID moves and no route is withdrawn. A fault stops it.\n",
	.example = "ibsmctl rebalance --dry-run",
	.options =
		(const struct command_option[]){
			{ "dry-run", 0, NULL, "only show the gain and the cost" }, { 0 } },
	.shared = TAKES_STATE_DIR,
	.changes = true,
	.run = run_rebalance,
};

const struct command handover_command = {
	.name = "handover",
	.usage = "",
	.summary = "Have the master give way to its best standby, and stay standby",
	.example = "ibsmctl handover && systemctl stop opensm-lite",
	.shared = TAKES_STATE_DIR,
	.changes = true,
	.run = run_handover,
};
