#include "ibsmctl/source.h"

#include "command/command.h"
#include "control/client.h"
#include "ibsmctl/daemons.h"
#include "ibsmctl/inputs.h"
#include "ibsmctl/output.h"
#include "ibsmctl/saved_counters.h"
#include "ibsmctl/times.h"
#include "libroute/formats/guid_files.h"
#include "libroute/formats/topology_file.h"
#include "store/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char database_magic[] = "SQLite format 3";

static int read_database(struct call *call, const char *path, struct lr_topology **topology)
{
	int64_t when = STORE_NOW;

	if (option_time(call, "at", &when) ||
	    store_read_topology(path, when, topology, &call->error))
		return EXIT_USAGE;
	return EXIT_FINE;
}

static void remove_database(const char *path)
{
	static const char *const suffixes[] = { "-wal", "-shm", "" };

	for (size_t i = 0; i < LR_COUNT(suffixes); i++) {
		char *name = lr_format("%s%s", path, suffixes[i]);

		unlink(name);
		free(name);
	}
}

/* SQLite needs a file that it can seek in. */
static int read_piped_database(struct call *call, struct lr_lines *lines,
			       struct lr_topology **topology)
{
	char *path = lr_format("%s/ibsmctl-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
	int descriptor = mkstemp(path), status = EXIT_USAGE;
	FILE *copy = descriptor < 0 ? NULL : fdopen(descriptor, "w");

	if (!copy) {
		lr_error_set(&call->error, "cannot create %s: %s", path, strerror(errno));
		free(path);
		return EXIT_USAGE;
	}
	if (!lr_lines_copy(lines, copy))
		status = read_database(call, path, topology);
	fclose(copy);
	remove_database(path);
	free(path);
	return status;
}

static int read_file(struct call *call, const char *path, struct lr_topology **topology,
		     struct lr_saved_counters *counters, struct cabling *cabling)
{
	struct stat file;
	bool piped = !strcmp(path, "-") || stat(path, &file) || !S_ISREG(file.st_mode);
	struct lr_lines lines;
	int status = EXIT_USAGE;

	inputs_add(call, path);
	/* A database may outgrow the limit for text, as history piles up. */
	if (lr_lines_open(&lines, path, LR_ANY_SIZE, &call->error))
		return EXIT_USAGE;
	if (!piped)
		inputs_add_database(call, path);
	if (lr_lines_start_with(&lines, database_magic, sizeof(database_magic)))
		status = piped ? read_piped_database(call, &lines, topology)
			       : read_database(call, path, topology);
	else if (option_value(call, "at"))
		lr_error_set(&call->error, "--at needs the history in a %s, and %s is text",
			     STORE_FILE_NAME, lines.name);
	else if (!(cabling ? cabling_read(cabling, &lines)
			   : lr_read_topology_lines(&lines, topology, counters)))
		status = EXIT_FINE;
	lr_lines_close(&lines);
	return status;
}

static int read_history(struct call *call, const char *folder, struct lr_topology **topology)
{
	char *path = lr_format("%s/" STORE_FILE_NAME, folder);
	int status = access(path, R_OK) ? lr_fail(&call->error, EXIT_USAGE,
						  "%s: %s; name a topology file, or the daemon's "
						  "--port or --state-dir",
						  path, strerror(errno))
					: read_database(call, path, topology);

	inputs_add_database(call, path);
	if (!status && !option_value(call, "at"))
		print_message("no daemon runs in %s; this is the fabric as last recorded", folder);
	free(path);
	return status;
}

int source_ask(struct call *call, const char *command, json_t *arguments, json_t **result)
{
	const char *folder;

	if (daemons_choose(call, &folder)) {
		json_decref(arguments);
		return EXIT_USAGE;
	}

	char *database = lr_format("%s/" STORE_FILE_NAME, folder);
	bool slow = call->command->changes || command_find(command)->worker == WORKER_WHAT_IF;
	uint32_t usual_s = slow ? CHANGE_TIMEOUT_S : QUERY_TIMEOUT_S;
	int failure =
		control_ask(folder, command, arguments,
			    call->patience_s ? call->patience_s : usual_s, result, &call->error);

	call->answered = !failure || failure == -EREMOTEIO || failure == -EINVAL ||
			 failure == -EPROTO || failure == -EACCES;
	inputs_add_database(call, database);
	free(database);
	return failure == -EREMOTEIO ? EXIT_PROBLEM : failure ? EXIT_USAGE : EXIT_FINE;
}

int source_ask_topology(struct call *call, struct lr_topology **topology)
{
	json_t *result;
	int status = source_ask(call, "topology", NULL, &result);

	if (status)
		return status;

	const char *text = json_text_at(result, "text");

	if (lr_parse_topology("the daemon's fabric", text, strlen(text), topology, &call->error))
		status = EXIT_USAGE;
	json_decref(result);
	return status;
}

static int read_state_folder(struct call *call, struct lr_topology **topology)
{
	const char *folder;
	int status = daemons_choose(call, &folder);

	if (!status)
		status = !option_value(call, "at") && control_may_have_daemon(folder)
				 ? source_ask_topology(call, topology)
				 : read_history(call, folder, topology);
	return status;
}

static void warn_of_line(void *context, const struct lr_error *mistake)
{
	(void)context;
	print_message("warning: %s; the line is skipped", mistake->text);
}

int source_read_names(struct call *call, const char *path, struct lr_name_map **map)
{
	inputs_add(call, path);
	if (path &&
	    lr_read_name_map(path, (struct lr_skipper){ warn_of_line, NULL }, map, &call->error))
		return EXIT_USAGE;
	return EXIT_FINE;
}

static int rename_nodes(struct call *call, struct lr_topology *topology)
{
	const char *path = option_value(call, "node-name-map");
	struct lr_name_map *map = NULL;

	if (source_read_names(call, path, &map))
		return EXIT_USAGE;
	lr_apply_name_map(map, topology);
	lr_name_map_free(map);
	return EXIT_FINE;
}

int source_load(struct call *call, const char *path, struct lr_topology **topology)
{
	const char *option = option_value(call, "topology");

	*topology = NULL;
	if (path && option)
		return lr_fail(&call->error, EXIT_USAGE, "both %s and --topology %s: name one",
			       path, option);
	path = path ? path : option;

	int status = path ? read_file(call, path, topology, NULL, NULL)
			  : read_state_folder(call, topology);

	if (!status)
		status = rename_nodes(call, *topology);
	if (status) {
		lr_topology_unref(*topology);
		*topology = NULL;
	}
	return status;
}

int source_read(struct call *call, const char *path, struct lr_topology **topology,
		struct counter_table **counters)
{
	struct lr_saved_counters saved = { 0 };
	int status = read_file(call, path, topology, &saved, NULL);

