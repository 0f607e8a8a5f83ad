/* Reads partitions.conf: NAME[=PKEY][,FLAG]... : [mgid=GID[,FLAG]... newline]... MEMBER,... ; */
#include "config/partition_parser.h"

#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WILDCARDS = 1024 }; /* each costs a pass over all ports */

struct indexed {
	uint8_t key[POLICY_NAME_SIZE];
	uint32_t value;
};

static int compare_entries(const void *left, const void *right)
{
	return memcmp(left, right, POLICY_NAME_SIZE);
}

uint32_t *parser_look_up(void **tree, const void *key, size_t size)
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
	return parser_look_up(&parser->pkey_by_name, name, strlen(name));
}

static uint32_t *pkey_named_in_any_case(struct parser *parser, const char *name)
{
	char lower[POLICY_NAME_SIZE] = "";

	for (size_t i = 0; name[i] && i + 1 < sizeof(lower); i++)
		lower[i] = tolower((unsigned char)name[i]);
	return parser_look_up(&parser->pkey_by_folded_name, lower, sizeof(lower));
}

static void add_partition(struct parser *parser, const char *name)
{
	struct partition_rules *rules = parser->rules;
	uint32_t *named = pkey_named(parser, name);

	if (*name && !*named)
		*named = *pkey_named_in_any_case(parser, name) = parser->pkey;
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

bool parser_is_keyword(struct parser *parser, const char *text, const char *keyword)
{
	if (*text && !strncmp(text, keyword, strlen(text)))
		return true;
	if (!*text ||
	    (strncasecmp(text, keyword, strlen(text)) != 0 && !text_same_word(text, keyword)))
		return false;
	note(parser, "\"%s\" counts here, but OpenSM knows only \"%s\"", text, keyword);
	return true;
}

static uint8_t parse_membership(struct parser *parser, const char *text, uint8_t otherwise)
{
	if (text && !*text)
		doubt(parser, "nothing after '=' means full membership, as in OpenSM");
	if (text && (!*text || parser_is_keyword(parser, text, "full")))
		return MEMBER_FULL;
	if (text && parser_is_keyword(parser, text, "both"))
		return parser->config->allow_both_pkeys ? MEMBER_BOTH : MEMBER_FULL;
	if (text && parser_is_keyword(parser, text, "limited"))
		return MEMBER_LIMITED;
	doubt(parser,
	      "membership is full, limited or both, not \"%.80s\": it counts as %s, as in OpenSM",
	      text ? text : "", otherwise == MEMBER_LIMITED ? "limited" : "it was");
	return otherwise;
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
		if (value && !value_number(value, UINT16_MAX, &pkey))
			return lr_lines_fail(parser->lines,
					     "\"%.80s\" is not a P_Key from 0x0001 to 0x7fff",
					     value);
		parser->pkey = pkey & PKEY_BASE;
		if (value && !parser->pkey)
			doubt(parser, "%s is not a P_Key, so the partition names none", value);
	} else if (parser_is_keyword(parser, item, "ipoib")) {
		parser->ipoib = true;
	} else if (text_same_word(item, "indx0") && parser_is_keyword(parser, item, "indx0")) {
		parser->index0 = true;
	} else if (parser_is_keyword(parser, item, "defmember")) {
		parser->membership = parse_membership(parser, value, parser->membership);
	} else if (*item || value) {
		parser_take_group_flag(parser, &parser->flags, item, value);
	}
	return 0;
}

/* Without a P_Key, a definition extends the partition of its name, or gets the lowest free one. */
static int choose_pkey(struct parser *parser)
{
	uint32_t namesake = *pkey_named_in_any_case(parser, parser->name);

	parser->pkey = *pkey_named(parser, parser->name);
	if (parser->pkey)
		return 0;
	if (namesake)
		doubt(parser,
		      "\"%s\" differs from the name of 0x%04x in the case of a letter, so it is "
		      "another partition, as in OpenSM",
		      parser->name, namesake);
	while (parser->next_pkey < PKEY_DEFAULT && parser->slot_of_pkey[parser->next_pkey])
		parser->next_pkey++;
	if (parser->next_pkey == PKEY_DEFAULT)
		return lr_lines_give_up(parser->lines, "no P_Key is left for this partition");
	parser->pkey = parser->next_pkey;
	parser->generated[parser->pkey] = true;
	return 0;
}

/* One name used twice is usual; two names are most likely two tenants. */
static void check_namesakes(struct parser *parser)
{
	const char *known = parser->pkey == PKEY_DEFAULT ? parser->default_name
							 : current(parser)->partition.name;

	if (parser->pkey == PKEY_DEFAULT && !*known)
		memcpy(parser->default_name, parser->name, sizeof(parser->name));
	if (!*known || !*parser->name || !strcasecmp(known, parser->name))
		return;
	config_remark(
		parser->config, parser->generated[parser->pkey] ? REMARK_DOUBT : REMARK_WARNING,
		parser->lines, "\"%s\" has P_Key 0x%04x, as \"%s\" %s, so they are one partition",
		parser->name, parser->pkey, known,
		parser->generated[parser->pkey] ? "has because it names none" : "has");
}

