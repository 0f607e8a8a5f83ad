#include "config/config.h"
#include "ibsmctl/ask.h"
#include "ibsmctl/daemons.h"
#include "ibsmctl/ports.h"
#include "ibsmctl/verdict.h"
#include "mad/local_port.h"

#include <string.h>

#define SHOW_LOGS "journalctl -u 'opensm-lite*'"

static bool is_in_state(const json_t *status, const char *state)
{
	return !strcmp(json_text_at(status, "state"), state);
}

/* Only the first bring-up is excused: a later sweep does not hide what the last one left undone. */
static bool has_problem(const json_t *status)
{
	return *json_text_at(status, "problem") ||
	       (is_in_state(status, "master") && !json_flag_at(status, "subnet_up") &&
		strcmp(json_text_at(status, "subnet_state"), "configuring") != 0);
}

static enum colour colour_of(const json_t *status)
{
	if (json_number_at(status, "missing_unplanned"))
		return RED;
	return has_problem(status) ? RED : json_flag_at(status, "subnet_up") ? GREEN : YELLOW;
}

/* What follows the state. */
static const char *subnet_phrase(const json_t *status)
{
	if (!is_in_state(status, "master"))
		return "";
	if (json_flag_at(status, "subnet_up"))
		return json_number_at(status, "missing_unplanned")
			       ? ", subnet up, but parts are missing"
			       : ", subnet up";
	return has_problem(status) ? ", subnet incomplete" : ", bringing the subnet up";
}

static void print_state(const json_t *status)
{
	printf("State     ");
	print_coloured(colour_of(status), "%s%s", json_text_at(status, "state"),
		       subnet_phrase(status));
	if (*json_text_at(status, "port"))
		printf(", on port %s since %s", json_text_at(status, "port"),
		       time_label(json_number_at(status, "started_ms")).text);
	putchar('\n');
	if (is_in_state(status, "standby"))
		print_coloured(YELLOW, "          This daemon's configuration is not in force: "
				       "the master's is.\n");
	if (*json_text_at(status, "problem"))
		print_coloured(RED, "Problem   %s\n", json_text_at(status, "problem"));
}

static void print_fabric(const json_t *status)
{
	const char *engine = json_text_at(status, "engine"), *asked = json_text_at(status, "asked");

	printf("Fabric    switches %.0f, end ports %.0f (hosts %.0f), cables %.0f\n",
	       json_number_at(status, "switches"), json_number_at(status, "end_ports"),
	       json_number_at(status, "hosts"), json_number_at(status, "cables"));
	if (json_number_at(status, "inactive_ports"))
		print_coloured(RED, "          ports with a link that are not Active: %.0f\n",
			       json_number_at(status, "inactive_ports"));
	printf("Engine    %s", *engine ? engine : "none");
	if (json_number_at(status, "end_ports") && !json_number_at(status, "switches"))
		printf(" is needed without a switch");
	else if (!*engine && is_in_state(status, "standby"))
		printf(", since only the master routes");
	else if (strcmp(engine, asked) != 0)
		printf(" (asked for: %s)", asked);
	putchar('\n');
	if (*json_text_at(status, "why"))
		printf("          %s\n", json_text_at(status, "why"));
	print_compared(status, 10);
}

static void print_balance(const json_t *balance)
{
	const json_t *installed = json_object_get(balance, "installed");
	const json_t *fresh = json_object_get(balance, "fresh");

	if (!installed)
		return;
	printf("Balance   max_load %.0f (%.2fx a fresh routing's), ebb %.3f (fresh %.3f)\n",
	       json_number_at(installed, "max_load"), json_number_at(balance, "distance"),
	       json_number_at(installed, "ebb"), json_number_at(fresh, "ebb"));
	if (is_in_state(balance, "rebalancing"))
		printf("          rebalancing, with %.0f LFT blocks left to write\n",
		       json_number_at(balance, "blocks_left"));
}

