/* Reads partitions.conf: NAME[=PKEY][,FLAG]... : [mgid=GID[,FLAG]... newline]... MEMBER,... ; */
#include "config/rules.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
	IPOIB_QKEY = 0x0b1b,
	MAX_GROUPS = 0x3fff,
	MAX_WILDCARDS = 1024, /* each costs a pass over all ports */
};

struct group_flags {
	struct group_record group;
	uint16_t scopes; /* one group for each; with none, the MGID has it */
	bool has_qkey;
};

struct indexed {
	uint8_t key[POLICY_NAME_SIZE];
	uint32_t value;
};

struct parser {
	struct config *config;
	struct partition_rules *rules;
	struct lr_lines *lines;
	uint16_t slot_of_pkey[PKEY_BASE + 1]; /* 1 + its place in rules->partitions */
	bool generated[PKEY_BASE + 1];
	uint32_t wildcards;
	uint16_t next_pkey;
	void *pkey_by_name, *group_by_mgid; /* trees of struct indexed */

	/* The definition being read. */
	enum { BETWEEN, IN_HEADER, IN_MEMBERS } state;
	uint64_t first_line;
	char name[POLICY_NAME_SIZE];
	uint16_t pkey;
	uint8_t membership;
	bool named, ipoib, index0;
	struct group_flags flags;
};

static int compare_entries(const void *left, const void *right)
{
	return memcmp(left, right, POLICY_NAME_SIZE);
}

/* The value under a key, which starts as 0. */
static uint32_t *look_up(void **tree, const void *key, size_t size)
{
	struct indexed *entry = lr_alloc(1, sizeof(*entry));

	memcpy(entry->key, key, size);

	struct indexed **found = tsearch(entry, tree, compare_entries);

	if (!found)
		abort();
	if (*found != entry)
		free(entry);
	return &(*found)->value;
}

static uint32_t *pkey_named(struct parser *parser, const char *name)
{
	char lower[POLICY_NAME_SIZE] = "";

	for (size_t i = 0; name[i] && i + 1 < sizeof(lower); i++)
		lower[i] = tolower((unsigned char)name[i]);
	return look_up(&parser->pkey_by_name, lower, sizeof(lower));
}

static struct partition_rule *current(struct parser *parser)
{
	return &parser->rules->partitions[parser->slot_of_pkey[parser->pkey] - 1];
}

static void add_partition(struct parser *parser, const char *name)
{
	struct partition_rules *rules = parser->rules;
	uint32_t *named = pkey_named(parser, name);

	if (*name && !*named)
		*named = parser->pkey;
	rules->partitions = lr_grow(rules->partitions, rules->count, &rules->capacity,
				    sizeof(*rules->partitions));
	rules->partitions[rules->count] = (struct partition_rule){ .partition.pkey = parser->pkey };
	parser->slot_of_pkey[parser->pkey] = ++rules->count;
	snprintf(current(parser)->partition.name, POLICY_NAME_SIZE, "%s", name);
}

static void add_member(struct partition_rule *rule, struct member_rule member)
{
	rule->members =
		lr_grow(rule->members, rule->member_count, &rule->member_capacity, sizeof(member));
	rule->members[rule->member_count++] = member;
}

/* OpenSM takes any beginning of these words; its manual has "limi". */
static int parse_membership(struct parser *parser, const char *text, uint8_t *membership)
{
	size_t length = text ? strlen(text) : 0;

	if (length && !strncasecmp(text, "full", length))
		*membership = MEMBER_FULL;
	else if (length && !strncasecmp(text, "limited", length))
		*membership = MEMBER_LIMITED;
	else if (length && !strncasecmp(text, "both", length))
		*membership = parser->config->allow_both_pkeys ? MEMBER_BOTH : MEMBER_FULL;
	else
		return lr_lines_fail(parser->lines,
				     "membership is full, limited or both, not \"%.80s\"",
				     text ? text : "");
	return 0;
}

