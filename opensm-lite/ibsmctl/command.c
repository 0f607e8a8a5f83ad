#include "ibsmctl/command.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 32, FIRST_LONG_ONLY = 256 };

static const struct {
	uint32_t needs;
	struct command_option option;
} shared_options[] = {
	{ TAKES_TOPOLOGY, { "topology", 0, "FILE", "read a saved fabric; - is standard input" } },
	{ TAKES_STATE_DIR, { "port", 0, "PORT", "the local port, as DEVICE:PORT or its GUID" } },
	{ TAKES_STATE_DIR, { "state-dir", 0, "DIR", "the state folder of the daemon to ask" } },
	{ TAKES_NAME_MAP, { "node-name-map", 0, "FILE", "call nodes by the names in this file" } },
	{ TAKES_ROUTING, { "routing_engine", 'R', "LIST", "with --topology: the engines (auto)" } },
	{ TAKES_ROUTING, { "lmc", 'l', "N", "with --topology: give each host 2^N LIDs" } },
	{ TAKES_ROUTING, { "config", 'F', "FILE", "with --topology: the opensm.conf" } },
	{ TAKES_ROUTING, { "Pconfig", 'P', "FILE", "with --topology: the partitions.conf" } },
	{ 0, { "json", 0, NULL, "print JSON" } },
	{ 0, { "help", 'h', NULL, "print this help" } },
};

static uint32_t list_options(const struct command *command, const struct command_option **options)
{
	uint32_t count = 0;

	for (const struct command_option *own = command->options; own && own->name; own++)
		options[count++] = own;
	for (size_t i = 0; i < LR_COUNT(shared_options); i++)
		if (!(shared_options[i].needs & ~command->shared))
			options[count++] = &shared_options[i].option;
	return count;
}

void command_print_help(const struct command *command, FILE *out)
{
	const struct command_option *options[MAX_OPTIONS];
	uint32_t count = list_options(command, options);

	fprintf(out, "Usage: ibsmctl %s %s%s[OPTION]...\n%s.\n", command->name, command->usage,
		*command->usage ? " " : "", command->summary);
	if (command->details)
		fprintf(out, "\n%s", command->details);
	fputs("\nOptions:\n", out);
	for (uint32_t i = 0; i < count; i++) {
		const struct command_option *option = options[i];
		char letter[] = { '-', option->letter, ',', '\0' };
		int used = fprintf(out, "  %3s --%s %s", option->letter ? letter : "", option->name,
				   option->value ? option->value : "");

		fprintf(out, "%*s%s\n", LR_MAX(1, 32 - used), "", option->help);
	}
	fprintf(out, "\nExample:\n  %s\n", command->example);
}

static void describe_for_getopt(const struct command_option *const *options, uint32_t count,
				struct option *long_options, char *letters)
{
	/* In order, whatever POSIXLY_CORRECT says; and ':' tells a missing value from a typo. */
	letters = stpcpy(letters, "-:");
	for (uint32_t i = 0; i < count; i++) {
		long_options[i] = (struct option){
			.name = options[i]->name,
			.has_arg = options[i]->value ? required_argument : no_argument,
			.val = options[i]->letter ? options[i]->letter : FIRST_LONG_ONLY + (int)i,
		};
		if (options[i]->letter)
			letters += sprintf(letters, "%c%s", options[i]->letter,
					   options[i]->value ? ":" : "");
	}
}

/* The value of a mistyped option may be a key. */
static int shown_length(const char *word)
{
	return (int)strcspn(word, "=");
}

/* Reads on after a mistake, so that --json and --help count wherever they stand. */
static int read_words(struct call *call, int argc, char **argv)
{
	const struct command_option *options[MAX_OPTIONS];
	uint32_t count = list_options(call->command, options);
	struct option long_options[MAX_OPTIONS + 1] = { 0 };
	char letters[2 * MAX_OPTIONS + 3];
	int status = EXIT_FINE;

	describe_for_getopt(options, count, long_options, letters);
	for (int code, at = 1; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;
	     at = optind) {
		if (code == 1)
			call->arguments[call->argument_count++] = optarg;
		if (!status && (code == '?' || code == ':'))
			status = lr_fail(&call->error, EXIT_USAGE, "%s %.*s: see ibsmctl %s --help",
					 code == ':' ? "a value must follow" : "unknown option",
					 shown_length(argv[at]), argv[at], call->command->name);
		for (uint32_t i = 0; i < count; i++)
			if (long_options[i].val == code)
				call->given[call->given_count++] =
					(struct given_option){ options[i],
							       options[i]->value ? optarg : "" };
	}
	while (optind < argc)
		call->arguments[call->argument_count++] = argv[optind++];
	return status;
}

int call_parse(struct call *call, const struct command *command, int argc, char **argv)
{
	size_t most_options = 0;

	for (int i = 0; i < argc; i++)
		most_options += strlen(argv[i]);
	*call = (struct call){ .command = command,
			       .arguments = lr_alloc(argc, sizeof(*call->arguments)),
			       .given = lr_alloc(most_options, sizeof(*call->given)) };

	int status = read_words(call, argc, argv);

	call->json = option_value(call, "json");
	if (!status && (call->argument_count < command->least_arguments ||
			call->argument_count > command->most_arguments))
		status = lr_fail(&call->error, EXIT_USAGE,
				 "too %s arguments; usage: ibsmctl %s %s%s[OPTION]...",
				 call->argument_count < command->least_arguments ? "few" : "many",
				 command->name, command->usage, *command->usage ? " " : "");
	return status;
}

void call_clear(struct call *call)
{
	free(call->arguments);
	free(call->given);
	free(call->inputs);
	free(call->state_folder);
}

const char *option_next(const struct call *call, const char *name, uint32_t *cursor)
{
	while (*cursor < call->given_count) {
		const struct given_option *given = &call->given[(*cursor)++];

		if (!strcmp(given->option->name, name))
			return given->value;
	}
	return NULL;
}

const char *option_value(const struct call *call, const char *name)
{
	const char *last = NULL;
	uint32_t cursor = 0;

	for (const char *value; (value = option_next(call, name, &cursor));)
		last = value;
	return last;
}

int option_number(struct call *call, const char *name, uint64_t most, uint64_t *value)
{
	const char *text = option_value(call, name);
	char *rest;

	if (!text)
		return EXIT_FINE;
	errno = 0;
	*value = strtoull(text, &rest, 10);
	if (*text < '0' || *text > '9' || *rest || errno || *value > most)
		return lr_fail(&call->error, EXIT_USAGE,
			       "--%s %s: expected a number from 0 to %" PRIu64, name, text, most);
	return EXIT_FINE;
}
