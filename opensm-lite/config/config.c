/* Builds a configuration from defaults, the file and the flags, in that order. */
#include "config/guards.h"
#include "config/rules.h"
#include "libroute/formats/guid_files.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WINDOW = 1024, SLOW_TAKEOVER_MS = 10000, RATE_300_GBPS = 18 };
enum { OPENSM_POLLING_MS = 10000, OPENSM_POLLING_RETRIES = 4 };

static const char *flag_value(const struct config *config, const char *key)
{
	const struct setting *flag = settings_find(&config->sources->flags, option_find(key));

	return flag ? flag->value : NULL;
}

static void apply_settings(struct config *config)
{
	const struct settings *flags = &config->sources->flags;
	const char *path = flag_value(config, "config_file");
	const char *usual = SYSCONF_DIR "/opensm-lite.conf";
	struct lr_error error;

	if (!path && config->sources->usual_files && !file_is_missing(usual))
		path = usual;
	option_set(config, option_find("config_file"), path, &error);
	if (config->config_file)
		config_read_file(config, config->config_file, settings_read);
	/* Either way of naming the port overrides both of the file's. */
	if (flag_value(config, "port") || flag_value(config, "guid")) {
		option_clear(config, option_find("port"));
		config->guid = 0;
	}
	if (flag_value(config, "part_enforce"))
		config->no_partition_enforcement = false;
	for (uint32_t i = 0; i < flags->count; i++) {
		struct setting *flag = &flags->items[i];
		int result = 0;

		if (flag->option)
			result = setting_apply(config, flag, NULL, &error);
		else if (flag->class == KEY_UNKNOWN)
			result = lr_fail(&error, -EINVAL, "there is no setting %s", flag->key);
		config_note_mistake(config, result, &error);
	}
}

static int parse_drains(struct config *config, char *list, struct lr_error *error)
{
	uint32_t capacity = 0;

	for (char *item; (item = text_next_item(&list, "," BLANKS));) {
		const char *number = text_cut(item, ":/");
		uint64_t guid, port = 0;

		if (!value_guid(item, &guid) || !guid ||
		    (number && (!value_number(number, LR_MAX_PORTS, &port) || !port)))
			return lr_fail(
				error, -EINVAL,
				"drain: item %u must be a node's GUID, or GUID:PORT for a cable",
				config->drain_count + 1);
		config->drains = lr_grow(config->drains, config->drain_count, &capacity,
					 sizeof(*config->drains));
		config->drains[config->drain_count++] =
			(struct drain_record){ .node_guid = guid, .port = port };
	}
	return 0;
}

static int parse_engine_options(struct config *config, char *list, struct lr_error *error)
{
	char **next = config->engine_option_list = lr_alloc(strlen(list) + 4, sizeof(char *));

	if (config->lfts_file) {
		*next++ = lr_format("lfts_file");
		*next++ = lr_format("%s", config->lfts_file);
	}
	for (char *item; (item = text_next_item(&list, "," BLANKS));) {
		const char *value = text_cut(item, "=");

		if (!value || !*item)
			return lr_fail(
				error, -EINVAL,
				"engine_options must be KEY=VALUE pairs, separated by commas");
		*next++ = lr_format("%s", item);
		*next++ = lr_format("%s", value);
	}
	return 0;
}

static int parse_listen(const char *key, char *text, char **to_address, uint16_t *to_port,
			struct lr_error *error)
{
	char *colon = strrchr(text, ':');
	const char *address = "127.0.0.1";
	struct in6_addr bytes;
	uint64_t port;

	if (!*text || text_same_word(text, "off"))
		return 0;
	if (colon && colon > text) {
		bool bracketed = text[0] == '[' && colon[-1] == ']';

		colon[-bracketed] = '\0';
		if (!text_same_word(text, "localhost"))
			address = text + bracketed;
	}
	if (!value_number(colon ? colon + 1 : text, UINT16_MAX, &port) || !port ||
	    (inet_pton(AF_INET, address, &bytes) != 1 && inet_pton(AF_INET6, address, &bytes) != 1))
		return lr_fail(error, -EINVAL, "%s must be PORT, IPV4:PORT, [IPV6]:PORT or off",
			       key);
	*to_address = lr_format("%s", address);
	*to_port = port;
	return 0;
}