static int parse_group_flag(struct parser *parser, struct group_flags *flags, const char *name,
			    const char *value)
{
	enum { SL, SCOPE, QKEY, Q_KEY, TCLASS, FLOW_LABEL, MLID, COUNT };
	static const struct {
		const char *name;
		uint32_t least, most;
	} numbers[COUNT] = { { "sl", 0, 15 },		{ "scope", 1, 15 },
			     { "qkey", 0, UINT32_MAX }, { "q_key", 0, UINT32_MAX },
			     { "tclass", 0, 255 },	{ "flowlabel", 0, 0xfffff },
			     { "mlid", 0xc000, 0xfffe } };
	struct group_record *group = &flags->group;
	uint64_t number;
	int which = 0;

	value = value ? value : "";
	if (text_same_word(name, "mtu"))
		return value_mtu(value, &group->mtu)
			       ? 0
			       : lr_lines_fail(parser->lines, "mtu must be " MTU_HINT);
	if (text_same_word(name, "rate"))
		return value_rate(value, &group->rate)
			       ? 0
			       : lr_lines_fail(parser->lines, "rate must be " RATE_HINT);
	while (which < COUNT && !text_same_word(name, numbers[which].name))
		which++;
	if (which == COUNT)
		return lr_lines_fail(parser->lines,
				     "\"%.80s\" is no flag of a partition or a group; members "
				     "follow a ':', and begin on a new line after an mgid",
				     name);
	if (!value_number(value, numbers[which].most, &number) || number < numbers[which].least)
		return lr_lines_fail(parser->lines, "%s must be a number from %u to %u", name,
				     numbers[which].least, numbers[which].most);
	if (which == SL)
		group->sl = number;
	else if (which == SCOPE)
		flags->scopes |= 1U << number;
	else if (which == TCLASS)
		group->traffic_class = number;
	else if (which == FLOW_LABEL)
		group->flow_label = number;
	else if (which == MLID)
		group->mlid = number;
	else
		group->qkey = number;
	flags->has_qkey |= which == QKEY || which == Q_KEY;
	return 0;
}

static bool is_ip_group(const uint8_t *mgid)
{
	return (mgid[2] == 0x40 || mgid[2] == 0x60) && mgid[3] == 0x1b;
}

static bool is_broadcast(const uint8_t *mgid)
{
	return mgid[2] == 0x40 && mgid[3] == 0x1b &&
	       !memcmp(mgid + 6, "\0\0\0\0\0\0\xff\xff\xff\xff", 10);
}

/* The first definition of a group stands. */
static int add_group(struct parser *parser, const struct group_record *group)
{
	struct partition_rules *rules = parser->rules;
	uint32_t *number = look_up(&parser->group_by_mgid, group->mgid, GID_SIZE);

	if (*number) {
		const struct group_record *other = &rules->groups[*number - 1];

		if (other->pkey != group->pkey)
			return lr_lines_fail(parser->lines,
					     "partition 0x%04x already has this mgid",
					     other->pkey & PKEY_BASE);
		if (other->mtu != group->mtu || other->rate != group->rate ||
		    other->sl != group->sl)
			warn_of(parser->config,
				"%s:%" PRIu64 ": this group is already defined with another MTU, "
				"rate or SL, which stands",
				parser->lines->name, parser->lines->number);
		return 0;
	}
	if (rules->group_count == MAX_GROUPS)
		return lr_lines_fail(parser->lines, "more groups than there are MLIDs");
	rules->groups =
		lr_grow(rules->groups, rules->group_count, &rules->group_capacity, sizeof(*group));
	rules->groups[rules->group_count++] = *group;
	*number = rules->group_count;
	current(parser)->partition.ipoib |= is_broadcast(group->mgid);
	return 0;
}

static int add_groups(struct parser *parser, const struct group_flags *flags)
{
	struct group_record group = flags->group;
	uint16_t scopes = flags->scopes ? flags->scopes : 1U << (group.mgid[1] & 15);
	int result = 0;

	group.pkey = parser->pkey | PKEY_FULL;
	group.lifetime = parser->config->subnet_timeout;
	group.rate = rate_code_capped(group.rate, parser->config->max_rate_enum);
	group.permanent = true;
	if (is_ip_group(group.mgid)) {
		uint16_t named = (group.mgid[4] << 8 | group.mgid[5]) & PKEY_BASE;

		if (named && named != parser->pkey)
			return lr_lines_fail(
				parser->lines,
				"the mgid holds P_Key 0x%04x, but its partition is 0x%04x", named,
				parser->pkey);
		group.mgid[4] = group.pkey >> 8;
		group.mgid[5] = group.pkey & 0xff;
		if (!flags->has_qkey)
			group.qkey = IPOIB_QKEY;
	}
	for (group.scope = 0; !result && group.scope < 16; group.scope++) {
		group.mgid[1] = (group.mgid[1] & 0xf0) | group.scope;
		if (scopes >> group.scope & 1)
			result = add_group(parser, &group);
	}
	return result;
}

static int add_broadcast(struct parser *parser)
{
	struct group_flags flags = parser->flags;

	inet_pton(AF_INET6, "ff12:401b::ffff:ffff", flags.group.mgid);
	return add_groups(parser, &flags);
}

static void begin_definition(struct parser *parser)
{
	parser->state = IN_HEADER;
	parser->name[0] = '\0';
	parser->pkey = 0;
	parser->membership = MEMBER_LIMITED;
	parser->named = parser->ipoib = parser->index0 = false;
	parser->flags =
		(struct group_flags){ .group = { .mtu = parser->config->default_mcg_mtu,
						 .rate = parser->config->default_mcg_rate } };
}

