/* Keeps the fabric, or the daemon's database, for later. */
#include "control/client.h"
#include "ibsmctl/ask.h"
#include "ibsmctl/daemons.h"
#include "ibsmctl/export.h"
#include "ibsmctl/inputs.h"
#include "ibsmctl/source.h"
#include "libroute/formats/topology_file.h"
#include "store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int run_save(struct call *call)
{
	struct lr_topology *topology;
	int status = source_load(call, NULL, &topology);

	if (!status)
		status = write_fabric(call, topology, call->json ? export_json : lr_topology_write);
	lr_topology_unref(topology);
	return status;
}

static const struct command_option options[] = {
	{ "at", 0, "TIME", "as it was then: \"2025-03-01 03:00\", 03:00, or 2h ago" },
	{ "out", 'o', "FILE", "write to this file" },
	{ 0 },
};

const struct command save_command = {
	.name = "save",
	.usage = "",
	.summary = "Write the fabric as ibnetdiscover text, which ibsim loads",
	.example = "ibsmctl save --at 03:00 > last-night.topo",
	.options = options,
	.shared = TAKES_SOURCE,
	.run = run_save,
};

/* What the daemon cannot write is missing from its file. */
static int check_daemon(struct call *call, const char *folder)
{
	json_t *result;

	if (!control_may_have_daemon(folder))
		return EXIT_FINE;
	if (ask(call, "status", NULL, &result)) {
		call->error.text[0] = '\0';
		return EXIT_FINE;
	}

	const json_t *store = json_object_get(result, "store");
	int status = json_flag_at(store, "failing")
			     ? lr_fail(&call->error, EXIT_PROBLEM,
				       "the copy is out of date, as the daemon cannot write its "
				       "database: %s",
				       json_text_at(store, "problem"))
			     : EXIT_FINE;

	json_decref(result);
	return status;
}

static int copy_database(struct call *call, const char *path, const char *to)
{
	struct stat file;

	inputs_add_database(call, path);
	if (access(path, R_OK))
		return lr_fail(&call->error, EXIT_USAGE,
			       "%s: %s; it holds keys, so be the daemon's "
			       "owner, and name its --port or --state-dir",
			       path, strerror(errno));
	if (!strcmp(to, "-") || (!lstat(to, &file) && !S_ISREG(file.st_mode)))
		return lr_fail(&call->error, EXIT_USAGE, "%s is not a plain file", to);
	return inputs_spare(call, to) || store_backup(path, to, &call->error) ? EXIT_USAGE
									      : EXIT_FINE;
}

static int run_backup(struct call *call)
{
	const char *to = option_value(call, "out"), *folder;

	if (!to)
		return lr_fail(&call->error, EXIT_USAGE, "name the file with -o");
	if (daemons_choose(call, &folder))
		return EXIT_USAGE;

	char *path = lr_format("%s/" STORE_FILE_NAME, folder);
	int status = copy_database(call, path, to);

	if (!status)
		status = check_daemon(call, folder);
	if (!status && call->json)
		print_json(call, json_pack("{s:o, s:o}", "database", json_text(path), "file",
					   json_text(to)));
	else if (!status)
		printf("Copied %s to %s. It holds keys: keep it private.\n", path, to);
	free(path);
	return status;
}

const struct command backup_command = {
	.name = "backup",
	.usage = "-o FILE",
	.summary = "Write a consistent copy of fabric.db, also while the daemon runs",
	.details = "To restore, put it in an empty state folder as fabric.db.\n",
	.example = "ibsmctl backup -o /root/fabric-backup.db",
	.options = (const struct command_option[]){ { "out", 'o', "FILE", "write to this file" },
						    { 0 } },
	.shared = TAKES_STATE_DIR,
	.run = run_backup,
};
