#include "ibsmctl/cables/cabling.h"

#include "libroute/formats/topology_file.h"

#include <stdlib.h>

/* Standard input can be read only once, so the text is kept until its kind is known. */
int cabling_read(struct cabling *cabling, struct lr_lines *lines)
{
	char *text = NULL;
	size_t size = 0;
	FILE *copy = open_memstream(&text, &size);
	int result = copy ? lr_lines_limit(lines, LR_MAX_TOPOLOGY_BYTES)
			  : lr_lines_fail_at(lines, 0, "out of memory");
	bool is_topology = false, is_cut = false;

	lines->may_be_1252 = true;
	while (!result && (result = lr_lines_next(lines)) > 0) {
		is_topology = is_topology || lr_is_topology_line(lines->text);
		lines->may_be_1252 = !is_topology;
		is_cut = is_topology && lines->unterminated;
		fprintf(copy, "%s%s", lines->text - lines->indent, is_cut ? "" : "\n");
		result = 0;
	}
	if (copy)
		fclose(copy);
	if (!result && is_topology)
		result = lr_parse_topology(lines->name, text, size, &cabling->topology,
					   lines->error);
	else if (!result)
		result = sheet_parse(&cabling->list, lines->name, text, size, lines->error);
	free(text);
	return result;
}

void cabling_clear(struct cabling *cabling)
{
	lr_topology_unref(cabling->topology);
	sheet_clear(&cabling->list);
}