static int take_header_item(struct parser *parser, char *item)
{
	const char *value = text_cut(item, "=");
	uint64_t pkey = 0;

	if (!parser->named) {
		parser->named = true;
		/* As in OpenSM, a number alone is the P_Key. */
		if (!value && value_number(item, UINT64_MAX, &pkey))
			value = item;
		else
			lr_clean_text(parser->name, sizeof(parser->name), item, strlen(item));
		if (value && (!value_number(value, UINT16_MAX, &pkey) || !(pkey & PKEY_BASE)))
			return lr_lines_fail(parser->lines,
					     "\"%.80s\" is not a P_Key from 0x0001 to 0x7fff",
					     value);
		parser->pkey = pkey & PKEY_BASE;
	} else if (text_same_word(item, "ipoib") && !value) {
		parser->ipoib = true;
	} else if (text_same_word(item, "indx0") && !value) {
		parser->index0 = true;
	} else if (text_same_word(item, "defmember")) {
		return parse_membership(parser, value, &parser->membership);
	} else if (*item || value) {
		return parse_group_flag(parser, &parser->flags, item, value);
	}
	return 0;
}

/* Without a P_Key, a definition extends the partition of its name, or gets the lowest free one. */
static int choose_pkey(struct parser *parser)
{
	parser->pkey = *pkey_named(parser, parser->name);
	if (parser->pkey)
		return 0;
	while (parser->next_pkey < PKEY_DEFAULT && parser->slot_of_pkey[parser->next_pkey])
		parser->next_pkey++;
	if (parser->next_pkey == PKEY_DEFAULT)
		return lr_lines_fail(parser->lines, "no P_Key is left for this partition");
	parser->pkey = parser->next_pkey;
	parser->generated[parser->pkey] = true;
	return 0;
}

static int end_header(struct parser *parser)
{
	if (parser->pkey && parser->generated[parser->pkey])
		return lr_lines_fail(parser->lines,
				     "P_Key 0x%04x went to \"%s\", which names none: give that "
				     "partition its own",
				     parser->pkey, current(parser)->partition.name);
	int result = parser->pkey ? 0 : choose_pkey(parser);

	if (result)
		return result;
	if (!parser->slot_of_pkey[parser->pkey])
		add_partition(parser, parser->name);
	if (parser->flags.group.sl)
		current(parser)->partition.sl = parser->flags.group.sl;
	parser->state = IN_MEMBERS;
	parser->rules->defined = true;
	return parser->ipoib ? add_broadcast(parser) : 0;
}

static int take_group(struct parser *parser, char *list)
{
	struct group_flags flags = parser->flags;
	char *item = text_next_item(&list, ",");
	const char *value = text_cut(item, "=");

	flags.scopes = 0;
	flags.group.mlid = 0;
	if (!value || inet_pton(AF_INET6, value, flags.group.mgid) != 1 ||
	    flags.group.mgid[0] != 0xff)
		return lr_lines_fail(parser->lines,
				     "expected a multicast GID, as in mgid=ff12:401b::1");
	while ((item = text_next_item(&list, ","))) {
		value = text_cut(item, "=");
		int result = parse_group_flag(parser, &flags, item, value);

		if (result)
			return result;
	}
	return add_groups(parser, &flags);
}

static int take_member(struct parser *parser, char *item)
{
	static const struct {
		const char *word;
		uint8_t who;
	} words[] = { { "ALL", WHO_ALL },
		      { "ALL_CAS", WHO_CA },
		      { "ALL_SWITCHES", WHO_SWITCH },
		      { "ALL_ROUTERS", WHO_ROUTER },
		      { "SELF", WHO_SELF } };
	struct member_rule member = { .membership = parser->membership, .index0 = parser->index0 };
	const char *value = text_cut(item, "=");

	if (text_same_word(item, "defmember"))
		return parse_membership(parser, value, &parser->membership);
	for (size_t i = 0; i < LR_COUNT(words); i++)
		if (text_same_word(item, words[i].word))
			member.who = words[i].who;
	/* NVIDIA's word for virtual ports, of which there are none here. */
	bool nobody = text_same_word(item, "ALL_VCAS");

	if (!nobody && !member.who && (!value_guid(item, &member.guid) || !member.guid))
		return lr_lines_fail(parser->lines,
				     "\"%.80s\" is not a port GUID, ALL, ALL_CAS, ALL_SWITCHES, "
				     "ALL_ROUTERS or SELF%s",
				     item,
				     parser->lines->number > parser->first_line
					     ? "; is a ';' missing above?"
					     : "");
	if (member.who & WHO_ALL && ++parser->wildcards > MAX_WILDCARDS)
		return lr_lines_fail(parser->lines, "more than the limit of %d uses of ALL",
				     MAX_WILDCARDS);
	int result = value ? parse_membership(parser, value, &member.membership) : 0;

	if (!result && !nobody)
		add_member(current(parser), member);
	return result;
}

