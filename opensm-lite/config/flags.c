/* The daemon's command line: OpenSM's flags, as OpenSM parses them, and every key by its name. */
#include "config/options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLAGS = 128, FIRST_LONG = 256, MAX_NAME = 64 };

struct flag {
	char letter;
	const char *name;
	const char *key;   /* NULL if it is the name */
	const char *value; /* NULL if it takes one */
	enum config_action action;
	bool open; /* it may take a value or not: the key is another manager's */
};

/* OpenSM's flags that have no letter in the option table. */
static const struct flag other_flags[] = {
	{ 'h', "help", .value = "", .action = CONFIG_HELP },
	{ 0, "version", .value = "", .action = CONFIG_VERSION },
	{ 0, "check-config", .value = "", .action = CONFIG_CHECK },
	{ 'c', "create-config", .action = CONFIG_CREATE },
	{ 'v', "verbose", .key = "log_level", .value = "debug" },
	{ 'V', "V", .key = "log_level", .value = "debug" },
	{ 'A', "ucast_cache", .key = "use_ucast_cache", .value = "TRUE" },
	{ 'z', "connect_roots", .value = "TRUE" },
	{ 'e', "erase_log_file", .key = "accum_log_file", .value = "FALSE" },
	{ 'y', "stay_on_fatal", .key = "exit_on_fatal", .value = "FALSE" },
	{ 'I', "inactive", .key = "sm_inactive", .value = "TRUE" },
	{ 'D', "D", .key = "log_flags" },
	{ 'L', "log_limit", .key = "log_max_size" },
	{ 'i', "ignore_guids", .key = "port_prof_ignore_file" },
	{ 'M', "lid_matrix_file", .key = "lid_matrix_dump_file" },
	{ 'S', "sadb_file", .key = "sa_db_file" },
	{ 'C', "console-port", .key = "console_port" },
	{ 0, "retries", .key = "transaction_retries" },
	{ 0, "pidfile", .key = "pid_file" },
	{ 0, "scatter-ports", .key = "scatter_ports" },
	{ 0, "port-shifting", .key = "port_shifting", .value = "TRUE" },
	{ 0, "congestion_control", .value = "TRUE" },
	{ 0, "consolidate_ipv6_snm_req", .value = "TRUE" },
	{ 0, "do_mesh_analysis", .value = "TRUE" },
	{ 0, "guid_routing_order_no_scatter", .value = "TRUE" },
	{ 0, "perfmgr", .value = "TRUE" },
	{ 'd', .name = "debug" },
	{ 'q', .name = "console" },
	{ 'u', .name = "cn_guid_file" },
	{ 'G', .name = "io_guid_file" },
	{ 'm', .name = "ids_guid_file" },
	{ 'X', .name = "guid_routing_order_file" },
	{ 'w', .name = "hop_weights_file" },
	{ 'O', .name = "port_search_ordering_file" },
	{ 'H', .name = "max_reverse_hops" },
	{ .name = "dimn_ports_file" },
	{ .name = "cc_key" },
	{ .name = "dump_files_dir" },
	{ .name = "lash_start_vl" },
	{ .name = "log_prefix" },
	{ .name = "nue_max_num_vls" },
	{ .name = "perfmgr_sweep_time_s" },
	{ .name = "prefix_routes_file" },
	{ .name = "sm_sl" },
	{ .name = "subnet_prefix" },
	{ .name = "torus_config" },
};

struct parser {
	int argc;
	char *const *argv;
	struct config *config;
	struct lr_error *error;
	size_t count;
	struct flag flags[MAX_FLAGS];
	struct option names[MAX_FLAGS + 1];
	char letters[2 * MAX_FLAGS + 3];
};

static struct flag flag_of_row(const struct option_row *row)
{
	return (struct flag){ row->letter, row->flag ? row->flag : row->key, row->key,
			      .value = row->type == OPTION_BOOL ? "TRUE" : NULL };
}

static struct option long_option(const char *name, const struct flag *flag, size_t index)
{
	return (struct option){ name, flag->value ? optional_argument : required_argument, NULL,
				FIRST_LONG + index };
}

static void add_flag(struct parser *parser, struct flag flag)
{
	if (flag.letter)
		sprintf(strchr(parser->letters, '\0'), "%c%s", flag.letter, flag.value ? "" : ":");
	parser->names[parser->count] = long_option(flag.name, &flag, parser->count);
	parser->flags[parser->count++] = flag;
}

/* Keys count only when they are spelt out, so that none makes an abbreviation ambiguous. */
static bool find_whole_name(const struct parser *parser, char *name, struct flag *flag)
{
	const struct option_row *row = option_find(name);
	struct setting foreign = { .key = name, .value = name };

	for (size_t i = 0; i < parser->count; i++) {
		*flag = parser->flags[i];
		if (text_same_word(name, flag->name))
			return true;
	}
	for (size_t i = 0; !row && i < option_count; i++)
		if (option_table[i].flag && text_same_word(name, option_table[i].flag))
			row = &option_table[i];
	if (row) {
		*flag = flag_of_row(row);
		flag->name = name;
		return true;
	}
	foreign_classify(&foreign);
	*flag = (struct flag){ .name = name, .value = "TRUE", .open = true };
	return foreign.class != KEY_UNKNOWN;
}

/* A switch takes the next word too if that is its value, as in --qos FALSE. */
static const char *value_of(struct parser *parser, const struct flag *flag)
{
	const char *next = optind < parser->argc ? parser->argv[optind] : NULL;

	if (optarg || !flag->value)
		return optarg ? optarg : "";
	if (!next || strcmp(flag->value, "TRUE") != 0)
		return flag->value;
	if (flag->open ? *next != '-' || isdigit((unsigned char)next[1])
		       : value_bool(next, &(bool){ false }) || !strcasecmp(next, "auto"))
		return parser->argv[optind++];
	return flag->value;
}

