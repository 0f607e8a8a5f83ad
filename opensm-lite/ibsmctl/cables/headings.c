#include "ibsmctl/cables/headings.h"

#include <ctype.h>
#include <string.h>

enum { WORD_SIZE = 24 };

static const char *const end_words[] = {
	"from source src local near start origin a 1",
	"to destination dest dst remote peer far neighbor neighbour other target b z 2",
};
static const char *const kind_words[COLUMN_KINDS] = {
	[COLUMN_NAME] = "name device dev description desc equipment endpoint",
	[COLUMN_GUID] = "guid",
	[COLUMN_ADAPTER] = "hca adapter nic card",
	[COLUMN_PORT] = "port portnum interface intf",
};
static const char device_words[] = "switch sw leaf spine core tor host hostname server node system";
static const char filler_words[] = "end side number num no nr id ib connected connects";
static const char rate_words[] = "rate speed";
/* "Port state" is no port. */
static const char property_words[] = "type state status lid count width mtu model";

bool is_among(const char *word, const char *list)
{
	size_t length = strlen(word);

	for (const char *at = list; length && (at = strcasestr(at, word)); at++)
		if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

static bool is_letter(char c)
{
	return isalpha((unsigned char)c) || (unsigned char)c > 127;
}

/* "srcPort1" has three. Returns what follows the word, or NULL if there is none. */
static const char *next_word(const char *at, char word[WORD_SIZE])
{
	size_t length = 1;

	while (*at && !is_letter(*at) && !isdigit((unsigned char)*at))
		at++;
	if (!*at)
		return NULL;
	while (is_letter(*at) ? is_letter(at[length]) && !(islower((unsigned char)at[length - 1]) &&
							   isupper((unsigned char)at[length]))
			      : isdigit((unsigned char)at[length]))
		length++;
	snprintf(word, WORD_SIZE, "%.*s", (int)LR_MIN(length, WORD_SIZE), at);
	return at + length;
}

/* "SRCPORT" and "hostport" are written as one word, too. "Transport" is no port. */
static void split_off_kind(char *word, uint32_t *kinds)
{
	size_t length = strlen(word);

	for (size_t cut = 1; cut + 3 < length; cut++) {
		for (int kind = 0; kind < COLUMN_KINDS; kind++) {
			char start[WORD_SIZE];

			snprintf(start, sizeof(start), "%.*s", (int)cut, word);
			if (!is_among(word + cut, kind_words[kind]) ||
			    !(is_among(start, end_words[0]) || is_among(start, end_words[1]) ||
			      is_among(start, device_words)))
				continue;
			*kinds |= 1U << kind;
			word[cut] = '\0';
			return;
		}
	}
}

struct heading heading_read(const char *cell)
{
	struct heading heading = { .kind = COLUMN_KINDS, .is_plain = true };
	uint32_t kinds = 0, ends = 0;
	bool is_property = false;
	char word[WORD_SIZE];

	while ((cell = next_word(cell, word))) {
		bool known = is_among(word, filler_words);
		size_t used = strlen(heading.own_words);

		split_off_kind(word, &kinds);
		for (int kind = 0; kind < COLUMN_KINDS; kind++) {
			kinds |= (uint32_t)is_among(word, kind_words[kind]) << kind;
			known |= is_among(word, kind_words[kind]);
		}
		if (known)
			continue;
		snprintf(heading.own_words + used, sizeof(heading.own_words) - used, "%s ", word);
		ends |= is_among(word, end_words[0]) | is_among(word, end_words[1]) << 1;
		known = is_among(word, end_words[0]) || is_among(word, end_words[1]) ||
			is_among(word, device_words);
		kinds |= (uint32_t)known << COLUMN_NAME;
		heading.is_plain &= known;
		heading.is_rate |= is_among(word, rate_words);
		is_property |= is_among(word, property_words);
	}
	heading.end = ends == 1 ? 0 : ends == 2 ? 1 : 2;
	if (kinds && !is_property && !heading.is_rate)
		heading.kind = kinds >> COLUMN_GUID & 1	 ? COLUMN_GUID
			       : kinds >> COLUMN_PORT	 ? COLUMN_PORT
			       : kinds >> COLUMN_ADAPTER ? COLUMN_ADAPTER
							 : COLUMN_NAME;
	return heading;
}

bool headings_share_word(const struct heading *a, const struct heading *b)
{
	char word[WORD_SIZE];

	for (const char *at = a->own_words; (at = next_word(at, word));)
		if (is_among(word, b->own_words))
			return true;
	return false;
}
