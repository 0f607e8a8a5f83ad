#include "libroute/topology/host_list.h"

#include "libroute/topology/scan.h"

#include <stdio.h>
#include <string.h>

enum { MOST_BRACKETS = 8 };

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
