/* What --check-config prints, and the file that --create-config writes. */
#include "config/options.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void print_honoured(const struct config *config, FILE *out)
{
	fputs("Honoured, with the values in force:\n", out);
	for (const struct option_row *row = option_table; row < option_table + option_count;
	     row++) {
		if (!settings_find(&config->sources->file, row) &&
		    !settings_find(&config->sources->flags, row))
			continue;
		char *value = option_format(config, row);
		char clean[1024];

		lr_clean_text(clean, sizeof(clean), value, strlen(value));
		fprintf(out, "  %s %s\n", row->key, clean);
		free(value);
	}
}

/* Values are left out: some of these keys are secrets too. */
static void print_class(const struct config_sources *sources, enum key_class class,
			const char *title, FILE *out)
{
	const struct setting *setting;

	for (uint32_t i = 0; (setting = sources_setting(sources, i)); i++) {
		if (setting->class != class)
			continue;

		const struct setting *first = sources_first_alike(sources, setting);

		fprintf(out, "%s  %s", title, setting->key);
		title = "";
		if (class != KEY_HARMLESS && setting->line)
			fprintf(out, " (line %" PRIu64 ")", setting->line);
		if (first != setting)
			fprintf(out, ": as for %s", first->key);
		else if (setting->remark)
			fprintf(out, class == KEY_UNKNOWN ? ": did you mean %s?" : ": %s",
				setting->remark);
		fputc('\n', out);
	}
}

void config_print_report(const struct config *config, FILE *out)
{
	const struct config_sources *sources = config->sources;

	print_honoured(config, out);
	print_class(sources, KEY_HARMLESS, "\nHarmless, and ignored:\n", out);
	print_class(sources, KEY_IMPORTANT, "\nUnsupported but important:\n", out);
	print_class(sources, KEY_UNKNOWN, "\nUnknown, and ignored:\n", out);
	for (uint32_t i = 0; i < sources->general_warnings; i++)
		fprintf(out, "%s  %s\n", i ? "" : "\nWarnings:\n", config->warnings[i]);
}

uint32_t config_print_mistakes(const struct config *config, FILE *out)
{
	const struct config_sources *sources = config->sources;

	for (uint32_t i = 0; i < sources->note_count; i++)
		fprintf(out, "opensm-lite: note: %s\n", sources->notes[i]);
	for (uint32_t i = 0; i < sources->mistake_count; i++)
		fprintf(out, "opensm-lite: %s\n", sources->mistakes[i]);
	return sources->mistake_count;
}

static void print_template(const struct config *config, FILE *out)
{
	const struct option_row *itself = option_find("config_file");
	const struct setting *setting;

	fputs("# The keys of opensm-lite.conf(5) with their defaults, then those that are set.\n",
	      out);
	for (const struct option_row *row = option_table; row < option_table + option_count; row++)
		if (row != itself)
			fprintf(out, "\n# %s\n#%s %s\n", row->help, row->key,
				row->fallback ? row->fallback : "(null)");
	fputc('\n', out);
	for (uint32_t i = 0; (setting = sources_setting(config->sources, i)); i++)
		if (setting->option != itself)
			fprintf(out, strchr(setting->value, '#') ? "%s \"%s\"\n" : "%s %s\n",
				setting->key, setting->value);
}

int config_create_file(const struct config *config, struct lr_error *error)
{
	const char *path = config->sources->new_file;
	/* It may hold keys, and one that exists may hold the site's comments. */
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	FILE *out = fd < 0 ? NULL : fdopen(fd, "w");

	if (out)
		print_template(config, out);
	if (!out || fclose(out))
		return lr_fail(error, -EIO, "cannot create %s: %s", path, strerror(errno));
	return 0;
}