static int parse_metrics_listen(struct config *config, char *text, struct lr_error *error)
{
	return parse_listen("metrics_listen", text, &config->metrics_address, &config->metrics_port,
			    error);
}

static int parse_api_listen(struct config *config, char *text, struct lr_error *error)
{
	return parse_listen("api_listen", text, &config->api_address, &config->api_port, error);
}

static void parse_copy(struct config *config, const char *text,
		       int (*parse)(struct config *config, char *text, struct lr_error *error))
{
	char *copy = lr_format("%s", text ? text : "");
	struct lr_error error;

	config_note_mistake(config, parse(config, copy, &error), &error);
	free(copy);
}

/* The flag or line that gave the key its value; NULL if it has its default. */
static struct setting *setting_in_force(const struct config *config, const char *key)
{
	const struct option_row *option = option_find(key);
	struct setting *given = settings_find(&config->sources->flags, option);

	if (!given)
		given = settings_find(&config->sources->file, option);
	return given && !option_means_default(given->value) ? given : NULL;
}

/* As long as OpenSM's own standby would wait, given the same keys. */
static uint64_t foreign_patience_ms(const struct config *config)
{
	uint64_t interval_ms = setting_in_force(config, "sminfo_polling_timeout")
				       ? config->sminfo_polling_timeout
				       : OPENSM_POLLING_MS;
	uint64_t retries = setting_in_force(config, "polling_retry_number")
				   ? config->polling_retry_number
				   : OPENSM_POLLING_RETRIES;

	return interval_ms * (retries + 2);
}

static void settle_m_key_protection(struct config *config)
{
	struct setting *given = setting_in_force(config, "m_key_protection_level");

	if (!config->m_key || config->m_key_protection_level ||
	    config->m_key_per_port == PER_PORT_ALWAYS)
		return;
	if (!given) {
		config->m_key_protection_level = 1;
		return;
	}
	given->class = KEY_IMPORTANT;
	given->remark =
		"0 is obeyed, and lets any port read the M_Key: remove the setting to hide it";
}

/* To NVIDIA's manager, this value asks for a random key; OpenSM takes it as it stands. */
static void flag_well_known_key(struct config *config, const char *key, uint64_t value)
{
	struct setting *given = setting_in_force(config, key);

	if (value != UINT64_MAX || !given)
		return;
	given->class = KEY_IMPORTANT;
	given->remark = "all ones does not ask for a random key here, and anyone can guess it: "
			"choose a secret one";
}

/* NVIDIA's key has no effect outside its trust model, and generated files have both. */
static void settle_proxy_requests(struct config *config)
{
	const struct setting *model = sources_find_key(config->sources, "sa_enhanced_trust_model");

	if (model && model->class == KEY_HARMLESS &&
	    !sources_find_key(config->sources, "sa_proxy_requests"))
		config->sa_proxy_requests = true;
}

static void settle_process(struct config *config)
{
	if (config->log_file &&
	    (!strcmp(config->log_file, "stderr") || !strcmp(config->log_file, "stdout") ||
	     !strcmp(config->log_file, "-")))
		option_clear(config, option_find("log_file"));
	/* systemd would take the first process's exit for the end of the service. */
	if (getenv("NOTIFY_SOCKET"))
		config->daemon = false;
	if (config->daemon && !config->log_file)
		config->log_file = lr_format("%s/opensm-lite.log", config->state_dir);
}

static void check_max_vls(struct config *config)
{
	const struct qos_keys *any = &config->qos_keys[QOS_ANY];

	for (size_t kind = QOS_CA; config->qos && kind < QOS_KIND_COUNT; kind++) {
		const struct qos_keys *own = &config->qos_keys[kind];
		uint64_t map = own->sl2vl.set ? own->sl2vl.map : any->sl2vl.map;
		uint32_t limit = own->max_vls ? own->max_vls : any->max_vls;

		for (; limit && map; map >>= 4) {
			if ((map & 15) < limit || (map & 15) == 15)
				continue;
			warn_of(config,
				"an sl2vl key uses more than the %u VLs of its max_vls key, which "
				"changes no table, as in OpenSM: max_op_vls limits the VLs",
				limit);
			return;
		}
	}
}