static void print_daemon(const json_t *status)
{
	const json_t *work = json_object_get(status, "work"), *sa = json_object_get(status, "sa");
	const json_t *smps = json_object_get(status, "smps");
	const json_t *store = json_object_get(status, "store");

	printf("Sweeps    %.0f, the last in %.1f ms; traps %.0f, SMPs %.0f, timeouts %.0f\n",
	       json_number_at(work, "sweeps"), json_number_at(work, "last_sweep_us") / 1000,
	       json_number_at(work, "traps"),
	       json_number_at(smps, "gets") + json_number_at(smps, "sets"),
	       json_number_at(smps, "timeouts"));
	printf("SA        requests %.0f, groups %.0f, members %.0f, services %.0f\n",
	       json_number_at(sa, "requests"), json_number_at(sa, "groups"),
	       json_number_at(sa, "members"), json_number_at(sa, "services"));
	if (json_flag_at(store, "failing"))
		print_coloured(RED, "Database  failing: %s\n", json_text_at(store, "problem"));
	else if (json_number_at(store, "set_aside"))
		print_coloured(YELLOW, "Database  fine, after a damaged file was set aside\n");
	else
		puts("Database  fine");
}

static void print_copy(const json_t *status, const json_t *manager)
{
	const json_t *copy = json_object_get(manager, "copy");
	bool local = json_flag_at(manager, "local"), in_step = is_in_state(copy, "in_step");
	const char *who = local ? "this daemon" : json_text_at(manager, "name");
	double behind = json_number_at(copy, "changes_behind");

	if (*json_text_at(manager, "config_drift"))
		print_coloured(YELLOW, "Drift     %s differs in %s\n", who,
			       json_text_at(manager, "config_drift"));
	if (copy && !is_in_state(copy, "none"))
		print_coloured(in_step ? PLAIN : YELLOW,
			       "Copy      %s is %s, %.0f change%s and %.1f s behind\n", who,
			       in_step				  ? "in step"
			       : is_in_state(copy, "catching_up") ? "catching up"
								  : "out of step",
			       behind, plural((uint64_t)behind),
			       json_number_at(copy, "lag_us") / 1e6);
	else if (copy && is_in_state(manager, "standby") &&
		 (local || is_in_state(status, "master")))
		print_coloured(YELLOW,
			       "Copy      %s gets none: that takes this version and the same "
			       "keys on both\n",
			       who);
}

static void print_managers(const json_t *managers)
{
	struct table *table = table_new("MANAGER\tPORT GUID\t>LID\t>PRIORITY\tSTATE\tNOTE");
	const json_t *manager;
	size_t i;

	json_array_foreach (managers, i, manager) {
		bool local = json_flag_at(manager, "local");
		const char *doubt = !json_flag_at(manager, "allowed")	    ? "is not allowed"
				    : !json_flag_at(manager, "answers")	    ? "does not answer"
				    : !json_flag_at(manager, "key_matches") ? "has another SM_Key"
									    : "";

		table_row(table, !local && *doubt ? YELLOW : PLAIN, "%s\t%s\t%.0f\t%.0f\t%s\t%s",
			  json_text_at(manager, "name"), json_text_at(manager, "port_guid"),
			  json_number_at(manager, "lid"), json_number_at(manager, "priority"),
			  json_text_at(manager, "state"), local ? "this daemon" : doubt);
	}
	if (i)
		putchar('\n');
	table_print(table);
}

static void print_unmanaged(const json_t *result)
{
	const json_t *port;
	size_t i;

	json_array_foreach (json_object_get(result, "unmanaged_ports"), i, port)
		print_coloured(RED, "Unmanaged port %s has a link, and no manager\n",
			       json_text_at(port, "port"));
	if (i)
		puts("          For a manager on each port: " LOCAL_PORT_ENABLE_ALL "\n"
		     "          If that is done, see why: " SHOW_LOGS);
}

/* Host ports go into one host list. */
static void print_missing(const json_t *status)
{
	double left = json_number_at(status, "missing_switches") +
		      json_number_at(status, "missing_trunks");
	uint32_t hosts = (uint32_t)json_number_at(status, "missing_hosts");
	const json_t *entry;
	size_t i;

	json_array_foreach (json_object_get(status, "missing"), i, entry) {
		bool planned = json_flag_at(entry, "planned");

		if (!strcmp(json_text_at(entry, "kind"), "host"))
			continue;
		print_coloured(planned ? YELLOW : RED, "%s%s\n",
			       planned ? "Away      " : "Missing   ", json_text_at(entry, "text"));
		left--;
	}
	if (left > 0)
		print_coloured(RED, "Missing   %.0f more switches and trunks\n", left);
	if (hosts)
		print_coloured(YELLOW, "Missing   %u host port%s in all: %s\n", hosts,
			       plural(hosts), json_text_at(status, "missing_host_list"));
}

static void print_drain(const json_t *drain)
{
	const char *reason = json_text_at(drain, "reason");
	bool gave_way = json_flag_at(drain, "gave_way");

	print_coloured(gave_way ? RED : YELLOW, "Drained   %s%s%s%s\n", place_label(drain).text,
		       gave_way ? ", but it carries traffic" : "", *reason ? ": " : "", reason);
}

