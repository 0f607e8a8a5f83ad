/* The commands that have the daemon sweep, and wait for that. */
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
