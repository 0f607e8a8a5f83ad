/* Turns text into a field of struct config, and back. */
#include "config/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const struct option_row *option_find(const char *key)
{
	for (const struct option_row *row = option_table; row < option_table + option_count; row++)
		if (text_same_word(key, row->key) ||
		    (row->alias && text_same_word(key, row->alias)))
			return row;
	return NULL;
}

static void put_number(void *field, size_t size, uint64_t value)
{
	if (size == 1)
		*(uint8_t *)field = value;
	else if (size == 2)
		*(uint16_t *)field = value;
	else
		*(uint32_t *)field = value;
}

static uint32_t get_number(const void *field, size_t size)
{
	if (size == 1)
		return *(const uint8_t *)field;
	return size == 2 ? *(const uint16_t *)field : *(const uint32_t *)field;
}

static const char *nth_choice(const struct option_row *option, uint32_t value, int *length)
{
	const char *choice = option->choices;

	for (uint32_t i = option->least; i < value && *choice; i++) {
		choice += strcspn(choice, "|");
		choice += *choice == '|';
	}
	*length = strcspn(choice, "|");
	return choice;
}

static bool parse_choice(const struct option_row *option, const char *text, uint8_t *value)
{
	for (*value = option->least;; ++*value) {
		int length;
		const char *choice = nth_choice(option, *value, &length);

		if (!length)
			return false;
		if (!strncasecmp(text, choice, length) && !text[length])
			return true;
	}
}

static bool parse_vlarb(char *list, struct vlarb_table *table)
{
	uint32_t count = 0;

	for (char *item; (item = text_next_item(&list, ",")); count++) {
		char *rest = text_cut(item, ":");
		uint64_t vl, weight;

		if (!rest || !value_number(item, 15, &vl) || !value_number(rest, 255, &weight))
			return false;
		if (count >= VLARB_ENTRIES)
			continue;
		table->entries[count][0] = vl % 15; /* as in OpenSM */
		table->entries[count][1] = weight;
	}
	table->set = true;
	return count;
}

static bool parse_sl2vl(char *list, struct sl2vl_table *table)
{
	uint32_t sl = 0;

	for (char *item; (item = text_next_item(&list, "," BLANKS)); sl++) {
		uint64_t vl;

		if (!value_number(item, 15, &vl))
			return false;
		if (sl < LR_SL_COUNT)
			table->map |= vl << 4 * sl;
	}
	table->set = true;
	return sl;
}

static bool parse(const struct option_row *option, char *text, void *field)
{
	uint64_t number = UINT64_MAX;
	bool good = false;

	switch (option->type) {
	case OPTION_BOOL:
		return value_bool(text, field) ||
		       (option->choices && parse_choice(option, text, field));
	case OPTION_NUMBER:
		good = value_number(text, option->most, &number) && number >= option->least;
		break;
	case OPTION_HIGH_LIMIT:
		good = !strcmp(text, "-1") || value_number(text, 255, &number);
		break;
	case OPTION_GUID:
	case OPTION_SECRET:
		return value_guid(text, field);
	case OPTION_TEXT:
	case OPTION_LIST:
		*(char **)field = lr_format("%s", text);
		return true;
	case OPTION_CHOICE:
		return parse_choice(option, text, field);
	case OPTION_MTU:
		return value_mtu(text, field);
	case OPTION_RATE:
		return value_rate(text, field);
	case OPTION_VLARB:
		return parse_vlarb(text, field);
	case OPTION_SL2VL:
		return parse_sl2vl(text, field);
	}
	put_number(field, option->size, number);
	return good;
}

