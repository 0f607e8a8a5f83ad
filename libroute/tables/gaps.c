#include "libroute/tables/gaps.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

void lr_gaps_add(struct lr_gaps *gaps, enum lr_gap_kind kind, bool serious, const char *text,
		 const char *why_format, ...)
{
	assert(gaps->count < LR_COUNT(gaps->items));

	struct lr_gap *gap = &gaps->items[gaps->count++];
	va_list arguments;

	gap->kind = kind;
	gap->serious = serious;
	snprintf(gap->text, sizeof(gap->text), "%s", text);
	va_start(arguments, why_format);
	vsnprintf(gap->why, sizeof(gap->why), why_format, arguments);
	va_end(arguments);
}