static void print_status(const json_t *status)
{
	const json_t *entry;
	size_t i;

	print_state(status);
	print_fabric(status);
	print_balance(json_object_get(status, "balance"));
	if (!is_in_state(status, "offline"))
		print_daemon(status);
	json_array_foreach (json_object_get(status, "troubles"), i, entry)
		print_coloured(RED, "Trouble   %s\n", json_text_at(entry, "text"));
	print_missing(status);
	json_array_foreach (json_object_get(status, "limitations"), i, entry)
		print_coloured(YELLOW, "Limited   %s\n", json_text_at(entry, "text"));
	json_array_foreach (json_object_get(status, "held_links"), i, entry)
		print_coloured(YELLOW, "Held      %s -- %s is %s\n",
			       place_label(json_object_get(entry, "from")).text,
			       place_label(json_object_get(entry, "to")).text,
			       json_text_at(entry, "reason"));
	json_array_foreach (json_object_get(status, "drains"), i, entry)
		print_drain(entry);
	json_array_foreach (json_object_get(status, "managers"), i, entry)
		print_copy(status, entry);
	print_unmanaged(status);
	print_managers(json_object_get(status, "managers"));
}

static void print_daemons(const json_t *result)
{
	struct table *table = table_new("PORT\tPORT GUID\t>SWITCHES\t>HOSTS\tSTATE");
	const json_t *daemons = json_object_get(result, "daemons"), *status;
	size_t i;

	json_array_foreach (daemons, i, status) {
		bool idle = json_flag_at(status, "idle");

		if (*json_text_at(status, "state"))
			table_row(
				table, idle ? PLAIN : colour_of(status), "%s\t%s\t%.0f\t%.0f\t%s%s",
				json_text_at(status, "port"), json_text_at(status, "port_guid"),
				json_number_at(status, "switches"), json_number_at(status, "hosts"),
				idle ? "waiting for a link" : json_text_at(status, "state"),
				subnet_phrase(status));
	}
	table_print(table);
	json_array_foreach (daemons, i, status) {
		const char *port = json_text_at(status, "port");
		const char *problem = json_text_at(status, "problem");
		bool named = strstr(problem, port);

		if (*problem && !json_flag_at(status, "idle"))
			print_coloured(RED, "Problem   %s%s%s\n", named ? "" : port,
				       named ? "" : ": ", problem);
	}
	print_unmanaged(result);
	puts("\nFor more about one: ibsmctl status --port PORT");
}

/* An idle port is no problem, unless all are. */
static bool any_has_problem(const json_t *daemons)
{
	const json_t *status;
	size_t i, idle = 0;

	json_array_foreach (daemons, i, status)
		if (json_flag_at(status, "idle"))
			idle++;
		else if (has_problem(status))
			return true;
	return idle == i;
}

static int run_status(struct call *call)
{
	bool of_machine = !option_value(call, "topology") && !option_value(call, "state-dir") &&
			  !option_value(call, "port");
	uint32_t count = of_machine ? daemons_count(call) : 1;

	if (!count)
		return lr_fail(
			&call->error, EXIT_USAGE,
			"no daemon runs in " CONFIG_DEFAULT_STATE_DIR
			": give its --state-dir, or start one on each port (" LOCAL_PORT_ENABLE_ALL
			"); if that is done, see why: " SHOW_LOGS);

	bool several = count > 1;
	json_t *result = several ? json_pack("{s:o}", "daemons", daemons_survey(call)) : NULL;
	int status = several ? EXIT_FINE : ask(call, "status", NULL, &result);

	if (status)
		return status;
	if (of_machine)
		json_object_set_new(result, "unmanaged_ports", ports_unmanaged());
	if ((several ? any_has_problem(json_object_get(result, "daemons")) : has_problem(result)) ||
	    json_array_size(json_object_get(result, "unmanaged_ports")))
		status = EXIT_PROBLEM;
	print_answer(call, result, several ? print_daemons : print_status);
	return status;
}

const struct command status_command = {
	.name = "status",
	.usage = "",
	.summary = "Show the daemon's state, its engine, other managers and what is amiss",
	.details =
		"Where several daemons run, it gives a line for each; --port shows one in full.\n",
	.example = "ibsmctl status --json | jq .state",
	.shared = TAKES_SOURCE | TAKES_ROUTING,
	.run = run_status,
};