/* As in OpenSM, each definition sets the SL of the partition's paths anew. */
static void settle_sl(struct parser *parser)
{
	struct partition *partition = &current(parser)->partition;
	uint8_t *sl = &parser->flags.group.sl;

	if (*sl && !parser->config->qos) {
		warn(parser, "sl=%u counts as SL 0 while QoS is off: add -Q or qos TRUE", *sl);
		*sl = 0;
	}
	if (partition->sl && partition->sl != *sl)
		warn(parser,
		     "this definition moves the paths of 0x%04x from SL %u to SL %u: repeat sl=%u "
		     "to keep them",
		     parser->pkey, partition->sl, *sl, partition->sl);
	partition->sl = *sl;
}

static int end_header(struct parser *parser)
{
	int result = parser->pkey ? 0 : choose_pkey(parser);

	if (result)
		return result;
	if (!parser->slot_of_pkey[parser->pkey])
		add_partition(parser, parser->name);
	check_namesakes(parser);
	settle_sl(parser);
	parser->state = IN_MEMBERS;
	parser->rules->defined = true;
	return parser->ipoib ? parser_add_broadcast(parser) : 0;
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
	struct member_rule member = { .membership = parser->membership,
				      .index0 = parser->index0,
				      .order = ++parser->mentions };
	const char *value = text_cut(item, "=");

	if (text_same_word(item, "defmember")) {
		parser->membership = parse_membership(parser, value, parser->membership);
		return 0;
	}
	for (size_t i = 0; !member.who && i < LR_COUNT(words); i++)
		if (parser_is_keyword(parser, item, words[i].word))
			member.who = words[i].who;
	/* The second is NVIDIA's word for virtual ports, of which there are none here. */
	bool nobody = parser_is_keyword(parser, item, "NONE") || text_same_word(item, "ALL_VCAS");

	if (!nobody && !member.who && (!value_guid(item, &member.guid) || !member.guid))
		return lr_lines_fail(parser->lines,
				     "\"%.80s\" is not a port GUID, ALL, ALL_CAS, ALL_SWITCHES, "
				     "ALL_ROUTERS or SELF%s",
				     item,
				     parser->lines->number > parser->first_line
					     ? "; is a ';' missing above?"
					     : "");
	config_check_guid(parser->config, parser->lines, item);
	if (member.who & WHO_ALL && ++parser->wildcards > MAX_WILDCARDS)
		return lr_lines_give_up(parser->lines, "more than the limit of %d uses of ALL",
					MAX_WILDCARDS);
	if (value)
		member.membership = parse_membership(parser, value, MEMBER_LIMITED);
	if (!nobody)
		add_member(current(parser), member);
	return 0;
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
	parser->expects_more = delimiter == ',';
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
		result = group ? parser_take_group(parser, item) : take_member(parser, item);
	result = lr_lines_pass(parser->lines, result);
	if (!result && header && delimiter == ':')
		result = end_header(parser);
	if (delimiter == ';')
		parser->state = BETWEEN;
	return result;
}

static int take_line(void *context, struct lr_lines *lines, char *text)
{
	struct parser *parser = context;
	int result = 0;

	config_check_zeros(parser->config, lines, text);
	while (!result && *text)
		result = lr_lines_pass(lines, take_item(parser, &text));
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
	tdestroy(parser->pkey_by_folded_name, free);
	tdestroy(parser->group_by_mgid, free);
	free(parser);
}

static int compare_partitions(const void *left, const void *right)
{
	const struct partition_rule *a = left, *b = right;

	return a->partition.pkey - b->partition.pkey;
}

/* OpenSM needs no last ';'. Without a line's end too, the file may be half written. */
static int check_end(struct parser *parser)
{
	if (parser->state == IN_HEADER)
		return lr_lines_fail_at(
			parser->lines, parser->first_line,
			"this partition has no ':' and no members: is the file cut short?");
	if (parser->state == IN_MEMBERS)
		config_remark(parser->config,
			      parser->lines->unterminated || parser->expects_more ? REMARK_DOUBT
										  : REMARK_WARNING,
			      parser->lines,
			      "the last partition does not end with ';': is the file cut short?");
	if (parser->lines->has_returns && parser->rules->defined)
		note_of(parser->config, NULL,
			"%s: its lines end in CR, which is fine here, but makes OpenSM ignore the "
			"file and open the fabric to all",
			parser->lines->name);
	return 0;
}

static void note_limited_manager(struct config *config, const struct partition_rule *rule)
{
	const struct member_rule *last = rule->members + rule->member_count - 1;

	while (last->who && !(last->who & (WHO_CA | WHO_SELF)))
		last--;
	if (last > rule->members && last->who && last->membership == MEMBER_LIMITED)
		note_of(config, NULL,
			"the manager's port is a full member of the default partition here, so "
			"that hosts reach the SA; OpenSM needs SELF=full for that");
}

int partitions_read(struct config *config, struct lr_lines *lines)
{
	struct parser *parser = parser_new(config, lines, MEMBER_LIMITED);
	struct partition_rules *rules = parser->rules;
	int result = text_each_line(lines, take_line, parser);
	bool ipoib = false;

	if (!result)
		result = check_end(parser);
	parser_free(parser);
	/* A file with mistakes is refused, and what it lacks for them is not worth a warning. */
	if (result || lines->skipped)
		return result;
	if (!rules->defined) {
		warn_of(config,
			"%s defines no partition, so every port is a full member of the default "
			"one",
			lines->name);
		partitions_open_to_all(config);
		return 0;
	}
	note_limited_manager(config, &rules->partitions[0]);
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
	parser_add_broadcast(parser);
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
