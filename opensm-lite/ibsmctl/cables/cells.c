#include "ibsmctl/cables/cells.h"

#include "ibsmctl/cables/headings.h"
#include "libroute/topology/names.h"
#include "libroute/topology/scan.h"

#include <string.h>

enum { MOST_PARTS = 4 };

/* A switch of one unit has all its cages in slot 1. */
static struct port_label label_of(const uint32_t *parts, uint32_t count)
{
	if (count == 1)
		return (struct port_label){ PORT_NUMBER, parts[0] };
	if (count == 2 && parts[0] == 1)
		return (struct port_label){ PORT_CAGE, parts[1] };
	if (count == 3 && parts[0] == 1 && parts[1] && (parts[2] == 1 || parts[2] == 2))
		return (struct port_label){ PORT_HALF_OF_CAGE, 2 * (parts[1] - 1) + parts[2] };
	return (struct port_label){ PORT_OTHER_LABEL, 0 };
}

bool cell_is_port(const char *cell, struct port_label *port)
{
	bool in_brackets = scan_char(&cell, '[') || scan_char(&cell, '(');
	uint32_t parts[MOST_PARTS], count = 0, highest = 0;

	scan_word(&cell, "u1/"); /* the only chip, as in ibdiagnet's "leaf3/U1/P21" */
	if (!scan_word(&cell, "port") && !scan_word(&cell, "swp"))
		scan_word(&cell, "p");
	cell += strspn(cell, " #:-_");

	bool has_slot = scan_word(&cell, "ib");

	do {
		if (count == MOST_PARTS || !scan_decimal(&cell, &parts[count]))
			return false;
		highest = LR_MAX(highest, parts[count]);
		count++;
	} while (scan_char(&cell, '/'));
	/* "ib0" is a host's interface, and "1/5/2026" a date. */
	if (count == 1 ? has_slot : highest > LR_MAX_PORTS)
		return false;
	if (in_brackets && !scan_char(&cell, ']') && !scan_char(&cell, ')'))
		return false;
	if (*cell && (!strchr(".,", *cell) || cell[1 + strspn(cell + 1, "0")]))
		return false;
	*port = label_of(parts, count);
	return true;
}

/* A spreadsheet drops leading zeros, but any real GUID has ten digits or more. */
bool cell_is_guid(const char *cell, uint64_t *guid)
{
	if (!lr_parse_guid(cell, guid) || (strlen(cell) < 10 && strncasecmp(cell, "0x", 2) != 0))
		*guid = 0;
	return *guid;
}

bool cell_is_blank(const char *cell)
{
	return !cell[strspn(cell, "-?")] ||
	       is_among(cell, "n/a na nc none empty free spare unused reserved tbd \u2013 \u2014");
}
