#include "config/drift.h"

#include "config/options.h"
#include "config/rules.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>

/* Beginnings of the keys that are each manager's own. Without the last two, no text arrives. */
static const char *const own_keys[] = {
	"config_file", "guid",		 "port",	   "state_dir",
	"once",	       "daemon",	 "pid_file",	   "log_",
	"sm_priority", "engine_threads", "metrics_listen", "node_name_map_name",
	"history_",    "api_",		 "m_key ",	   "sm_key ",
};

uint32_t drift_digest(const char *text)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];

	if (!SHA256((const uint8_t *)text, strlen(text), digest))
		abort();
	return (uint32_t)digest[0] << 24 | digest[1] << 16 | digest[2] << 8 | digest[3];
}

static void print_partitions(const struct partition_rules *rules, FILE *out)
{
	for (const struct partition_rule *rule = rules->partitions;
	     rule < rules->partitions + rules->count; rule++) {
		const struct partition *partition = &rule->partition;

		fprintf(out, "\n%s %u %u %u", partition->name, partition->pkey, partition->sl,
			partition->ipoib);
		for (uint32_t i = 0; i < rule->member_count; i++)
			fprintf(out, ",%" PRIx64 " %u %u %u", rule->members[i].guid,
				rule->members[i].who, rule->members[i].membership,
				rule->members[i].index0);
	}
	for (uint32_t i = 0; rules->defined && i < rules->group_count; i++) {
		const struct group_record *group = &rules->groups[i];

		for (int byte = 0; byte < GID_SIZE; byte++)
			fprintf(out, "%02x", group->mgid[byte]);
		fprintf(out, " %u %u %u %u %u %u %u %u %u\n", group->qkey, group->flow_label,
			group->mlid, group->pkey, group->mtu, group->rate, group->traffic_class,
			group->sl, group->scope);
	}
}

static void print_set(const struct range_set *set, FILE *out)
{
	for (uint32_t i = 0; i < set->count; i++)
		fprintf(out, " %" PRIx64 "-%" PRIx64, set->ranges[i].first, set->ranges[i].last);
	fputc(';', out);
}

static void print_qos(const struct qos_rules *rules, FILE *out)
{
	fprintf(out, "%u", rules->default_level);
	for (const struct port_group *group = rules->groups;
	     group < rules->groups + rules->group_count; group++) {
		fprintf(out, "\ngroup %u", group->who);
		print_set(&group->guids, out);
		print_set(&group->pkeys, out);
		for (uint32_t i = 0; i < group->name_count; i++)
			fprintf(out, " %s/%u", group->names[i].description, group->names[i].port);
	}
	for (const struct qos_level *level = rules->levels;
	     level < rules->levels + rules->level_count; level++) {
		fprintf(out, "\nlevel %d %d %u %u", level->has_sl ? level->sl : -1,
			level->has_packet_life ? level->packet_life : -1, level->mtu_limit,
			level->rate_limit);
		print_set(&level->pkeys, out);
	}
	for (uint32_t i = 0; i < rules->rule_count; i++) {
		fprintf(out, "\nrule %u %u", rules->rules[i].level, rules->rules[i].short_form);
		for (int by = 0; by < BY_COUNT; by++)
			print_set(&rules->rules[i].sets[by], out);
	}
}

static void print_value(const struct config *config, const struct option_row *option,
			bool confidential, FILE *out)
{
	if (option->offset == offsetof(struct config, partition_config_file)) {
		print_partitions(config->partition_rules, out);
	} else if (option->offset == offsetof(struct config, qos_policy_file)) {
		if (config->qos_rules)
			print_qos(config->qos_rules, out);
	} else if (option->offset == offsetof(struct config, root_guid_file)) {
		for (uint32_t i = 0; i < config->root_count; i++)
			fprintf(out, "%" PRIx64 " ", config->root_guids[i]);
	} else if (option->type == OPTION_SECRET) {
		uint64_t secret = *(const uint64_t *)((const char *)config + option->offset);

		fprintf(out, "%" PRIx64,
			confidential ? secret : secret != strtoull(option->fallback, NULL, 0));
	} else {
		char *value = option_format(config, option);

		fputs(value, out);
		free(value);
	}
}

static bool is_own(const char *line)
{
	for (size_t i = 0; i < LR_COUNT(own_keys); i++)
		if (!strncmp(line, own_keys[i], strlen(own_keys[i])))
			return true;
	return false;
}

char *drift_describe(const struct config *config, bool confidential)
{
	char *text, *line;
	size_t size, line_size;
	FILE *out = lr_open_text(&text, &size);

	for (const struct option_row *option = option_table; option < option_table + option_count;
	     option++) {
		FILE *line_out = lr_open_text(&line, &line_size);

		fprintf(line_out, "%s ", option->key);
		print_value(config, option, confidential, line_out);
		fclose(line_out);
		if (!is_own(line))
			fprintf(out, "\n%s %08" PRIx32, option->key, drift_digest(line));
		free(line);
	}
	fclose(out);
	return text;
}

char *drift_compare(const char *ours, const char *theirs)
{
	const char *comma = "";
	char *names;
	size_t size;
	FILE *out = lr_open_text(&names, &size);

	for (const char *line = ours, *end; *line; line = end) {
		int key_length = (int)strcspn(line + 1, " ");
		const char *other = memmem(theirs, strlen(theirs), line, key_length + 2);

		end = strchrnul(line + 1, '\n');
		if (other && strncmp(line, other, end - line) != 0) {
			fprintf(out, "%s%.*s", comma, key_length, line + 1);
			comma = ", ";
		}
	}
	fclose(out);
	return names;
}