/* Takes one item with the delimiter after it. The end of a line ends an item too. */
static int take_item(struct parser *parser, char **text)
{
	char *item = *text + strspn(*text, BLANKS);

	if (parser->state == BETWEEN) {
		begin_definition(parser);
		parser->first_line = parser->lines->number;
	}
	bool header = parser->state == IN_HEADER;
	bool group = !header && !strncasecmp(item, "mgid", 4);
	bool ends_at_colon = header || !strncasecmp(item, "defmember", 9);
	char *stop = item + strcspn(item, ends_at_colon ? ",:;" : group ? ";" : ",;");
	char delimiter = *stop;

	*text = stop + (delimiter != '\0');
	*stop = '\0';
	item = text_trim(item);
	if (header && delimiter == ';') {
		parser->state = BETWEEN;
		return !*item && !parser->named
			       ? 0
			       : lr_lines_fail(
					 parser->lines,
					 "a ':' must come between the partition and its members");
	}
	int result = 0;

	if (header)
		result = take_header_item(parser, item);
	else if (*item)
		result = group ? take_group(parser, item) : take_member(parser, item);
	if (!result && header && delimiter == ':')
		result = end_header(parser);
	if (delimiter == ';')
		parser->state = BETWEEN;
	return result;
}

static int take_line(void *context, struct lr_lines *lines, char *text)
{
	int result = 0;

	(void)lines;
	while (!result && *text)
		result = take_item(context, &text);
	return result;
}

static struct parser *parser_new(struct config *config, struct lr_lines *lines, uint8_t membership)
{
	struct parser *parser = lr_alloc(1, sizeof(*parser));

	partitions_free(config->partition_rules);
	config->partition_rules = parser->rules = lr_alloc(1, sizeof(*parser->rules));
	parser->config = config;
	parser->lines = lines;
	parser->next_pkey = 1;
	parser->pkey = PKEY_DEFAULT;
	add_partition(parser, "Default");
	add_member(current(parser),
		   (struct member_rule){ .who = WHO_ALL, .membership = membership });
	return parser;
}

static void parser_free(struct parser *parser)
{
	tdestroy(parser->pkey_by_name, free);
	tdestroy(parser->group_by_mgid, free);
	free(parser);
}

static int compare_partitions(const void *left, const void *right)
{
	const struct partition_rule *a = left, *b = right;

	return a->partition.pkey - b->partition.pkey;
}

int partitions_read(struct config *config, struct lr_lines *lines)
{
	struct parser *parser = parser_new(config, lines, MEMBER_LIMITED);
	struct partition_rules *rules = parser->rules;
	int result = text_each_line(lines, take_line, parser);
	bool ipoib = false;

	if (!result && parser->state != BETWEEN)
		result = lr_lines_fail_at(
			lines, parser->first_line,
			"this partition does not end with ';': is the file cut short?");
	parser_free(parser);
	if (!result && !rules->defined) {
		warn_of(config,
			"%s defines no partition, so every port is a full member of the default "
			"one",
			lines->name);
		partitions_open_to_all(config);
		return 0;
	}
	qsort(rules->partitions, rules->count, sizeof(*rules->partitions), compare_partitions);
	for (uint32_t i = 0; i < rules->count; i++)
		ipoib |= rules->partitions[i].partition.ipoib;
	if (!rules->partitions[rules->count - 1].partition.ipoib)
		warn_of(config,
			"%s: %s, so IPoIB cannot work%s: add the ipoib flag, as in "
			"\"Default=0x7fff, ipoib : ALL=full ;\"",
			lines->name,
			ipoib ? "the default partition has no broadcast group"
			      : "no partition has a broadcast group",
			ipoib ? " on it" : "");
	return result;
}

void partitions_open_to_all(struct config *config)
{
	struct lr_lines no_file = { 0 };
	struct parser *parser = parser_new(config, &no_file, MEMBER_FULL);

	begin_definition(parser);
	parser->pkey = PKEY_DEFAULT;
	add_broadcast(parser);
	parser_free(parser);
}

void partitions_free(struct partition_rules *rules)
{
	if (!rules)
		return;
	for (uint32_t i = 0; i < rules->count; i++)
		free(rules->partitions[i].members);
	free(rules->partitions);
	free(rules->groups);
	free(rules);
}
