/* Reads qos-policy.conf: port groups, levels, match rules and their short form, qos-ulps. */
#include "config/rules.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum section { TOP, GROUPS, GROUP, SETUP, LEVELS, LEVEL, RULES, RULE, ULPS, SECTION_COUNT };

static const struct {
	const char *name;
	enum section parent;
} sections[SECTION_COUNT] = {
	{ "the file", TOP },	    { "port-groups", TOP },	 { "port-group", GROUPS },
	{ "qos-setup", TOP },	    { "qos-levels", TOP },	 { "qos-level", LEVELS },
	{ "qos-match-rules", TOP }, { "qos-match-rule", RULES }, { "qos-ulps", TOP },
};

/* A name in a match rule; what it names may be defined further down. */
struct reference {
	char name[POLICY_NAME_SIZE];
	uint64_t line;
	uint32_t rule;
	enum criterion criterion; /* BY_COUNT for the level */
};

struct parser {
	struct config *config;
	struct qos_rules *rules;
	struct lr_lines *lines;
	enum section section;
	bool rule_has_level;
	uint32_t short_default;
	uint32_t reference_count, reference_capacity;
	struct reference *references;
};

static int claim(struct parser *parser, uint32_t *count, const char *what)
{
	if (*count == QOS_MAX_ITEMS)
		return lr_lines_give_up(parser->lines, "more than the limit of %d %s",
					QOS_MAX_ITEMS, what);
	++*count;
	return 0;
}

static uint32_t find_group(const struct qos_rules *rules, const char *name)
{
	for (uint32_t i = 0; i < rules->group_count; i++)
		if (!strcasecmp(rules->groups[i].name, name))
			return i;
	return LR_NONE;
}

static uint32_t find_level(const struct qos_rules *rules, const char *name)
{
	for (uint32_t i = 0; i < rules->level_count; i++)
		if (!strcasecmp(rules->levels[i].name, name))
			return i;
	return LR_NONE;
}

static int parse_name(struct parser *parser, char *text, char name[POLICY_NAME_SIZE])
{
	text = text_unquote(text);
	if (strlen(text) >= POLICY_NAME_SIZE)
		return lr_lines_fail(parser->lines, "a name has at most %d bytes",
				     POLICY_NAME_SIZE - 1);
	lr_clean_text(name, POLICY_NAME_SIZE, text, POLICY_NAME_SIZE);
	return 0;
}

/* `base` is added to each value. */
static int parse_ranges(struct parser *parser, char *list, uint64_t most, uint64_t base,
			struct range_set *set)
{
	uint32_t before = set->count;

	for (char *item; (item = text_next_item(&list, ","));) {
		const char *to = text_cut(item, "-");
		uint64_t first, last;

		if (!value_number(item, most, &first) ||
		    !value_number(to ? to : item, most, &last) || first > last)
			return lr_lines_fail(
				parser->lines,
				"\"%.80s\" is not a number or a rising range, up to %#" PRIx64,
				item, most);
		range_set_add(set, base + first, base + last);
	}
	return set->count > before ? 0 : lr_lines_fail(parser->lines, "a number is missing");
}

/* Either membership of a partition means the partition. */
static int parse_pkeys(struct parser *parser, char *list, struct range_set *set)
{
	struct range_set given = { 0 };
	int result = parse_ranges(parser, list, UINT16_MAX, 0, &given);

	for (uint32_t i = 0; i < given.count; i++) {
		struct value_range range = given.ranges[i];

		if (range.first <= PKEY_BASE)
			range_set_add(set, range.first, LR_MIN(range.last, PKEY_BASE));
		if (range.last > PKEY_BASE)
			range_set_add(set, LR_MAX(range.first, PKEY_FULL) - PKEY_FULL,
				      range.last - PKEY_FULL);
	}
	free(given.ranges);
	return result;
}

static int parse_small(struct parser *parser, const char *key, const char *text, uint8_t most,
		       uint8_t *value)
{
	uint64_t number;

	if (!value_number(text, most, &number))
		return lr_lines_fail(parser->lines, "%s must be a number from 0 to %u", key, most);
	*value = number;
	return 0;
}

