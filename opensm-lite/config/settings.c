/* The keys that were given, from the file and from flags. */
#include "config/options.h"

#include <ctype.h>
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

/* OpenSM takes these tables too, but what it makes of them may not be what was meant. */
static void check_table(struct config *config, const struct setting *setting,
			const struct lr_lines *lines)
{
	bool is_map = setting->option->type == OPTION_SL2VL;
	char *copy = lr_format("%s", setting->value), *list = copy;
	uint32_t count = 0, room = is_map ? LR_SL_COUNT : VLARB_ENTRIES;

	for (char *item; (item = text_next_item(&list, is_map ? "," BLANKS : ",")); count++)
		if (!is_map && strtoul(item, NULL, 0) == 15)
			warn_at(config, lines, "%s: VL 15 counts as VL 0, as in OpenSM",
				setting->key);
	if (count > room)
		warn_at(config, lines, "%s: entries beyond the first %u are ignored", setting->key,
			room);
	free(copy);
}

/* NVIDIA's manager can send through several ports of one subnet. */
static int set_ports(struct config *config, const struct setting *setting,
		     const struct lr_lines *lines, struct lr_error *error)
{
	char *first = lr_format("%s", setting->value), *others = text_cut(first, ",");
	int result = 0;

	for (const char *item; !result && (item = text_next_item(&others, ","));)
		result = option_set(config, setting->option, item, error);
	if (!result)
		result = option_set(config, setting->option, first, error);
	if (!result)
		warn_at(config, lines,
			"guid names several ports, but one process manages one: the first counts, "
			"and opensm-lite-all runs a manager on each");
	free(first);
	return result;
}

int setting_apply(struct config *config, struct setting *setting, const struct lr_lines *lines,
		  struct lr_error *error)
{
	const struct option_row *option = setting->option;
	int result = !strcmp(option->key, "guid") && strchr(setting->value, ',')
			     ? set_ports(config, setting, lines, error)
			     : option_set(config, option, setting->value, error);
	bool on = false;

	if (result) {
		option_set(config, option, NULL, &(struct lr_error){ 0 });
		setting->class = KEY_REFUSED;
		setting->option = NULL;
		return result;
	}
	if (option->type != OPTION_TEXT)
		config_check_zeros(config, lines, setting->value);
	if (lines && (option->type == OPTION_GUID || option->type == OPTION_SECRET))
		config_check_guid(config, lines, setting->value);
	if (option->type == OPTION_VLARB || option->type == OPTION_SL2VL)
		check_table(config, setting, lines);
	if (lines && option->type == OPTION_BOOL && value_bool(setting->value, &on) && on &&
	    strcmp(setting->value, "TRUE") != 0)
		note_of(config, lines, "%s is on here, but off in OpenSM, which knows only TRUE",
			option->key);
	return 0;
}

static int take_line(void *context, struct lr_lines *lines, char *key)
{
	struct config *config = context;
	struct settings *file = &config->sources->file;
	size_t plain = strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_"), length = 0;
	struct lr_error cause;

	for (; isalnum((unsigned char)key[length]) || key[length] == '_' || key[length] == '-';
	     length++)
		key[length] = key[length] == '-' ? '_' : tolower((unsigned char)key[length]);
	/* The line is not quoted, because it may hold a key. */
	if (!isalpha((unsigned char)*key) || length > MAX_KEY_LENGTH ||
	    !strchr(BLANKS "=:", key[length])) {
		doubt_of(config, lines, "expected a key, a blank and a value; the line is skipped");
		return 0;
	}
	if (file->count == MAX_SETTINGS)
		return lr_lines_give_up(lines, "more than the limit of %d settings", MAX_SETTINGS);
	char *value = key + length + strspn(key + length, BLANKS);
	bool marked = *value == '=' || *value == ':';

	value = text_unquote(text_trim(value + marked));
	key[length] = '\0';
	if (!strcmp(key, "config_file"))
		return lr_lines_fail(lines, "one configuration file cannot name another");
	struct setting *setting = settings_add(file, key, value);

	setting->line = lines->number;
	if (!setting->option)
		return 0;
	if (marked || plain < length)
		note_of(config, lines,
			"%s counts here, but OpenSM needs it in lower case and before a blank "
			"alone",
			key);
	return setting_apply(config, setting, lines, &cause)
		       ? lr_lines_fail(lines, "%s", cause.text)
		       : 0;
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

struct setting *sources_setting(const struct config_sources *sources, uint32_t index)
{
	if (index < sources->file.count)
		return &sources->file.items[index];
	index -= sources->file.count;
	return index < sources->flags.count ? &sources->flags.items[index] : NULL;
}

struct setting *sources_find_key(const struct config_sources *sources, const char *key)
{
	for (uint32_t i = sources->file.count + sources->flags.count; i--;)
		if (text_same_word(sources_setting(sources, i)->key, key))
			return sources_setting(sources, i);
	return NULL;
}

const struct setting *sources_first_alike(const struct config_sources *sources,
					  const struct setting *setting)
{
	const struct setting *other;

	for (uint32_t i = 0;
	     setting->class == KEY_IMPORTANT && (other = sources_setting(sources, i)); i++)
		if (other->class == KEY_IMPORTANT && !strcmp(other->remark, setting->remark))
			return other;
	return setting;
}