static int take_flag(struct parser *parser, const struct flag *flag)
{
	struct config *config = parser->config;
	const char *key = flag->key ? flag->key : flag->name;
	const char *value = value_of(parser, flag);

	if (!*value && (!flag->action || !flag->value))
		return lr_fail(parser->error, -EINVAL, "the flag for %s needs a value: see --help",
			       key);
	if (flag->action == CONFIG_CREATE)
		config->sources->new_file = value;
	config->action = LR_MAX(config->action, flag->action);
	if (flag->action)
		return 0;
	/* These two levels of debugging change what OpenSM does. */
	if (!strcmp(key, "debug") && (!strcmp(value, "0") || !strcmp(value, "3"))) {
		key = *value == '0' ? "ignore_other_sm" : "disable_multicast";
		value = "TRUE";
	}
	/* On OpenSM's command line these are hexadecimal even without 0x. */
	bool bare_hex =
		(!strcmp(key, "guid") || !strcmp(key, "sm_key") || !strcmp(key, "subnet_prefix")) &&
		!strpbrk(value, "xX:");
	char *text = lr_format("%s%s", bare_hex ? "0x" : "", value);

	settings_add(&config->sources->flags, key, text);
	free(text);
	return 0;
}

static int refuse_name(struct parser *parser, const char *dashes, char *name)
{
	struct setting guess = { .key = name, .value = name };
	size_t begun = 0;

	for (size_t i = 0; i < parser->count; i++)
		begun += !strncmp(parser->flags[i].name, name, strlen(name));
	if (begun > 1)
		return lr_fail(parser->error, -EINVAL, "the option %s%s is ambiguous: see --help",
			       dashes, name);
	foreign_classify(&guess);
	if (guess.class == KEY_UNKNOWN && guess.remark && option_find(guess.remark))
		return lr_fail(parser->error, -EINVAL, "unknown option %s%s: did you mean --%s?",
			       dashes, name, guess.remark);
	return lr_fail(parser->error, -EINVAL, "unknown option %s%s: see --help", dashes, name);
}

static const struct flag *flag_of_code(const struct parser *parser, int code)
{
	for (size_t i = 0; code && i < parser->count; i++)
		if (code == parser->flags[i].letter || code == (int)(FIRST_LONG + i))
			return &parser->flags[i];
	return NULL;
}

/* Returns 1 after the last flag. */
static int take_next(struct parser *parser)
{
	const char *word = LR_MAX(optind, 1) < parser->argc ? parser->argv[LR_MAX(optind, 1)] : "";
	size_t dashes = LR_MIN(strspn(word, "-"), 2);
	char name[MAX_NAME];
	struct flag whole;

	lr_clean_text(name, sizeof(name), word + dashes, strcspn(word + dashes, "="));

	/* Patterns of foreign keys could match a letter and its value, as in -fopensm_dump. */
	bool is_whole = dashes && dashes + strlen(name) > 2 &&
			find_whole_name(parser, name, &whole) && (dashes == 2 || !whole.open);
	struct option only[2] = { 0 };

	if (is_whole)
		only[0] = long_option(name, &whole, MAX_FLAGS);

	int code = getopt_long_only(parser->argc, parser->argv, parser->letters,
				    is_whole ? only : parser->names, NULL);
	const struct flag *flag =
		is_whole ? &whole : flag_of_code(parser, code == ':' ? optopt : code);

	if (code == -1)
		return 1;
	if (code == ':' && flag)
		return lr_fail(parser->error, -EINVAL, "the flag for %s needs a value: see --help",
			       flag->key ? flag->key : flag->name);
	if (code == '?' && !strcmp(word, "-?"))
		return take_flag(parser, flag_of_code(parser, 'h'));
	return code == '?' || !flag ? refuse_name(parser, dashes == 2 ? "--" : "-", name)
				    : take_flag(parser, flag);
}

int flags_parse(int argc, char *const *argv, struct config *config, struct lr_error *error)
{
	struct parser parser = { argc, argv, config, error, .letters = "+:" };
	int result;

	for (size_t i = 0; i < LR_COUNT(other_flags); i++)
		add_flag(&parser, other_flags[i]);
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].letter)
			add_flag(&parser, flag_of_row(&option_table[i]));
	optind = 0;
	do
		result = take_next(&parser);
	while (!result);
	/* A stray word is not quoted, because it may be a key. */
	if (result > 0 && optind < argc)
		return lr_fail(error, -EINVAL, "argument %d belongs to no option: see --help",
			       optind);
	return LR_MIN(result, 0);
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
	      "Manage an InfiniBand subnet.\n\n",
	      out);
	for (size_t i = 0; i < option_count; i++)
		if (option_table[i].letter || option_table[i].flag)
			print_option(&option_table[i], out);
	fputs("      --check-config           read all files, report on each key, and exit\n"
	      "  -c, --create-config FILE     write a configuration file, and exit\n"
	      "  -v, --verbose                log debugging messages too\n"
	      "  -h, --help                   print this text\n"
	      "      --version                print the version\n\n"
	      "Every key of opensm-lite.conf(5) is also an option: --KEY VALUE.\n"
	      "All flags of OpenSM are taken too; --check-config says what becomes of them.\n"
	      "Example: opensm-lite --port mlx5_0:1 -F /etc/opensm/opensm.conf\n",
	      out);
}