static int unknown_key(struct parser *parser, const char *key)
{
	return lr_lines_fail(parser->lines, "\"%.80s\" does not belong in %s", key,
			     sections[parser->section].name);
}

static int add_port_name(struct parser *parser, struct port_group *group, char *text)
{
	char *slash = strrchr(text, '/');
	uint64_t port;

	if (!slash || (slash[1] | 0x20) != 'p' || !value_number(slash + 2, LR_MAX_PORTS, &port))
		return lr_lines_fail(
			parser->lines,
			"a port name is a description and a port, as in \"node1 HCA-1/P1\"");
	group->names = lr_grow(group->names, group->name_count, &group->name_capacity,
			       sizeof(*group->names));
	group->names[group->name_count++] =
		(struct port_name){ lr_format("%.*s", (int)(slash - text), text), port };
	return 0;
}

static int add_partition(struct parser *parser, struct port_group *group, char *name)
{
	const struct partition_rules *rules = parser->config->partition_rules;
	uint32_t before = group->pkeys.count;

	/* Names that differ only in case are two partitions, so the exact one comes first. */
	for (int pass = 0; pass < 2 && group->pkeys.count == before; pass++) {
		for (uint32_t i = 0; i < rules->count; i++) {
			const struct partition *partition = &rules->partitions[i].partition;

			if (!(pass ? strcasecmp : strcmp)(partition->name, name))
				range_set_add(&group->pkeys, partition->pkey, partition->pkey);
		}
	}
	if (group->pkeys.count == before)
		warn_of(parser->config,
			"%s:%" PRIu64 ": there is no partition \"%.80s\", so it adds no port",
			parser->lines->name, parser->lines->number, name);
	return 0;
}

static int add_node_type(struct parser *parser, struct port_group *group, char *text)
{
	static const char *const words[WHO_SELF + 1] = { [WHO_CA] = "CA",
							 [WHO_SWITCH] = "SWITCH",
							 [WHO_ROUTER] = "ROUTER",
							 [WHO_ALL] = "ALL",
							 [WHO_SELF] = "SELF" };

	for (size_t who = 0; who < LR_COUNT(words); who++) {
		if (words[who] && text_same_word(text, words[who])) {
			group->who |= who;
			return 0;
		}
	}
	return lr_lines_fail(parser->lines, "node-type is CA, SWITCH, ROUTER, ALL or SELF");
}

static int take_group_key(struct parser *parser, const char *key, char *value)
{
	struct port_group *group = &parser->rules->groups[parser->rules->group_count - 1];
	int (*add)(struct parser *, struct port_group *, char *);
	int result = 0;

	if (text_same_word(key, "name"))
		return parse_name(parser, value, group->name);
	if (text_same_word(key, "port-guid"))
		return parse_ranges(parser, value, UINT64_MAX, 0, &group->guids);
	if (text_same_word(key, "pkey"))
		return parse_pkeys(parser, value, &group->pkeys);
	if (text_same_word(key, "port-name"))
		add = add_port_name;
	else if (text_same_word(key, "partition"))
		add = add_partition;
	else if (text_same_word(key, "node-type"))
		add = add_node_type;
	else
		return unknown_key(parser, key);
	for (char *item; !result && (item = text_next_item(&value, ","));) {
		if (*item != '"' && strpbrk(item, BLANKS))
			note_of(parser->config, parser->lines,
				"this name counts here, but OpenSM finds one with a blank only in "
				"quotes");
		result = add(parser, group, text_unquote(item));
	}
	return result;
}

static int take_level_key(struct parser *parser, const char *key, char *value)
{
	struct qos_level *level = &parser->rules->levels[parser->rules->level_count - 1];

	if (text_same_word(key, "name"))
		return parse_name(parser, value, level->name);
	if (text_same_word(key, "sl")) {
		level->has_sl = true;
		return parse_small(parser, key, value, 15, &level->sl);
	}
	if (text_same_word(key, "packet-life")) {
		level->has_packet_life = true;
		return parse_small(parser, key, value, 63, &level->packet_life);
	}
	if (text_same_word(key, "mtu-limit"))
		return value_mtu(value, &level->mtu_limit)
			       ? 0
			       : lr_lines_fail(parser->lines, "mtu-limit must be " MTU_HINT);
	if (text_same_word(key, "rate-limit"))
		return value_rate(value, &level->rate_limit)
			       ? 0
			       : lr_lines_fail(parser->lines, "rate-limit must be " RATE_HINT);
	if (text_same_word(key, "pkey"))
		return parse_pkeys(parser, value, &level->pkeys);
	if (!text_same_word(key, "path-bits"))
		return unknown_key(parser, key);
	warn_of(parser->config, "%s:%" PRIu64 ": path-bits is ignored, as it is by OpenSM",
		parser->lines->name, parser->lines->number);
	return 0;
}

