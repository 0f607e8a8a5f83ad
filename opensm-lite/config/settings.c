/* The keys that were given, from the file and from flags, and the report on them. */
#include "config/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_KEY_LENGTH = 64, MAX_SETTINGS = 4096 };

struct setting *settings_add(struct settings *settings, const char *key, const char *value)
{
	settings->items = lr_grow(settings->items, settings->count, &settings->capacity,
				  sizeof(*settings->items));
	struct setting *setting = &settings->items[settings->count++];

	*setting = (struct setting){ .key = lr_format("%s", key),
				     .value = lr_format("%s", value),
				     .option = option_find(key) };
	if (!setting->option)
		foreign_classify(setting);
	return setting;
}

void settings_clear(struct settings *settings)
{
	for (uint32_t i = 0; i < settings->count; i++) {
		free(settings->items[i].key);
		free(settings->items[i].value);
	}
	free(settings->items);
	*settings = (struct settings){ 0 };
}

static int take_line(void *context, struct lr_lines *lines, char *key)
{
	struct config *config = context;
	struct settings *file = &config->sources->file;
	struct lr_error cause;
	size_t length = 0;

	for (; isalnum((unsigned char)key[length]) || key[length] == '_' || key[length] == '-';
	     length++)
		key[length] = key[length] == '-' ? '_' : tolower((unsigned char)key[length]);
	/* The line is not quoted, because it may hold a key. */
	if (!isalpha((unsigned char)*key) || length > MAX_KEY_LENGTH ||
	    !strchr(BLANKS "=:", key[length]))
		return lr_lines_fail(lines, "expected a key, a blank and a value");
	if (file->count == MAX_SETTINGS)
		return lr_lines_fail(lines, "more than the limit of %d settings", MAX_SETTINGS);
	char *value = key + length + strspn(key + length, BLANKS);

	value = text_unquote(text_trim(value + (*value == '=' || *value == ':')));
	key[length] = '\0';
	if (!strcmp(key, "config_file"))
		return lr_lines_fail(lines, "one configuration file cannot name another");
	struct setting *setting = settings_add(file, key, value);

	setting->line = lines->number;
	if (setting->option && option_set(config, setting->option, value, &cause))
		return lr_lines_fail(lines, "%s", cause.text);
	return 0;
}

int settings_read(struct config *config, struct lr_lines *lines)
{
	return text_each_line(lines, take_line, config);
}

struct setting *settings_find(const struct settings *settings, const struct option_row *option)
{
	for (uint32_t i = settings->count; i--;)
		if (settings->items[i].option == option)
			return &settings->items[i];
	return NULL;
}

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
	const struct settings *const lists[] = { &sources->file, &sources->flags };

	for (size_t list = 0; list < LR_COUNT(lists); list++) {
		for (uint32_t i = 0; i < lists[list]->count; i++) {
			const struct setting *setting = &lists[list]->items[i];

			if (setting->class != class)
				continue;
			fprintf(out, "%s  %s", title, setting->key);
			title = "";
			if (class != KEY_HARMLESS && setting->line)
				fprintf(out, " (line %" PRIu64 ")", setting->line);
			if (setting->remark)
				fprintf(out, class == KEY_UNKNOWN ? ": did you mean %s?" : ": %s",
					setting->remark);
			fputc('\n', out);
		}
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
