#include "ibsmctl/inputs.h"

#include "libroute/formats/lft_dump.h"
#include "libroute/formats/vl_dumps.h"
#include "store/traffic.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A terminal or a pipe may well be both read and written. */
void inputs_add(struct call *call, const char *path)
{
	struct stat file;

	if (!path || (strcmp(path, "-") ? stat(path, &file) : fstat(STDIN_FILENO, &file)) ||
	    !S_ISREG(file.st_mode))
		return;
	call->inputs = lr_resize(call->inputs, call->input_count + 1, sizeof(*call->inputs));
	call->inputs[call->input_count++] = (struct file_identity){ file.st_dev, file.st_ino };
}

void inputs_add_database(struct call *call, const char *path)
{
	static const char *const suffixes[] = { "", "-wal", "-shm", "-journal" };
	char *real = path ? realpath(path, NULL) : NULL;

	for (size_t i = 0; real && i < LR_COUNT(suffixes); i++) {
		char *name = lr_format("%s%s", real, suffixes[i]);

		inputs_add(call, name);
		free(name);
	}
	if (real) {
		char *name = lr_format("%s/" TRAFFIC_FILE_NAME, dirname(real));

		inputs_add(call, name);
		free(name);
	}
	free(real);
}

static int add_visited(void *call, const char *path, struct lr_error *error)
{
	(void)error;
	inputs_add(call, path);
	return 0;
}

void inputs_add_tables(struct call *call, const char *path)
{
	struct lr_error unread;

	if (!path)
		return;
	lr_visit_table_files(path, add_visited, call, &unread);
	for (enum lr_side_file side = 0; side < LR_SIDE_FILES; side++) {
		char *name = lr_find_side_file(path, side);

		inputs_add(call, name);
		free(name);
	}
}

static void add_plugins(struct call *call, const char *engines)
{
	char *list = lr_format("%s", engines), *rest = list;

	for (const char *name; (name = strtok_r(rest, ", ", &rest));)
		if (strpbrk(name, "/."))
			inputs_add(call, name);
	free(list);
}

void inputs_add_config(struct call *call, const struct config *config)
{
	const char *const paths[] = { config->config_file,     config->root_guid_file,
				      config->guid2lid_file,   config->partition_config_file,
				      config->qos_policy_file, config->node_name_map_name,
				      config->log_file,	       config->guid2mkey_file };

	for (size_t i = 0; i < LR_COUNT(paths); i++)
		inputs_add(call, paths[i]);
	add_plugins(call, config->routing_engine);
	for (char **option = config->engine_option_list; *option; option += 2)
		if (!strcmp(option[0], "lfts_file"))
			inputs_add_tables(call, option[1]);
		else
			inputs_add(call, option[1]);
}

int inputs_spare(struct call *call, const char *path)
{
	struct stat file;

	if (path ? stat(path, &file) : fstat(STDOUT_FILENO, &file))
		return EXIT_FINE;
	for (uint32_t i = 0; i < call->input_count; i++)
		if (call->inputs[i].device == file.st_dev && call->inputs[i].inode == file.st_ino)
			return lr_fail(&call->error, EXIT_USAGE,
				       "%s is an input of this command: write elsewhere",
				       path ? path : "standard output");
	return EXIT_FINE;
}
