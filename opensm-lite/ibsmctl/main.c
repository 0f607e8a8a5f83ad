#include "ibsmctl/output.h"
#include "libroute/engine/route.h"

#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct command *const commands[] = {
	&status_command,
	&ports_command,
	&nodes_command,
	&links_command,
	&trace_command,
	&groups_command,
	&partitions_command,
	&counters_command,
	&traffic_command,
	&events_command,
	&sweep_command,
	&reload_command,
	&rebalance_command,
	&drain_command,
	&undrain_command,
	&wait_command,
	&forget_command,
	&tenant_command,
	&handover_command,
	&backup_command,
	&diag_command,
	&report_command,
	&route_command,
	&check_command,
	&diff_command,
	&save_command,
	&export_command,
	&gen_command,
	NULL,
};

static void print_overview(FILE *out)
{
	fputs("Usage: ibsmctl COMMAND [ARGUMENT]... [OPTION]...\n"
	      "See, diagnose and plan an InfiniBand fabric, live or from a saved file.\n\n"
	      "Commands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-12s%s\n", (*command)->name, (*command)->summary);
	fputs("\nEach command takes --json, and --help, which shows an example.\n"
	      "Exit status: 0 fine, 1 the fabric or its routing has a problem, 2 bad usage or "
	      "input.\n",
	      out);
}

static const struct command *find_command(const char *name)
{
	for (const struct command *const *command = commands; *command; command++)
		if (!strcmp((*command)->name, name))
			return *command;
	print_message(*name == '-'
			      ? "options follow the command, and %s does not: see ibsmctl --help"
			      : "no command \"%s\": see ibsmctl --help",
		      name);
	return NULL;
}

static void print_engines(const char *engines)
{
	struct lr_error error;

	if (engines && lr_inspect_engines(&(struct lr_route_request){ .engines = engines }, stdout,
					  &(uint8_t){ 0 }, &error))
		puts(error.text);
}

static int run_command(const struct command *command, int argc, char **argv)
{
	struct call call;
	int status = call_parse(&call, command, argc, argv);

	if (option_value(&call, "help")) {
		command_print_help(command, stdout);
		print_engines(option_value(&call, "routing_engine"));
		call_clear(&call);
		return EXIT_FINE;
	}
	if (!status)
		status = command->run(&call);
	if (status && *call.error.text) {
		print_message("%s", call.error.text);
		if (call.json && !call.json_printed)
			print_json(&call, json_pack("{s:o}", "error", json_text(call.error.text)));
	}
	call_clear(&call);
	return status;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	bool help =
		!strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");

	if (!strcmp(argv[1], "--version")) {
		puts("ibsmctl " PACKAGE_VERSION);
		return EXIT_FINE;
	}
	if (help && argc == 2) {
		print_overview(stdout);
		return EXIT_FINE;
	}
	const struct command *command = find_command(argv[1 + help]);

	if (!command)
		return EXIT_USAGE;
	if (!help)
		return run_command(command, argc - 1, argv + 1);
	command_print_help(command, stdout);
	return EXIT_FINE;
}

/* Page faults are a fourth of a large dry run: reuse freed memory, and ask for huge pages. */
static void prepare_heap(void)
{
	char *start = sbrk(0);

	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TOP_PAD, 64 << 20);
	free(lr_resize(NULL, 1 << 20, 1));
	madvise(start, (char *)sbrk(0) - start, MADV_HUGEPAGE);
}

int main(int argc, char **argv)
{
	/* Names are UTF-8 whatever the user's locale, and tables need their widths. */
	setlocale(LC_CTYPE, "C.UTF-8");
	signal(SIGXFSZ, SIG_IGN); /* so that the write fails, and is cleared away */
	prepare_heap();

	int status = dispatch(argc, argv);

	if (fflush(stdout) || ferror(stdout)) {
		print_message("cannot write the output: %s", strerror(errno));
		return EXIT_USAGE;
	}
	return status;
}