	if (!status)
		status = rename_nodes(call, *topology);
	if (!status)
		*counters = saved_counters_table(&saved, *topology);
	free(saved.rows);
	return status;
}

int source_read_cabling(struct call *call, const char *path, struct cabling *cabling)
{
	int status = read_file(call, path, &cabling->topology, NULL, cabling);

	return status || !cabling->topology ? status : rename_nodes(call, cabling->topology);
}

int source_configure(struct call *call, const struct setting_option *rows, size_t count,
		     struct config **config)
{
	const char **pairs = lr_alloc(2 * count + 1, sizeof(*pairs)), **next = pairs;

	for (size_t i = 0; i < count; i++) {
		const char *value = option_value(call, rows[i].option);

		if (value) {
			*next++ = rows[i].key;
			*next++ = rows[i].value ? rows[i].value : value;
		}
	}

	int failure = config_from_pairs(pairs, config, &call->error);

	free(pairs);
	if (!failure)
		inputs_add_config(call, *config);
	return failure ? EXIT_USAGE : EXIT_FINE;
}

int source_load_with_config(struct call *call, const char *path, struct config **config,
			    struct lr_topology **topology)
{
	static const struct setting_option rows[] = {
		{ "config", "config_file", NULL },
		{ "lfts_file", "routing_engine", "file" },
		{ "paths", "routing_engine", "renamed" },
		{ "routing_engine", "routing_engine", NULL },
		{ "engine_options", "engine_options", NULL },
		{ "lmc", "lmc", NULL },
		{ "reassign_lids", "reassign_lids", "TRUE" },
		{ "root_guid_file", "root_guid_file", NULL },
		{ "lfts_file", "lfts_file", NULL },
		{ "Pconfig", "partition_config_file", NULL },
		{ "qos", "qos", "TRUE" },
		{ "qos_policy_file", "qos_policy_file", NULL },
	};
	int status = source_configure(call, rows, LR_COUNT(rows), config);

	for (uint32_t i = 0; !status && i < (*config)->warning_count; i++)
		print_message("warning: %s", (*config)->warnings[i]);
	if (!status)
		status = source_load(call, path, topology);
	if (!status && !option_value(call, "node-name-map"))
		lr_apply_name_map((*config)->names, *topology);
	return status;
}