static int add_reference(struct parser *parser, enum criterion criterion, char *name)
{
	parser->references = lr_grow(parser->references, parser->reference_count,
				     &parser->reference_capacity, sizeof(*parser->references));
	struct reference *reference = &parser->references[parser->reference_count++];

	*reference = (struct reference){ .line = parser->lines->number,
					 .rule = parser->rules->rule_count - 1,
					 .criterion = criterion };
	return parse_name(parser, name, reference->name);
}

static int take_rule_key(struct parser *parser, const char *key, char *value)
{
	struct range_set *sets = parser->rules->rules[parser->rules->rule_count - 1].sets;
	bool source = text_same_word(key, "source");
	int result = 0;

	if (text_same_word(key, "qos-class"))
		return parse_ranges(parser, value, 0xfff, 0, &sets[BY_CLASS]);
	if (text_same_word(key, "service-id"))
		return parse_ranges(parser, value, UINT64_MAX, 0, &sets[BY_SERVICE]);
	if (text_same_word(key, "pkey"))
		return parse_pkeys(parser, value, &sets[BY_PKEY]);
	if (text_same_word(key, "qos-level-name")) {
		parser->rule_has_level = true;
		return add_reference(parser, BY_COUNT, value);
	}
	if (!source && !text_same_word(key, "destination"))
		return unknown_key(parser, key);
	for (char *item; !result && (item = text_next_item(&value, ","));)
		result = add_reference(parser, source ? BY_SOURCE : BY_DESTINATION, item);
	return result;
}

static int add_guid_group(struct parser *parser, char *list, struct range_set *set)
{
	struct qos_rules *rules = parser->rules;
	uint32_t group = rules->group_count;
	int result = claim(parser, &rules->group_count, "port groups");

	if (result)
		return result;
	range_set_add(set, group, group);
	return parse_ranges(parser, list, UINT64_MAX, 0, &rules->groups[group].guids);
}

static int take_ulp_criterion(struct parser *parser, const char *ulp, char *option,
			      struct range_set *sets)
{
	static const struct {
		const char *ulp;
		uint64_t base;
		struct value_range usual_ports;
	} services[] = { { "sdp", 0x10000, { 0, 0xffff } },
			 { "rds", 0x1060000, { 0x48ca, 0x48ca } },
			 { "iser", 0x1060000, { 0x0cbc, 0x0cbc } } };
	char *list = option ? text_cut(option, BLANKS) : NULL;
	bool any = text_same_word(ulp, "any"), ipoib = text_same_word(ulp, "ipoib");

	for (size_t i = 0; i < LR_COUNT(services); i++) {
		if (!text_same_word(ulp, services[i].ulp))
			continue;
		if (list && text_same_word(option, "port-num"))
			return parse_ranges(parser, list, UINT16_MAX, services[i].base,
					    &sets[BY_SERVICE]);
		if (option)
			break;
		range_set_add(&sets[BY_SERVICE], services[i].base + services[i].usual_ports.first,
			      services[i].base + services[i].usual_ports.last);
		return 0;
	}
	if (ipoib && !option) {
		range_set_add(&sets[BY_PKEY], PKEY_DEFAULT, PKEY_DEFAULT);
		return 0;
	}
	if (list && (any || ipoib) && text_same_word(option, "pkey"))
		return parse_pkeys(parser, list, &sets[BY_PKEY]);
	if (list && (any || text_same_word(ulp, "srp")) &&
	    text_same_word(option, "target-port-guid"))
		return add_guid_group(parser, list, &sets[BY_DESTINATION]);
	if (list && any && text_same_word(option, "source-port-guid"))
		return add_guid_group(parser, list, &sets[BY_SOURCE]);
	if (list && any && text_same_word(option, "source-target-port-guid"))
		return add_guid_group(parser, list, &sets[BY_EITHER]);
	if (list && any && text_same_word(option, "service-id"))
		return parse_ranges(parser, list, UINT64_MAX, 0, &sets[BY_SERVICE]);
	return lr_lines_fail(parser->lines, "no such rule in qos-ulps: see opensm-lite.conf(5)");
}

