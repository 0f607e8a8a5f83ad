/* The multicast groups of partitions.conf: their flags, the ipoib flag and mgid lines. */
#include "config/partition_parser.h"

#include <arpa/inet.h>
#include <string.h>

#define BROADCAST_MGID "ff12:401b::ffff:ffff"

enum { IPOIB_QKEY = 0x0b1b, LINK_LOCAL = 2, MAX_GROUPS = 0x3fff };

static void take_code(struct parser *parser, const char *name, const char *value,
		      bool (*parse)(const char *text, uint8_t *code), const char *hint,
		      uint8_t *field)
{
	uint8_t code;

	if (!parse(value, &code)) {
		doubt(parser, "%s must be %s; it is ignored", name, hint);
		return;
	}
	if (!value_number(value, code, &(uint64_t){ 0 }))
		note(parser, "%s=%s counts here, but OpenSM knows only its code, %u", name, value,
		     code);
	*field = code;
}

void parser_take_group_flag(struct parser *parser, struct group_flags *flags, const char *name,
			    const char *value)
{
	enum { SCOPE, Q_KEY, TCLASS, SL, FLOW_LABEL, MLID, COUNT };
	static const struct {
		const char *name;
		uint32_t least, most;
	} numbers[COUNT] = { { "scope", 1, 15 },	  { "Q_Key", 0, UINT32_MAX },
			     { "TClass", 0, 255 },	  { "sl", 0, 15 },
			     { "FlowLabel", 0, 0xfffff }, { "mlid", 0xc000, 0xfffe } };
	struct group_record *group = &flags->group;
	uint64_t number;
	int which = 0;

	value = value ? value : "";
	if (text_same_word(name, "qkey")) {
		note(parser, "\"%s\" counts here, but OpenSM knows only \"Q_Key\"", name);
		name = "Q_Key";
	}
	while (which < COUNT && !parser_is_keyword(parser, name, numbers[which].name))
		which++;
	if (parser_is_keyword(parser, name, "mtu"))
		take_code(parser, "mtu", value, value_mtu, MTU_HINT, &group->mtu);
	else if (parser_is_keyword(parser, name, "rate"))
		take_code(parser, "rate", value, value_rate, RATE_HINT, &group->rate);
	else if (which == COUNT)
		doubt(parser,
		      "\"%.80s\" is no flag of a partition or a group, and is ignored; members "
		      "follow a ':', and begin on a new line after an mgid",
		      name);
	else if (!value_number(value, numbers[which].most, &number) ||
		 number < numbers[which].least)
		doubt(parser, "%s must be a number from %u to %u; it is ignored", name,
		      numbers[which].least, numbers[which].most);
	else if (which == SL)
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
	uint32_t *number = parser_look_up(&parser->group_by_mgid, group->mgid, GID_SIZE);

	if (*number) {
		const struct group_record *other = &rules->groups[*number - 1];

		if (other->pkey != group->pkey)
			doubt(parser, "partition 0x%04x already has this mgid, and keeps it",
			      other->pkey & PKEY_BASE);
		else if (other->mtu != group->mtu || other->rate != group->rate ||
			 other->sl != group->sl)
			warn(parser, "this group is already defined with another MTU, rate or SL, "
				     "which stands");
		return 0;
	}
	if (rules->group_count == MAX_GROUPS)
		return lr_lines_give_up(parser->lines, "more groups than there are MLIDs");
	rules->groups =
		lr_grow(rules->groups, rules->group_count, &rules->group_capacity, sizeof(*group));
	rules->groups[rules->group_count++] = *group;
	*number = rules->group_count;
	current(parser)->partition.ipoib |= is_broadcast(group->mgid);
	return 0;
}

static struct group_record complete_group(const struct config *config, uint16_t pkey,
					  struct group_record group)
{
	group.pkey = pkey | PKEY_FULL;
	group.lifetime = config->subnet_timeout;
	group.rate = rate_code_capped(group.rate, config->max_rate_enum);
	group.permanent = true;
	if (is_ip_group(group.mgid)) {
		group.mgid[4] = group.pkey >> 8;
		group.mgid[5] = group.pkey & 0xff;
		if (!group.qkey)
			group.qkey = IPOIB_QKEY;
	}
	return group;
}

struct group_record partition_broadcast(const struct config *config, uint16_t pkey)
{
	struct group_record group = { .mtu = config->default_mcg_mtu,
				      .rate = config->default_mcg_rate,
				      .scope = LINK_LOCAL };

	inet_pton(AF_INET6, BROADCAST_MGID, group.mgid);
	return complete_group(config, pkey, group);
}

static int add_groups(struct parser *parser, const struct group_flags *flags)
{
	struct group_record group = complete_group(parser->config, parser->pkey, flags->group);
	uint16_t scopes = flags->scopes ? flags->scopes : 1U << LINK_LOCAL;
	int result = 0;

	for (group.scope = 0; !result && group.scope < 16; group.scope++) {
		group.mgid[1] = (group.mgid[1] & 0xf0) | group.scope;
		group.hop_limit = group.scope == LINK_LOCAL ? 0 : UINT8_MAX;
		if (!(scopes >> group.scope & 1))
			continue;
		result = add_group(parser, &group);
		group.mlid = 0;
	}
	return result;
}

int parser_add_broadcast(struct parser *parser)
{
	struct group_flags flags = parser->flags;

	inet_pton(AF_INET6, BROADCAST_MGID, flags.group.mgid);
	/* Linux joins the link-local one, whatever others there are. */
	if (flags.scopes & ~(1U << LINK_LOCAL))
		note(parser, "each scope gets a broadcast group here, but OpenSM makes only the "
			     "link-local one");
	flags.scopes |= 1U << LINK_LOCAL;
	return add_groups(parser, &flags);
}

/* Why OpenSM would not create the group, or NULL. */
static const char *objection_to(const struct parser *parser, const struct group_record *group)
{
	uint16_t named = group->mgid[4] << 8 | group->mgid[5];

	if (!is_ip_group(group->mgid))
		return NULL;
	if (named && named != (parser->pkey | PKEY_FULL) &&
	    !(named == UINT16_MAX && is_broadcast(group->mgid)))
		return "holds P_Key bits that are neither 0 nor its partition's full key";
	if (group->mtu != parser->flags.group.mtu || group->rate != parser->flags.group.rate)
		return "is an IP group with another MTU or rate than its partition has";
	return NULL;
}

int parser_take_group(struct parser *parser, char *list)
{
	struct group_flags flags = parser->flags;
	const char *mgid = text_cut(text_next_item(&list, ","), "=");

	flags.group.mlid = flags.group.traffic_class = 0;
	if (!mgid || inet_pton(AF_INET6, mgid, flags.group.mgid) != 1 ||
	    flags.group.mgid[0] != 0xff) {
		doubt(parser,
		      "expected a multicast GID, as in mgid=ff12:401b::1; no group is made");
		return 0;
	}
	for (char *item; (item = text_next_item(&list, ","));) {
		const char *value = text_cut(item, "=");

		parser_take_group_flag(parser, &flags, item, value);
	}

	const char *objection = objection_to(parser, &flags.group);
	uint8_t scope = flags.group.mgid[1] & 15;

	if (objection) {
		doubt(parser, "%s %s, so it is not made, as in OpenSM", mgid, objection);
		return 0;
	}
	if (!flags.scopes && scope != LINK_LOCAL)
		warn(parser, "%s is made link-local, as in OpenSM: add scope=%u to keep its scope",
		     mgid, scope);
	return add_groups(parser, &flags);
}
