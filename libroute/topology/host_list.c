#include "libroute/topology/host_list.h"

#include "libroute/topology/scan.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BRACKETS = 8, MOST_DIGITS = 9 };

struct range {
	uint32_t first, last;
	int width; /* that of the first number, as in Slurm */
};

size_t lr_host_list_item(const char *list)
{
	bool inside = false;
	size_t length = 0;

	for (; list[length] && (inside || list[length] != ','); length++)
		inside = list[length] == '[' || (inside && list[length] != ']');
	return length;
}

static bool scan_range(const char **at, struct range *range)
{
	const char *digits = skip_blanks(*at);

	if (!scan_decimal(at, &range->first))
		return false;
	range->width = (int)(*at - digits);
	range->last = range->first;
	return (!scan_char(at, '-') || scan_decimal(at, &range->last)) &&
	       range->first <= range->last && range->last < UINT32_MAX;
}

/* From behind a '[' to behind its ']'. Returns how many numbers there are, or 0 for no ranges. */
static uint32_t scan_ranges(const char **at)
{
	struct range range;
	uint64_t count = 0;

	do {
		if (!scan_range(at, &range))
			return 0;
		count += range.last - range.first + 1;
	} while (scan_char(at, ','));
	return scan_char(at, ']') ? LR_MIN(count, UINT32_MAX) : 0;
}

uint32_t lr_host_list_count(const char *item)
{
	uint64_t count = 1;

	for (uint32_t brackets = 0; count && (item = strchr(item, '[')); brackets++) {
		item++;
		count *= brackets < MOST_BRACKETS ? scan_ranges(&item) : 0;
		count = LR_MIN(count, UINT32_MAX);
	}
	return count;
}

void lr_host_list_name(const char *item, uint32_t index, char *name)
{
	while (*item) {
		if (*item != '[') {
			*name++ = *item++;
			continue;
		}

		const char *at = ++item;
		uint32_t count = scan_ranges(&item), later = lr_host_list_count(item);
		uint32_t place = count && later ? index / later % count : 0;
		struct range range = { 0 };

		for (; scan_range(&at, &range) && place > range.last - range.first;
		     scan_char(&at, ','))
			place -= range.last - range.first + 1;
		name += sprintf(name, "%0*u", range.width, range.first + place);
	}
	*name = '\0';
}

void lr_host_list_add(struct lr_host_list *list, const char *name)
{
	list->names = lr_grow(list->names, list->count, &list->capacity, sizeof(char *));
	list->names[list->count++] = lr_format("%s", name);
}

/* The length without the number at its end. Slurm takes a range only there. A GUID stays whole. */
static size_t stem_of(const char *name)
{
	size_t length = strlen(name), stem = length;

	while (stem && is_digit(name[stem - 1]))
		stem--;
	return !stem || length - stem > MOST_DIGITS || !strncmp(name, "0x", 2) ? length : stem;
}

static int compare_names(const void *one, const void *other)
{
	const char *a = *(char *const *)one, *b = *(char *const *)other;
	size_t stem_a = stem_of(a), stem_b = stem_of(b);
	int order = memcmp(a, b, LR_MIN(stem_a, stem_b));

	if (order || stem_a != stem_b)
		return order ? order : stem_a < stem_b ? -1 : 1;
	return strlen(a) != strlen(b) ? (strlen(a) < strlen(b) ? -1 : 1) : strcmp(a, b);
}

/* Whether `digits` is what a range that starts at `first` gives, so many names on. */
static bool continues(const char *first, uint32_t steps, const char *digits)
{
	char next[24];

	snprintf(next, sizeof(next), "%0*lu", (int)strlen(first), strtoul(first, NULL, 10) + steps);
	return !strcmp(next, digits);
}

/* Writes the first name and those that differ from it only in the number. Returns how many. */
static uint32_t write_item(char **to, char *const *names, uint32_t most)
{
	size_t stem = stem_of(names[0]);
	uint32_t count = 1;

	while (names[0][stem] && count < most && stem_of(names[count]) == stem &&
	       !memcmp(names[count], names[0], stem))
		count++;
	*to += sprintf(*to, "%.*s%s", (int)stem, names[0], count > 1 ? "[" : "");
	for (uint32_t first = 0, next = 1; first < count; first = next++) {
		while (next < count &&
		       continues(names[first] + stem, next - first, names[next] + stem))
			next++;
		*to += sprintf(*to, "%s%s", first ? "," : "", names[first] + stem);
		if (next - first > 1)
			*to += sprintf(*to, "-%s", names[next - 1] + stem);
	}
	*to += sprintf(*to, "%s", count > 1 ? "]" : "");
	return count;
}

char *lr_host_list_finish(struct lr_host_list *list)
{
	uint32_t count = 0;
	size_t size = 1;

	if (list->count)
		qsort(list->names, list->count, sizeof(char *), compare_names);
	for (uint32_t i = 0; i < list->count; i++) {
		size += strlen(list->names[i]) + strlen(",[]");
		if (count && !strcmp(list->names[i], list->names[count - 1]))
			free(list->names[i]);
		else
			list->names[count++] = list->names[i];
	}

	char *text = lr_alloc(size, 1), *at = text;

	for (uint32_t i = 0; i < count;) {
		at += sprintf(at, "%s", i ? "," : "");
		i += write_item(&at, list->names + i, count - i);
	}
	while (count)
		free(list->names[--count]);
	free(list->names);
	*list = (struct lr_host_list){ 0 };
	return text;
}
