#include "ibsmctl/cables/directory.h"

#include "libroute/topology/scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_CELL = 512 }; /* a name with the longest domain, an adapter and a port */

#define GAPS " :/#,-_."

/* "gpu07.example.org mlx5_0" becomes "gpu07 mlx5_0". "10.0.0.7" and "leaf3.p21" have no domain. */
static void drop_domain(char *name)
{
	char *host = name + (strncasecmp(name, "MF0;", 4) ? 0 : 4);
	char *dot = host + strcspn(host, ". :/"), *end = dot + strcspn(dot, " :/[(#,");
	bool has_letter = false;

	for (const char *at = dot; at < end; at++)
		has_letter |= isalpha((unsigned char)*at) != 0;
	if (dot > host && *dot == '.' && has_letter &&
	    !cell_is_port(dot + 1, &(struct port_label){ 0 }))
		memmove(dot, end, strlen(end) + 1);
}

struct directory directory_open(const struct lr_topology *fabric)
{
	struct lr_topology *shortened = lr_topology_copy(fabric);

	for (uint32_t node = 0; node < shortened->node_count; node++)
		drop_domain(shortened->nodes[node].name);
	return (struct directory){ fabric, shortened, lr_names_new(fabric),
				   lr_names_new(shortened) };
}

void directory_close(struct directory *directory)
{
	lr_names_free(directory->names);
	lr_names_free(directory->short_names);
	lr_topology_unref(directory->shortened);
}

/* Two domains that differ are two hosts. */
static struct lr_target *find_in_any_domain(const struct directory *directory, const char *name,
					    uint32_t *count)
{
	struct lr_target *fits = lr_names_exactly(directory->names, name, count);

	if (!fits)
		fits = lr_names_exactly(directory->short_names, name, count);
	if (fits)
		return fits;

	char *bare = lr_format("%s", name);

	drop_domain(bare);
	fits = lr_names_exactly(directory->names, bare, count);
	free(bare);
	return fits;
}

struct lr_target *directory_find(const struct directory *directory, const char *name,
				 uint32_t *count)
{
	struct lr_target *fits = find_in_any_domain(directory, name, count);
	size_t host = strcspn(name, ":/");

	if (fits || !name[host])
		return fits;

	char *spaced = lr_format("%.*s %s", (int)host, name, skip_blanks(name + host + 1));

	fits = find_in_any_domain(directory, spaced, count);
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