static void normalise(struct config *config)
{
	uint64_t takeover_ms =
		(uint64_t)config->sminfo_polling_timeout * (config->polling_retry_number + 1);

	foreign_map_engines(config);
	settle_m_key_protection(config);
	guards_settle(config);
	flag_well_known_key(config, "m_key", config->m_key);
	flag_well_known_key(config, "sm_key", config->sm_key);
	flag_well_known_key(config, "sa_key", config->sa_key);
	settle_proxy_requests(config);
	settle_process(config);
	check_max_vls(config);
	config->foreign_patience_ms = foreign_patience_ms(config);
	if (config->no_partition_enforcement)
		config->part_enforce = ENFORCE_OFF;
	if (config->use_original_extended_sa_rates_only)
		config->max_rate_enum = LR_MIN(config->max_rate_enum, RATE_300_GBPS);
	if (!config->max_wire_smps || config->max_wire_smps > MAX_WINDOW) {
		config->max_wire_smps = config->max_wire_smps ? MAX_WINDOW : 64;
		warn_of(config,
			"max_wire_smps is held to %u, because switches drop SMPs that they cannot "
			"queue",
			config->max_wire_smps);
	}
	if (config->max_op_vls > 5) {
		warn_of(config, "max_op_vls %u allows all VLs: it is a code, and 4 means 8 VLs",
			config->max_op_vls);
		config->max_op_vls = 5;
	}
	config->flap_hold_max = LR_MAX(config->flap_hold_max, config->flap_hold);
	if (takeover_ms > SLOW_TAKEOVER_MS)
		warn_of(config,
			"a standby will wait %" PRIu64
			" s before it takes over: remove sminfo_polling_timeout and "
			"polling_retry_number to get the faster defaults",
			takeover_ms / 1000);
	if (!config->qos && flag_value(config, "qos_policy_file"))
		warn_of(config, "the QoS policy is not used without -Q or qos TRUE");
}

static void warn_of_keys(struct config *config)
{
	const struct setting *setting;

	for (uint32_t i = 0; (setting = sources_setting(config->sources, i)); i++) {
		if (sources_first_alike(config->sources, setting) != setting)
			continue;
		if (setting->class == KEY_IMPORTANT)
			warn_of(config, "%s%s: %s", setting->key,
				setting->option ? "" : " is not supported", setting->remark);
		else if (setting->class == KEY_UNKNOWN && setting->remark)
			warn_of(config,
				"%s:%" PRIu64 ": unknown key %s is ignored: did you mean %s?",
				config->config_file, setting->line, setting->key, setting->remark);
		else if (setting->class == KEY_UNKNOWN)
			warn_of(config, "%s:%" PRIu64 ": unknown key %s is ignored",
				config->config_file, setting->line, setting->key);
	}
}

/* To ignore this mistake would give every port full membership. */
static int check_misspelt_partitions(const struct config *config, struct lr_error *error)
{
	const struct settings *file = &config->sources->file;

	for (uint32_t i = 0; !config->partition_rules->defined && i < file->count; i++) {
		const struct setting *setting = &file->items[i];

		if (setting->class == KEY_UNKNOWN &&
		    (!strncmp(setting->key, "partition", strlen("partition")) ||
		     (setting->remark && !strcmp(setting->remark, "partition_config_file"))))
			return lr_fail(error, -EINVAL,
				       "%s:%" PRIu64
				       ": unknown key %s: write partition_config_file, "
				       "or remove the line to give every port full membership",
				       config->config_file, setting->line, setting->key);
	}
	return 0;
}

static void complete(struct config *config)
{
	struct lr_error error;

	normalise(config);
	parse_copy(config, config->drain, parse_drains);
	parse_copy(config, config->engine_options, parse_engine_options);
	parse_copy(config, config->metrics_listen, parse_metrics_listen);
	parse_copy(config, config->api_listen, parse_api_listen);
	api_settle(config);
	parse_copy(config, config->allowed_sm_guids, guards_parse_managers);
	congestion_parse(config);
	config_note_mistake(config, config_check_sm_sl(config, &error), &error);
	config_read_named_files(config);
	config_note_mistake(config, check_misspelt_partitions(config, &error), &error);
	config->sources->general_warnings = config->warning_count;
	warn_of_keys(config);
}

static struct config *config_new(bool usual_files)
{
	struct config *config = lr_alloc(1, sizeof(*config));
	struct lr_error unused;

	atomic_init(&config->references, 1);
	config->sources = lr_alloc(1, sizeof(*config->sources));
	config->sources->usual_files = usual_files;
	for (size_t i = 0; i < option_count; i++)
		option_set(config, &option_table[i], NULL, &unused);
	return config;
}