static int take_ulp(struct parser *parser, char *ulp, const char *sl)
{
	struct qos_rules *rules = parser->rules;
	char *option = text_cut(ulp, ",");
	uint32_t level = rules->level_count;
	int result = claim(parser, &rules->level_count, "levels");

	if (result)
		return result;
	rules->levels[level].has_sl = true;
	snprintf(rules->levels[level].name, POLICY_NAME_SIZE, "qos-ulps, line %" PRIu64,
		 parser->lines->number);
	result = lr_lines_pass(parser->lines,
			       parse_small(parser, "the SL", sl, 15, &rules->levels[level].sl));
	if (!result && !option && text_same_word(ulp, "default")) {
		parser->short_default = level;
		return 0;
	}
	if (!result)
		result = claim(parser, &rules->rule_count, "rules");
	if (result)
		return result;
	struct match_rule *rule = &rules->rules[rules->rule_count - 1];

	*rule = (struct match_rule){ .level = level, .short_form = true };
	return take_ulp_criterion(parser, ulp, option, rule->sets);
}

static int open_section(struct parser *parser, enum section section)
{
	struct qos_rules *rules = parser->rules;

	parser->section = section;
	parser->rule_has_level = false;
	if (section == GROUP)
		return claim(parser, &rules->group_count, "port groups");
	if (section == LEVEL)
		return claim(parser, &rules->level_count, "levels");
	return section == RULE ? claim(parser, &rules->rule_count, "rules") : 0;
}

static int close_section(struct parser *parser)
{
	const struct qos_rules *rules = parser->rules;
	enum section section = parser->section;

	parser->section = sections[section].parent;
	if (section == RULE && !parser->rule_has_level)
		return lr_lines_fail(parser->lines, "this rule has no qos-level-name");
	if (section != GROUP && section != LEVEL)
		return 0;
	uint32_t last = (section == GROUP ? rules->group_count : rules->level_count) - 1;
	const char *name = section == GROUP ? rules->groups[last].name : rules->levels[last].name;

	if (!*name)
		return lr_lines_fail(parser->lines, "this %s needs a name", sections[section].name);
	if ((section == GROUP ? find_group : find_level)(rules, name) != last)
		doubt_of(parser->config, parser->lines,
			 "an earlier %s is named \"%s\" too, so this one is not used, as in OpenSM",
			 sections[section].name, name);
	return 0;
}

static int take_line(void *context, struct lr_lines *lines, char *key)
{
	struct parser *parser = context;
	enum section section = parser->section;

	if (section != TOP && !strncasecmp(key, "end", 3) && key[3] &&
	    text_same_word(key + 4, sections[section].name))
		return close_section(parser);
	if (section == SETUP)
		return 0;
	for (enum section named = GROUPS; named < SECTION_COUNT; named++) {
		bool ends = !strncasecmp(key, "end", 3) && key[3];

		if (!text_same_word(ends ? key + 4 : key, sections[named].name))
			continue;
		if (!ends && sections[named].parent == section)
			return open_section(parser, named);

		/* To follow the file from here keeps one missing line from making many mistakes. */
		int result = lr_lines_pass(lines, unknown_key(parser, key));

		parser->section = sections[named].parent;
		return result || ends ? result : open_section(parser, named);
	}
	char *value = text_cut(key, ":");

	if (!value || section == TOP || section == GROUPS || section == LEVELS || section == RULES)
		return unknown_key(parser, key);
	if (text_same_word(key, "use"))
		return 0;
	config_check_zeros(parser->config, lines, section == ULPS ? key : "");
	config_check_zeros(parser->config, lines, strcasestr(key, "name") ? "" : value);
	if (!value[strspn(value, "," BLANKS)])
		return lr_lines_fail(lines, "%.80s has no value", key);
	if (section == GROUP)
		return take_group_key(parser, key, value);
	if (section == LEVEL)
		return take_level_key(parser, key, value);
	return section == RULE ? take_rule_key(parser, key, value) : take_ulp(parser, key, value);
}

