/* Finds and reads the files that the settings name, and keeps what is wrong with them. */
#include "config/options.h"
#include "config/rules.h"
#include "libroute/formats/guid_files.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const opensm_folders[] = { "/etc/opensm", "/etc/rdma", "/usr/local/etc/opensm" };

void config_note_mistake(struct config *config, int result, const struct lr_error *error)
{
	struct config_sources *sources = config->sources;

	if (!result)
		return;
	if (!sources->mistake_count)
		sources->failure = result;
	warnings_add(&sources->mistakes, &sources->mistake_count, "%s", error->text);
}

static void skip_as_mistake(void *config, const struct lr_error *error)
{
	config_note_mistake(config, -EINVAL, error);
}

void config_skip_with_warning(void *config, const struct lr_error *error)
{
	warn_of((struct config *)config, "%s; the line is skipped", error->text);
}

void config_remark(struct config *config, enum remark remark, const struct lr_lines *lines,
		   const char *format, ...)
{
	struct config_sources *sources = config->sources;
	struct lr_error cause, placed;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(cause.text, sizeof(cause.text), format, arguments);
	va_end(arguments);
	placed = cause;
	if (lines)
		lr_error_set(&placed, "%s:%" PRIu64 ": %s", lines->name, lines->number, cause.text);
	if (remark == REMARK_NOTE)
		warnings_add(&sources->notes, &sources->note_count, "%s", placed.text);
	else
		warn_of(config, "%s", placed.text);
	if (remark == REMARK_DOUBT)
		warnings_add(&sources->doubts, &sources->doubt_count, "%s", placed.text);
}

/* Lines move when a file is edited, so they are compared by what follows their place. */
const char *config_new_doubt(const struct config *current, const struct config *next)
{
	for (uint32_t i = 0; i < next->sources->doubt_count; i++) {
		const char *doubt = next->sources->doubts[i], *cause = strstr(doubt, ": ");
		bool known = !cause;

		for (uint32_t j = 0; !known && j < current->sources->doubt_count; j++)
			known = strstr(current->sources->doubts[j], cause);
		if (!known)
			return doubt;
	}
	return NULL;
}

void config_read_lines(struct config *config, struct lr_lines *lines, config_reader *reader)
{
	lines->skipper = (struct lr_skipper){ skip_as_mistake, config };
	config_note_mistake(config, reader(config, lines), lines->error);
}

void config_read_file(struct config *config, const char *path, config_reader *reader)
{
	struct lr_lines lines;
	struct lr_error error;
	int result = lr_lines_open(&lines, path, CONFIG_MAX_FILE, &error);

	config_note_mistake(config, result, &error);
	if (result)
		return;
	config_read_lines(config, &lines, reader);
	lr_lines_close(&lines);
}

bool file_is_missing(const char *path)
{
	return access(path, F_OK) && errno == ENOENT;
}

/* The caller frees it. */
static char *find_usual_file(const struct config *config, const char *name)
{
	for (size_t i = 0; config->sources->usual_files && i < LR_COUNT(opensm_folders); i++) {
		char *path = lr_format("%s/%s", opensm_folders[i], name);

		if (!file_is_missing(path))
			return path;
		free(path);
	}
	return NULL;
}

/*
 * OpenSM looks for this file in its own folder, and the configuration that it generates names it
 * whether it exists or not. Anywhere else, and after a flag, it is expected to exist.
 */
static void settle_usual_file(struct config *config, const char *key, char **path, const char *name)
{
	if (settings_find(&config->sources->flags, option_find(key)))
		return;
	if (!*path)
		*path = find_usual_file(config, name);
	for (size_t i = 0; *path && i < LR_COUNT(opensm_folders); i++) {
		char *usual = lr_format("%s/%s", opensm_folders[i], name);

		if (!strcmp(*path, usual) && file_is_missing(usual))
			option_clear(config, option_find(key));
		free(usual);
	}
}

static int stop_at_once(void *context, struct lr_lines *lines, char *text)
{
	(void)context;
	(void)lines;
	(void)text;
	return 1;
}

static bool says_anything(const char *path)
{
	struct lr_error error;
	int result = text_read_file(path, (struct lr_skipper){ 0 }, stop_at_once, NULL, &error);

	return result && result != -ENOENT;
}

/* OpenSM reads these two without being told to. */
static void warn_of_unread_files(struct config *config)
{
	struct setting *given = sources_find_key(config->sources, "prefix_routes_file");
	char *routes = find_usual_file(config, "prefix-routes.conf");
	char *settings = config->config_file ? NULL : find_usual_file(config, "opensm.conf");

	if (given && given->class == KEY_IMPORTANT && !says_anything(given->value))
		*given = (struct setting){ given->key, given->value, given->line,
					   .class = KEY_HARMLESS };
	if (!given && routes && says_anything(routes))
		warn_of(config, "%s: " PREFIX_ROUTES_REMARK, routes);
	if (settings && says_anything(settings))
		warn_of(config, "%s is not read unless -F names it", settings);
	free(routes);
	free(settings);
}

/* The fabric comes up without these, as it does under OpenSM. */
static void read_guid_files(struct config *config)
{
	struct lr_skipper skipper = { config_skip_with_warning, config };
	struct lr_error error;

	if (config->root_guid_file &&
	    lr_read_guid_list(config->root_guid_file, skipper, &config->root_guids,
			      &config->root_count, &error))
		doubt_of(config, NULL, "%s; the engines find their own roots", error.text);
	else if (config->root_guid_file && !config->root_count)
		warn_of(config, "%s names no switch; the engines find their own roots",
			config->root_guid_file);
	if (config->node_name_map_name &&
	    lr_read_name_map(config->node_name_map_name, skipper, &config->names, &error))
		doubt_of(config, NULL, "%s; nodes keep their own names", error.text);
}

/* The manager reads it when it needs it, and then logs the same. */
static void check_leases(struct config *config)
{
	struct lease_record *leases;
	struct lr_error error;
	uint32_t count;
	int result = config_import_leases(config,
					  (struct lr_skipper){ config_skip_with_warning, config },
					  &leases, &count, &error);

	if (result)
		warn_of(config, "%s; no LIDs can be imported", error.text);
	free(leases);
}

void config_read_named_files(struct config *config)
{
	settle_usual_file(config, "partition_config_file", &config->partition_config_file,
			  "partitions.conf");
	settle_usual_file(config, "qos_policy_file", &config->qos_policy_file, "qos-policy.conf");
	if (!config->qos)
		option_clear(config, option_find("qos_policy_file"));
	read_guid_files(config);
	if (config->partition_config_file)
		config_read_file(config, config->partition_config_file, partitions_read);
	if (!config->partition_rules)
		partitions_open_to_all(config);
	if (config->qos_policy_file && file_is_missing(config->qos_policy_file))
		doubt_of(config, NULL, "%s: there is no such file, so no QoS policy applies",
			 config->qos_policy_file);
	else if (config->qos_policy_file)
		config_read_file(config, config->qos_policy_file, qos_read);
	warn_of_unread_files(config);
	if (config->action == CONFIG_CHECK)
		check_leases(config);
}
