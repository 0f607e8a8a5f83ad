/* The daemon's command line. getopt keeps its state in globals, so it is not used. */
#include "config/options.h"

#include <stdlib.h>
#include <string.h>

struct flag {
	char letter;
	const char *name;
	const char *key;
	const char *value; /* NULL if it takes one */
	enum config_action action;
};

/* Flags that are not simply a row of the option table. Most are OpenSM's. */
static const struct flag other_flags[] = {
	{ 'h', "help", .value = "", .action = CONFIG_HELP },
	{ '?', "help", .value = "", .action = CONFIG_HELP },
	{ 0, "version", .value = "", .action = CONFIG_VERSION },
	{ 0, "check-config", .value = "", .action = CONFIG_CHECK },
	{ 'v', "verbose", .key = "log_level", .value = "debug" },
	{ 'V', "V", .key = "log_level", .value = "debug" },
	{ 'A', "ucast_cache", .key = "use_ucast_cache", .value = "TRUE" },
	{ 'z', "connect_roots", .key = "connect_roots", .value = "TRUE" },
	{ 'x', "honor_guid2lid", .key = "honor_guid2lid_file", .value = "TRUE" },
	{ 'e', "erase_log_file", .key = "accum_log_file", .value = "FALSE" },
	{ 'y', "stay_on_fatal", .key = "exit_on_fatal", .value = "FALSE" },
	{ 'B', "daemon", .key = "daemon", .value = "TRUE" },
	{ 'D', "D", .key = "log_flags" },
	{ 'd', "debug", .key = "debug" },
	{ 'L', "log_limit", .key = "log_max_size" },
	{ 'u', "cn_guid_file", .key = "cn_guid_file" },
	{ 'G', "io_guid_file", .key = "io_guid_file" },
	{ 0, "dump_files_dir", .key = "dump_files_dir" },
};

struct parser {
	char *const *next, *const *end;
	struct settings *flags;
	enum config_action *action;
	struct lr_error *error;
};

/* By `name` if there is one, or else by `letter`. */
static bool find_flag(const char *name, char letter, struct flag *flag)
{
	for (size_t i = 0; i < LR_COUNT(other_flags); i++) {
		*flag = other_flags[i];
		if (name ? text_same_word(name, flag->name) : letter == flag->letter)
			return true;
	}
	for (const struct option_row *row = option_table; row < option_table + option_count;
	     row++) {
		*flag = (struct flag){ .key = row->key,
				       .value = row->type == OPTION_BOOL ? "TRUE" : NULL };
		if (name ? text_same_word(name, row->key) ||
				    (row->flag && text_same_word(name, row->flag))
			 : letter == row->letter)
			return true;
	}
	return false;
}

static int take_flag(struct parser *parser, const struct flag *flag, const char *value)
{
	if (!flag->key) {
		*parser->action = LR_MAX(*parser->action, flag->action);
		return 0;
	}
	if (!value)
		value = flag->value;
	if (!value && parser->next < parser->end)
		value = *parser->next++;
	if (!value || !*value)
		return lr_fail(parser->error, -EINVAL, "the flag for %s needs a value: see --help",
			       flag->key);
	/* On OpenSM's command line these are hexadecimal even without 0x. */
	bool bare_hex = (!strcmp(flag->key, "guid") || !strcmp(flag->key, "sm_key") ||
			 !strcmp(flag->key, "subnet_prefix")) &&
			!strpbrk(value, "xX:");
	char *text = lr_format("%s%s", bare_hex ? "0x" : "", value);

	settings_add(parser->flags, flag->key, text);
	free(text);
	return 0;
}

static int take_long(struct parser *parser, const char *argument)
{
	const char *equals = strchrnul(argument, '=');
	char name[64];
	struct flag flag;

	lr_clean_text(name, sizeof(name), argument, equals - argument);
	if (find_flag(name, 0, &flag))
		return take_flag(parser, &flag, *equals ? equals + 1 : NULL);
	struct setting guess = { .key = name, .value = name };

	foreign_classify(&guess);
	if (guess.class == KEY_UNKNOWN && guess.remark && option_find(guess.remark))
		return lr_fail(parser->error, -EINVAL, "unknown option --%s: did you mean --%s?",
			       name, guess.remark);
	return lr_fail(parser->error, -EINVAL, "unknown option --%s: see --help", name);
}

static int take_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		struct flag flag;
		char shown[2];

		lr_clean_text(shown, sizeof(shown), letters, 1);
		if (!find_flag(NULL, *letters, &flag))
			return lr_fail(parser->error, -EINVAL, "unknown option -%s: see --help",
				       shown);
		int result =
			take_flag(parser, &flag, !flag.value && letters[1] ? letters + 1 : NULL);

		if (result || !flag.value)
			return result;
	}
	return 0;
}

int flags_parse(int argc, char *const *argv, struct settings *flags, enum config_action *action,
		struct lr_error *error)
{
	struct parser parser = { argv + 1, argv + argc, flags, action, error };
	int result = 0;

	*action = CONFIG_RUN;
	while (!result && parser.next < parser.end) {
		const char *argument = *parser.next++;
		struct flag flag;

		/* A stray word is not quoted, because it may be a key. */
		if (argument[0] != '-' || !argument[1])
			return lr_fail(error, -EINVAL,
				       "argument %d belongs to no option: see --help",
				       (int)(parser.next - argv - 1));
		if (argument[1] == '-')
			result = take_long(&parser, argument + 2);
		else if (argument[2] && find_flag(argument + 1, 0, &flag))
			result = take_long(&parser, argument + 1); /* OpenSM takes -once too */
		else
			result = take_letters(&parser, argument + 1);
	}
	return result;
}

static void print_option(const struct option_row *row, FILE *out)
{
	static const char *const placeholders[OPTION_SL2VL + 1] = {
		[OPTION_BOOL] = "",
		[OPTION_NUMBER] = " N",
		[OPTION_GUID] = " HEX",
		[OPTION_SECRET] = " KEY",
	};
	const char *placeholder = strstr(row->key, "_file") ? " FILE" : placeholders[row->type];
	char *name = lr_format("--%s%s", row->flag ? row->flag : row->key,
			       placeholder ? placeholder : " VALUE");
	bool shows_default = row->fallback && row->type != OPTION_BOOL &&
			     row->type != OPTION_SECRET && strcmp(row->fallback, "0") != 0;

	if (row->letter)
		fprintf(out, "  -%c, %-24s %s", row->letter, name, row->help);
	else
		fprintf(out, "      %-24s %s", name, row->help);
	if (shows_default)
		fprintf(out, " (%s)", row->fallback);
	fputc('\n', out);
	free(name);
}

void config_print_help(FILE *out)
{
	fputs("Usage: opensm-lite [OPTION]...\n"
	      "Manage an InfiniBand subnet, in the foreground.\n\n",
	      out);
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].letter || option_table[i].flag)
			print_option(&option_table[i], out);
	fputs("      --check-config           read all files, report on each key, and exit\n"
	      "  -v, --verbose                log debugging messages too\n"
	      "  -h, --help                   print this text\n"
	      "      --version                print the version\n\n"
	      "Every key of opensm-lite.conf(5) is also an option: --KEY VALUE.\n"
	      "Example: opensm-lite --port mlx5_0:1 -F /etc/opensm/opensm.conf\n",
	      out);
}
