/* What the two halves of the reader of partitions.conf share. */
#ifndef CONFIG_PARTITION_PARSER_H
#define CONFIG_PARTITION_PARSER_H

#include "config/rules.h"

struct group_flags {
	struct group_record group;
	uint16_t scopes; /* one group for each; with none, it is link-local */
};

struct parser {
	struct config *config;
	struct partition_rules *rules;
	struct lr_lines *lines;
	uint16_t slot_of_pkey[PKEY_BASE + 1]; /* 1 + its place in rules->partitions */
	bool generated[PKEY_BASE + 1];
	uint32_t wildcards, mentions;
	uint16_t next_pkey;
	void *pkey_by_name, *pkey_by_folded_name, *group_by_mgid; /* trees for parser_look_up */
	char default_name[POLICY_NAME_SIZE]; /* as the file calls that partition */

	/* The definition being read. */
	enum { BETWEEN, IN_HEADER, IN_MEMBERS } state;
	uint64_t first_line;
	char name[POLICY_NAME_SIZE];
	uint16_t pkey;
	uint8_t membership;
	bool named, ipoib, index0;
	bool expects_more; /* the last item ended in a comma */
	struct group_flags flags;
};

static inline struct partition_rule *current(struct parser *parser)
{
	return &parser->rules->partitions[parser->slot_of_pkey[parser->pkey] - 1];
}

#define doubt(parser, ...) doubt_of((parser)->config, (parser)->lines, __VA_ARGS__)
#define warn(parser, ...) warn_at((parser)->config, (parser)->lines, __VA_ARGS__)
#define note(parser, ...) note_of((parser)->config, (parser)->lines, __VA_ARGS__)

/* The value under a key, which starts as 0. */
uint32_t *parser_look_up(void **tree, const void *key, size_t size);
/* OpenSM takes any beginning of a keyword, as in "limi", but in one case of letters only. */
bool parser_is_keyword(struct parser *parser, const char *text, const char *keyword);

void parser_take_group_flag(struct parser *parser, struct group_flags *flags, const char *name,
			    const char *value);
/* `list` is the rest of the line, from "mgid". */
int parser_take_group(struct parser *parser, char *list);
int parser_add_broadcast(struct parser *parser);

#endif
