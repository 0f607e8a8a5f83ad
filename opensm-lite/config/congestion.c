/* The cc_* keys that hold masks, tables and values for each SL. */
#include "config/guards.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { SHIFT_AT = 14, MAX_SHIFT = 3 };

/* One hexadecimal number of up to 256 bits, whose lowest stands for port 0. */
static bool parse_mask(char *text, void *field)
{
	uint8_t *mask = field;

	text += strncasecmp(text, "0x", 2) ? 0 : 2;

	size_t count = strlen(text);

	if (!count || count > 2 * CC_MASK_SIZE)
		return false;
	for (size_t i = 0; i < count; i++) {
		char digit[] = { text[count - 1 - i], '\0' };

		if (!isxdigit((unsigned char)*digit))
			return false;
		mask[CC_MASK_SIZE - 1 - i / 2] |= strtoul(digit, NULL, 16) << i % 2 * 4;
	}
	return true;
}

static bool parse_delay(char *text, void *field)
{
	const char *rest = text_cut(text, ":");
	uint64_t shift, multiplier;

	if (!rest || !value_number(text, MAX_SHIFT, &shift) ||
	    !value_number(rest, (1U << SHIFT_AT) - 1, &multiplier))
		return false;
	*(uint16_t *)field = shift << SHIFT_AT | multiplier;
	return true;
}

static bool parse_table(char *list, void *field)
{
	struct congestion_table *table = field;

	for (char *item; table->count < CC_TABLE_SIZE && (item = text_next_item(&list, ","));)
		if (!parse_delay(item, &table->entries[table->count++]))
			return false;
	table->cut = text_next_item(&list, ",");
	return true;
}

/* The lines of a repeated key come joined by commas. */
static bool parse_by_sl(char *list, uint16_t *values, uint64_t most)
{
	for (char *item; (item = text_next_item(&list, ","));) {
		const char *rest = text_cut(item, BLANKS);
		uint64_t sl, value;

		if (!rest || !value_number(item, CC_SLS - 1, &sl) ||
		    !value_number(rest, most, &value))
			return false;
		values[sl] = value;
	}
	return true;
}

static bool parse_timers(char *list, void *field)
{
	return parse_by_sl(list, field, UINT16_MAX);
}

static bool parse_indexes(char *list, void *field)
{
	return parse_by_sl(list, field, UINT8_MAX);
}

#define KEY(key, field, parse, hint)                                                               \
	{                                                                                          \
#key, config->key, &parsed->field, parse, hint                                     \
	}
#define MASK_HINT "a hexadecimal mask of up to 256 ports"
#define DELAY_HINT "SHIFT:MULTIPLIER, with shifts to 3 and multipliers to 16383"
#define INDEX_HINT "an SL from 0 to 15, a blank, and a number from 0 to 255"

void congestion_parse(struct config *config)
{
	struct lr_error error;
	struct congestion_keys *parsed = &config->congestion;
	const struct {
		const char *key, *text;
		void *field;
		bool (*parse)(char *text, void *field);
		const char *hint;
	} keys[] = {
		KEY(cc_sw_cong_setting_victim_mask, victim_mask, parse_mask, MASK_HINT),
		KEY(cc_sw_cong_setting_credit_mask, credit_mask, parse_mask, MASK_HINT),
		KEY(cc_sw_cong_setting_credit_starvation_return_delay, return_delay, parse_delay,
		    DELAY_HINT),
		KEY(cc_ca_cong_setting_ccti_timer, timers, parse_timers,
		    "an SL from 0 to 15, a blank, and a number from 0 to 65535"),
		KEY(cc_ca_cong_setting_ccti_increase, increases, parse_indexes, INDEX_HINT),
		KEY(cc_ca_cong_setting_trigger_threshold, thresholds, parse_indexes, INDEX_HINT),
		KEY(cc_ca_cong_setting_ccti_min, minimums, parse_indexes, INDEX_HINT),
		KEY(cc_cct, table, parse_table, "a list of " DELAY_HINT),
	};

	for (size_t i = 0; config->congestion_control && i < LR_COUNT(keys); i++) {
		if (!keys[i].text)
			continue;

		char *copy = lr_format("%s", keys[i].text);
		bool good = keys[i].parse(copy, keys[i].field);

		free(copy);
		if (!good)
			config_note_mistake(config,
					    lr_fail(&error, -EINVAL, "%s must be %s, not \"%.80s\"",
						    keys[i].key, keys[i].hint, keys[i].text),
					    &error);
	}
	if (parsed->table.cut)
		warn_of(config, "cc_cct is cut to its first %d entries", CC_TABLE_SIZE);
}