static int build(struct config *config, struct lr_error *error)
{
	const struct config_sources *sources = config->sources;

	apply_settings(config);
	complete(config);
	if (!sources->mistake_count)
		return 0;
	return lr_fail(error, sources->failure, "%s%s", sources->mistakes[0],
		       sources->mistake_count > 1
			       ? " (opensm-lite --check-config lists the other mistakes)"
			       : "");
}

static int hand_over(struct config *config, int result, struct config **to)
{
	*to = result ? NULL : config;
	if (result)
		config_unref(config);
	return result;
}

int config_load(int argc, char *const *argv, struct config **config, struct lr_error *error)
{
	struct config *fresh = config_new(true);
	int result = flags_parse(argc, argv, fresh, error);

	if (!result && (fresh->action == CONFIG_RUN || fresh->action == CONFIG_CREATE))
		result = build(fresh, error);
	/* Help describes the engines that are chosen. Both come whatever is wrong with the files.
	 */
	if (!result && (fresh->action == CONFIG_HELP || fresh->action == CONFIG_CHECK))
		build(fresh, error);
	return hand_over(fresh, result, config);
}

int config_from_pairs(const char *const *pairs, struct config **config, struct lr_error *error)
{
	struct config *fresh = config_new(false);

	for (; pairs && *pairs; pairs += 2)
		settings_add(&fresh->sources->flags, pairs[0], pairs[1]);
	return hand_over(fresh, build(fresh, error), config);
}

static int check_reload(const struct config *current, const struct config *next,
			struct lr_error *error)
{
	int result = 0;

	for (size_t i = 0; !result && i < option_count; i++) {
		if (!option_table[i].restart)
			continue;
		char *before = option_format(current, &option_table[i]);
		char *after = option_format(next, &option_table[i]);

		if (strcmp(before, after) != 0)
			result = lr_fail(
				error, -EINVAL,
				"%s cannot change from %s to %s in a reload: restart the manager",
				option_table[i].key, before, after);
		free(before);
		free(after);
	}
	if (!result && config_new_doubt(current, next))
		return lr_fail(
			error, -EINVAL,
			"%s (only a start goes on like that: mend it, or restart the manager)",
			config_new_doubt(current, next));
	if (result || !current->partition_rules->defined || next->partition_rules->defined)
		return result;
	if (next->partition_config_file)
		return lr_fail(error, -EINVAL,
			       "%s defines no partition, which would give every port full "
			       "membership: restore it, or restart the manager",
			       next->partition_config_file);
	return lr_fail(error, -ENOENT,
		       "%s is gone or no longer named, which would give every port full "
		       "membership: restore it, or restart the manager",
		       current->partition_config_file);
}

int config_reload(const struct config *current, struct config **next, struct lr_error *error)
{
	const struct settings *flags = &current->sources->flags;
	struct config *fresh = config_new(current->sources->usual_files);

	for (uint32_t i = 0; i < flags->count; i++)
		settings_add(&fresh->sources->flags, flags->items[i].key, flags->items[i].value);
	int result = build(fresh, error);

	return hand_over(fresh, result ? result : check_reload(current, fresh, error), next);
}

struct config *config_ref(struct config *config)
{
	atomic_fetch_add(&config->references, 1);
	return config;
}

void config_unref(struct config *config)
{
	if (!config || atomic_fetch_sub(&config->references, 1) > 1)
		return;
	for (size_t i = 0; i < option_count; i++)
		option_clear(config, &option_table[i]);
	for (char **text = config->engine_option_list; text && *text; text++)
		free(*text);
	free(config->engine_option_list);
	free(config->metrics_address);
	api_clear(config);
	free(config->root_guids);
	free(config->drains);
	free(config->allowed_sms);
	free(config->former_keys);
	warnings_free(config->warnings, config->warning_count);
	lr_name_map_free(config->names);
	partitions_free(config->partition_rules);
	qos_free(config->qos_rules);
	settings_clear(&config->sources->flags);
	settings_clear(&config->sources->file);
	warnings_free(config->sources->mistakes, config->sources->mistake_count);
	warnings_free(config->sources->doubts, config->sources->doubt_count);
	warnings_free(config->sources->notes, config->sources->note_count);
	free(config->sources);
	free(config);
}