static int resolve_references(struct parser *parser)
{
	struct qos_rules *rules = parser->rules;
	int result = 0;

	for (uint32_t i = 0; !result && i < parser->reference_count; i++) {
		const struct reference *reference = &parser->references[i];
		struct match_rule *rule = &rules->rules[reference->rule];
		bool level = reference->criterion == BY_COUNT;
		uint32_t found = (level ? find_level : find_group)(rules, reference->name);

		if (found == LR_NONE || !*reference->name)
			result = lr_lines_pass(parser->lines,
					       lr_lines_fail_at(parser->lines, reference->line,
								"there is no %s named \"%s\"",
								level ? "qos-level" : "port-group",
								reference->name));
		else if (level)
			rule->level = found;
		else
			range_set_add(&rule->sets[reference->criterion], found, found);
	}
	rules->default_level = find_level(rules, "DEFAULT");
	if (rules->default_level == LR_NONE)
		rules->default_level = parser->short_default;
	if (!result && rules->default_level == LR_NONE && rules->level_count)
		return lr_lines_fail_at(
			parser->lines, 0,
			"add a qos-level named DEFAULT, or a default line in qos-ulps");
	return result;
}

int port_name_compare(const void *left, const void *right)
{
	const struct port_name *a = left, *b = right;

	return a->port != b->port ? a->port - b->port : strcmp(a->description, b->description);
}

/* Sorts all sets for searching, and puts the full rules before those of qos-ulps. */
static void prepare(struct qos_rules *rules)
{
	struct match_rule *written = lr_copy(rules->rules, rules->rule_count, sizeof(*written));
	struct match_rule *next = rules->rules;

	for (struct port_group *group = rules->groups; group < rules->groups + rules->group_count;
	     group++) {
		range_set_finish(&group->guids);
		range_set_finish(&group->pkeys);
	}
	for (uint32_t i = 0; i < rules->level_count; i++)
		range_set_finish(&rules->levels[i].pkeys);
	for (int pass = 0; pass < 2; pass++)
		for (uint32_t i = 0; i < rules->rule_count; i++)
			if (written[i].short_form == pass)
				*next++ = written[i];
	for (uint32_t i = 0; i < rules->rule_count; i++)
		for (int by = 0; by < BY_COUNT; by++)
			range_set_finish(&rules->rules[i].sets[by]);
	free(written);
}

int qos_read(struct config *config, struct lr_lines *lines)
{
	struct parser parser = { .config = config,
				 .rules = lr_alloc(1, sizeof(struct qos_rules)),
				 .lines = lines,
				 .short_default = LR_NONE };
	int result = text_each_line(lines, take_line, &parser);

	if (!result && parser.section != TOP)
		result = lr_lines_pass(lines, lr_lines_fail(lines, "end-%s is missing",
							    sections[parser.section].name));
	if (!result)
		result = resolve_references(&parser);
	free(parser.references);
	if (!result && !lines->skipped && !parser.rules->level_count)
		warn_of(config, "%s has no level, so no QoS policy applies", lines->name);
	if (result || lines->skipped || !parser.rules->level_count) {
		qos_free(parser.rules);
		return result;
	}
	prepare(parser.rules);
	config->qos_rules = parser.rules;
	return 0;
}

void qos_free(struct qos_rules *rules)
{
	if (!rules)
		return;
	for (struct port_group *group = rules->groups; group < rules->groups + rules->group_count;
	     group++) {
		for (uint32_t i = 0; i < group->name_count; i++)
			free(group->names[i].description);
		free(group->names);
		free(group->guids.ranges);
		free(group->pkeys.ranges);
	}
	for (uint32_t i = 0; i < rules->level_count; i++)
		free(rules->levels[i].pkeys.ranges);
	for (uint32_t i = 0; i < rules->rule_count; i++)
		for (int by = 0; by < BY_COUNT; by++)
			free(rules->rules[i].sets[by].ranges);
	free(rules);
}
