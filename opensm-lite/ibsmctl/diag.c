#include "ibsmctl/diagnosis.h"
#include "ibsmctl/verdict.h"

#include <string.h>

enum { CASES_SHOWN = 10, CASES_FOR_A_LIST = 3 };

static void print_hosts_of(const json_t *cases, bool complete)
{
	struct lr_host_list hosts = { 0 };
	const json_t *one, *place;
	size_t i, j;

	json_array_foreach (cases, i, one)
		json_array_foreach (json_object_get(one, "places"), j, place)
			list_host_of(&hosts, place);
	print_hosts("  Hosts: ", &hosts, complete ? "" : " and others");
}

static void print_finding(const json_t *finding, size_t most)
{
	const char *severity = json_text_at(finding, "severity");
	const json_t *cases = json_object_get(finding, "cases");
	size_t shown = LR_MIN(json_array_size(cases), most);
	size_t count = (size_t)json_number_at(finding, "count");

	putchar('\n');
	print_coloured(strcmp(severity, "error") ? YELLOW : RED, "%s:", severity);
	print_coloured(BOLD, " %s", json_text_at(finding, "summary"));
	printf(" [%s]\n", json_text_at(finding, "check"));
	for (size_t i = 0; i < shown; i++)
		printf("    %s\n", json_text_at(json_array_get(cases, i), "text"));
	if (count > shown)
		printf("    and %zu more%s\n", count - shown,
		       shown < json_array_size(cases) ? "; see --all" : "");
	if (count >= CASES_FOR_A_LIST)
		print_hosts_of(cases, count == json_array_size(cases));
	printf("  What to do: %s\n", json_text_at(finding, "remedy"));
}

static void print_unchecked(const json_t *diagnosis)
{
	const json_t *topics = json_object_get(diagnosis, "unchecked"), *topic;
	size_t i;

	json_array_foreach (topics, i, topic)
		printf("%s%s", i ? ", " : "Unchecked ", json_string_value(topic));
	if (json_array_size(topics))
		putchar('\n');
}

static void print_diagnosis(const json_t *diagnosis, size_t most_cases)
{
	uint32_t errors = (uint32_t)json_number_at(diagnosis, "errors");
	uint32_t warnings = (uint32_t)json_number_at(diagnosis, "warnings");
	const json_t *entry;
	size_t i;

	printf("Fabric    switches %.0f, end ports %.0f (hosts %.0f), cables %.0f\n",
	       json_number_at(diagnosis, "switches"), json_number_at(diagnosis, "end_ports"),
	       json_number_at(diagnosis, "hosts"), json_number_at(diagnosis, "cables"));
	json_array_foreach (json_object_get(diagnosis, "managers"), i, entry)
		printf("Manager   %s: %s, priority %.0f\n", json_text_at(entry, "where"),
		       json_text_at(entry, "state"), json_number_at(entry, "priority"));
	print_unchecked(diagnosis);
	json_array_foreach (json_object_get(diagnosis, "findings"), i, entry)
		print_finding(entry, most_cases);
	printf("%sVerdict   ", errors || warnings ? "\n" : "");
	if (errors)
		print_coloured(RED, "problems: %u error%s, %u warning%s", errors, plural(errors),
			       warnings, plural(warnings));
	else if (warnings)
		print_coloured(YELLOW, "working, with %u warning%s", warnings, plural(warnings));
	else
		print_coloured(GREEN, "healthy");
	print_unjudged(diagnosis);
}

static int run_diag(struct call *call)
{
	json_t *diagnosis;
	int status = diagnosis_make(call, false, &diagnosis);

	if (status)
		return status;
	if (call->json)
		print_json(call, json_incref(diagnosis));
	else
		print_diagnosis(diagnosis, option_value(call, "all") ? SIZE_MAX : CASES_SHOWN);
	status = diagnosis_exit_status(diagnosis);
	json_decref(diagnosis);
	return status;
}

static const struct command_option options[] = {
	{ "all", 0, NULL, "list up to 500 cases of each finding, not 10" },
	DIAGNOSIS_OPTIONS,
	{ 0 },
};

const struct command diag_command = {
	.name = "diag",
	.usage = "[TOPOLOGY]",
	.summary = "Check the fabric, and say what is wrong, where, and what to do",
	.details =
		"Asks the daemon, reads a saved file, or with --scan looks for itself beside any\n"
		"manager. The exit status is 1 if there is an error; warnings leave it 0.\n",
	.example = "ibsmctl diag --scan --expect last-week.topo",
	.options = options,
	.shared = TAKES_SOURCE,
	.most_arguments = 1,
	.run = run_diag,
};
