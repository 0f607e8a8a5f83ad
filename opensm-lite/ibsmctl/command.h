/*
 * A command is a `struct command` in a file of its own, declared here and listed in main.c.
 * Its row drives parsing and --help.
 */
#ifndef IBSMCTL_COMMAND_H
#define IBSMCTL_COMMAND_H

#include "libroute/base/base.h"

#include <stdio.h>
#include <sys/types.h>

enum {
	EXIT_FINE,    /* or only warnings */
	EXIT_PROBLEM, /* of the fabric or its routing */
	EXIT_USAGE,   /* or unreadable input */
};

struct command_option {
	const char *name;
	char letter;	   /* or 0 */
	const char *value; /* what --help calls it; NULL for a flag */
	const char *help;
};

/* Options that several commands share. All take --json and --help. */
enum {
	TAKES_TOPOLOGY = 1,  /* --topology */
	TAKES_STATE_DIR = 2, /* --state-dir and --port */
	TAKES_NAME_MAP = 4,  /* --node-name-map */
	TAKES_ROUTING = 8,   /* -R, --lmc, -F and -P, for a --topology that is routed */
	TAKES_SOURCE = TAKES_TOPOLOGY | TAKES_STATE_DIR | TAKES_NAME_MAP,
};

struct call;

struct command {
	const char *name;
	const char *usage; /* the arguments */
	const char *summary;
	const char *details; /* lines for --help, or NULL */
	const char *example;
	const struct command_option *options; /* up to one without a name; or NULL */
	uint32_t shared;		      /* TAKES_* */
	uint32_t least_arguments, most_arguments;
	bool changes; /* the daemon, which may take long over it */
	/* Returns EXIT_*. A message left in call->error is printed for it. */
	int (*run)(struct call *call);
};

extern const struct command backup_command;
extern const struct command check_command;
extern const struct command counters_command;
extern const struct command diag_command;
extern const struct command diff_command;
extern const struct command drain_command;
extern const struct command events_command;
extern const struct command export_command;
extern const struct command forget_command;
extern const struct command gen_command;
extern const struct command groups_command;
extern const struct command handover_command;
extern const struct command links_command;
extern const struct command nodes_command;
extern const struct command partitions_command;
extern const struct command ports_command;
extern const struct command rebalance_command;
extern const struct command reload_command;
extern const struct command report_command;
extern const struct command route_command;
extern const struct command save_command;
extern const struct command status_command;
extern const struct command sweep_command;
extern const struct command tenant_command;
extern const struct command trace_command;
extern const struct command traffic_command;
extern const struct command undrain_command;
extern const struct command wait_command;

struct given_option {
	const struct command_option *option;
	const char *value; /* "" for a flag */
};

struct file_identity {
	dev_t device;
	ino_t inode;
};

/* One run of a command. */
struct call {
	const struct command *command;
	const char **arguments; /* ends in NULL */
	uint32_t argument_count;
	bool json;
	bool json_printed;
	struct lr_error error;
	struct given_option *given;
	uint32_t given_count;
	struct file_identity *inputs; /* see inputs.h */
	uint32_t input_count;
	uint32_t patience_s; /* for a daemon's answer; 0 for the usual */
	bool answered;	     /* the last question, if only by a refusal */
	char *state_folder;  /* see daemons.h */
};

/* argv[0] is the command's name. Returns EXIT_*; the caller clears the call either way. */
int call_parse(struct call *call, const struct command *command, int argc, char **argv);
void call_clear(struct call *call);
void command_print_help(const struct command *command, FILE *out);

/* By long name. The last value given, "" for a flag, or NULL. */
const char *option_value(const struct call *call, const char *name);
/* Each value in turn, then NULL; `*cursor` starts at 0. */
const char *option_next(const struct call *call, const char *name, uint32_t *cursor);
/* Leaves `*value` alone if the option is not given. Returns EXIT_*. */
int option_number(struct call *call, const char *name, uint64_t most, uint64_t *value);

#endif
