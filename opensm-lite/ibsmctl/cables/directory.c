#include "ibsmctl/cables/directory.h"

#include "libroute/topology/scan.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_CELL = 512 }; /* a name with the longest domain, an adapter and a port */

#define GAPS " :/#,-_."

struct directory directory_open(const struct lr_topology *fabric)
{
	return (struct directory){ fabric, lr_names_new(fabric) };
}

void directory_close(struct directory *directory)
{
	lr_names_free(directory->names);
}

struct lr_target *directory_find(const struct directory *directory, const char *name,
				 uint32_t *count)
{
	struct lr_target *fits = lr_names_exactly(directory->names, name, count);
	size_t host = strcspn(name, ":/");

	if (fits || !name[host])
		return fits;

	char *spaced = lr_format("%.*s %s", (int)host, name, skip_blanks(name + host + 1));

	fits = lr_names_exactly(directory->names, spaced, count);
	free(spaced);
	return fits;
}

bool directory_has(const struct directory *directory, const char *name)
{
	uint32_t count;

	free(directory_find(directory, name, &count));
	return count;
}

/* "Leaf" of "Leaf 9" fits all switches that are named so, and is no device. */
static bool starts_with_device(const struct directory *directory, const char *cell, size_t length,
			       bool is_marked)
{
	char *name = lr_format("%.*s", (int)length, cell);
	uint32_t count;
	struct lr_target *fits = directory_find(directory, name, &count);
	bool found =
		count && (is_marked || count == 1 || fits->node >= directory->fabric->switch_count);

	free(fits);
	free(name);
	return found;
}

static bool marks_port(const char *gap, const char *port)
{
	return strcspn(gap, ":/#[(") <= (size_t)(port - gap) || scan_word(&port, "port") ||
	       scan_word(&port, "ib");
}

/* A name may have such marks too, so the fabric's devices decide where it ends. */
struct joined_cell directory_split(const struct directory *directory, const char *cell)
{
	struct joined_cell absent = { 0 };

	if (strlen(cell) > LONGEST_CELL || cell_is_guid(cell, &(uint64_t){ 0 }) ||
	    directory_has(directory, cell))
		return absent;
	for (const char *gap = cell + !!*cell; (gap = strpbrk(gap, GAPS "[("));) {
		const char *port = gap + strspn(gap, GAPS);
		struct joined_cell joined = { gap - cell, .is_marked = marks_port(gap, port) };
		/* "leaf-1-2" is not port 2 of "leaf-1". */
		bool goes_on = !joined.is_marked && is_digit(*port) && strchr("-_.", *gap);

		if (!goes_on && cell_is_port(port, &joined.port)) {
			joined.is_known = starts_with_device(directory, cell, joined.name_length,
							     joined.is_marked);
			if (joined.is_known)
				return joined;
			if (joined.is_marked && !absent.name_length)
				absent = joined;
		}
		gap = port + (port == gap);
	}
	return absent;
}
