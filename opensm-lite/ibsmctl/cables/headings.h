/* What the heading of a column in a cable list says. */
#ifndef IBSMCTL_HEADINGS_H
#define IBSMCTL_HEADINGS_H

#include "ibsmctl/cables/columns.h"

struct heading {
	enum column_kind kind; /* COLUMN_KINDS if it does not say */
	uint8_t end;	       /* 0, 1, or 2 if it does not say */
	bool is_plain;	       /* all its words are known: not so in "Source rack" */
	bool is_rate;
	char own_words[64]; /* those that may tell the ends apart, such as "spine" */
};

struct heading heading_read(const char *cell);
bool headings_share_word(const struct heading *a, const struct heading *b);

/* Whether it is one of the words of a list with blanks between them, in any case. */
bool is_among(const char *word, const char *list);

#endif