static int refuse(const struct option_row *option, const char *text, struct lr_error *error)
{
	static const char *const hints[] = {
		[OPTION_BOOL] = "TRUE or FALSE",
		[OPTION_GUID] = "a 64-bit number, such as 0x0002c90300001234",
		[OPTION_MTU] = (MTU_HINT),
		[OPTION_RATE] = (RATE_HINT),
		[OPTION_HIGH_LIMIT] = "a number from 0 to 255, or -1",
		[OPTION_VLARB] = "up to 64 VL:WEIGHT pairs, with VLs to 14 and weights to 255",
		[OPTION_SL2VL] = "up to 16 VLs from 0 to 15, separated by commas",
	};

	if (option->type == OPTION_SECRET)
		return lr_fail(error, -EINVAL, "%s must be a 64-bit number", option->key);
	if (option->type == OPTION_NUMBER)
		return lr_fail(error, -EINVAL,
			       "%s must be a number from %" PRIu64 " to %" PRIu64
			       "%s, not \"%.80s\"",
			       option->key, option->least, option->most,
			       *text == '0' && text[1] ? ", without a leading zero" : "", text);
	return lr_fail(error, -EINVAL, "%s must be %s, not \"%.80s\"", option->key,
		       option->choices ? option->choices : hints[option->type], text);
}

void option_clear(struct config *config, const struct option_row *option)
{
	void *field = (char *)config + option->offset;

	if (option->type == OPTION_TEXT || option->type == OPTION_LIST)
		free(*(char **)field);
	memset(field, 0, option->size);
}

bool option_means_default(const char *text)
{
	return !text || !*text || text_same_word(text, "(null)");
}

int option_set(struct config *config, const struct option_row *option, const char *text,
	       struct lr_error *error)
{
	void *field = (char *)config + option->offset;
	bool unset = option_means_default(text) ||
		     (option->zero_is_unset && value_number(text, 0, &(uint64_t){ 0 }));

	if (option->offset == offsetof(struct config, lmc))
		config->lmc_set = !unset;
	if (unset)
		text = option->fallback;
	if (!text) {
		option_clear(config, option);
		return 0;
	}
	const char *before = option->type == OPTION_LIST ? *(char **)field : NULL;

	if (before && strlen(before) > LR_MAX_LINE)
		return lr_fail(error, -E2BIG, "%s is longer than the limit of 64 KiB", option->key);
	char *copy = before ? lr_format("%s,%s", before, text) : lr_format("%s", text);

	option_clear(config, option);
	bool good = parse(option, copy, field);

	free(copy);
	return good ? 0 : refuse(option, text, error);
}

static char *format_vlarb(const struct vlarb_table *table)
{
	char text[VLARB_ENTRIES * sizeof(",255:255")] = "";
	int count = VLARB_ENTRIES, used = 0;

	while (count > 1 && !table->entries[count - 1][0] && !table->entries[count - 1][1])
		count--;
	for (int i = 0; i < count; i++)
		used += sprintf(text + used, ",%u:%u", table->entries[i][0], table->entries[i][1]);
	return lr_format("%s", table->set ? text + 1 : "(null)");
}

static char *format_sl2vl(const struct sl2vl_table *table)
{
	char text[16 * sizeof(",15")] = "";

	for (int sl = 0, used = 0; sl < 16; sl++)
		used += sprintf(text + used, ",%" PRIu64, table->map >> 4 * sl & 15);
	return lr_format("%s", table->set ? text + 1 : "(null)");
}

char *option_format(const struct config *config, const struct option_row *option)
{
	const void *field = (const char *)config + option->offset;
	const uint8_t *code = field;
	const char *text = "(hidden)";
	int length;

	switch (option->type) {
	case OPTION_BOOL:
		return lr_format("%s", *code > true ? "auto" : *code ? "TRUE" : "FALSE");
	case OPTION_NUMBER:
		return lr_format("%" PRIu32, get_number(field, option->size));
	case OPTION_HIGH_LIMIT:
		return lr_format("%d", *(const int16_t *)field);
	case OPTION_GUID:
		return lr_format("0x%016" PRIx64, *(const uint64_t *)field);
	case OPTION_SECRET:
		break;
	case OPTION_TEXT:
	case OPTION_LIST:
		text = *(char *const *)field;
		break;
	case OPTION_CHOICE:
		text = nth_choice(option, *code, &length);
		return lr_format("%.*s", length, text);
	case OPTION_MTU:
		return lr_format("%u", 128U << *code);
	case OPTION_RATE:
		return lr_format("%gGb/s", rate_code_mbps(*code) / 1000.0);
	case OPTION_VLARB:
		return format_vlarb(field);
	case OPTION_SL2VL:
		return format_sl2vl(field);
	}
	return lr_format("%s", text ? text : "(null)");
}
