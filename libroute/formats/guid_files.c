#include "libroute/formats/guid_files.h"

#include "libroute/topology/scan.h"

#include <stdlib.h>
#include <string.h>

struct entry {
	uint64_t guid;
	char *name; /* NULL in a list */
	uint64_t line;
};

struct lr_name_map {
	struct entry *entries;
	uint32_t count, capacity;
};

void lr_name_map_free(struct lr_name_map *map)
{
	if (!map)
		return;
	for (uint32_t i = 0; i < map->count; i++)
		free(map->entries[i].name);
	free(map->entries);
	free(map);
}

/* Without quotes, the name runs to a comment or to the end of the line. */
static bool scan_name(const char *at, char *name)
{
	bool quoted = scan_char(&at, '"');

	at = quoted ? at : skip_blanks(at);
	size_t length = strcspn(at, quoted ? "\"" : "#");

	while (!quoted && length && strchr(" \t", at[length - 1]))
		length--;
	lr_clean_text(name, LR_NAME_SIZE, at, length);
	return length;
}

/* As in OpenSM, a number without 0x or a leading zero is decimal. */
static bool scan_guid(const char **at, uint64_t *guid)
{
	const char *start = *at;
	char *end;

	if (scan_prefixed_hex(at, guid))
		return true;
	errno = 0;
	*guid = strtoull(start, &end, 10);
	*at = end;
	if (errno || *start == '0' || !is_digit(*start) || lr_hex_digits[(uint8_t)*end]) {
		*at = start;
		scan_hex(at, guid);
	}
	return *at - start >= 12;
}

static int parse_line(const struct lr_lines *lines, bool named, struct lr_name_map *map)
{
	const char *at = lines->text;
	char name[LR_NAME_SIZE];
	uint64_t guid;

	if (!*at || *at == '#')
		return 0;
	if (!scan_guid(&at, &guid) || !strchr(" \t#\",", *at))
		return lr_lines_fail(lines, "\"%.40s\" is not a GUID, such as 0x0002c90300795b94",
				     lines->text);
	scan_char(&at, ',');
	if (named && !scan_name(at, name))
		return 0;
	map->entries = lr_grow(map->entries, map->count, &map->capacity, sizeof(*map->entries));
	map->entries[map->count++] =
		(struct entry){ guid, named ? lr_format("%s", name) : NULL, lines->number };
	return 0;
}

static int read_entries(const char *path, struct lr_skipper skipper, bool named,
			struct lr_name_map **entries, struct lr_error *error)
{
	struct lr_lines lines;
	int result = lr_lines_open(&lines, path, LR_MAX_GUID_FILE_BYTES, error);

	if (result)
		return result;
	struct lr_name_map *map = lr_alloc(1, sizeof(*map));

	lines.skipper = skipper;
	while (!result && (result = lr_lines_next(&lines)) > 0)
		result = lr_lines_pass(&lines, parse_line(&lines, named, map));
	lr_lines_close(&lines);
	if (result)
		lr_name_map_free(map);
	else
		*entries = map;
	return result;
}

int lr_read_guid_list(const char *path, struct lr_skipper skipper, uint64_t **guids,
		      uint32_t *count, struct lr_error *error)
{
	struct lr_name_map *list;
	int result = read_entries(path, skipper, false, &list, error);

	if (result)
		return result;
	*count = list->count;
	*guids = lr_alloc(list->count, sizeof(**guids));
	for (uint32_t i = 0; i < list->count; i++)
		(*guids)[i] = list->entries[i].guid;
	lr_name_map_free(list);
	return 0;
}

static int compare_entries(const void *one, const void *other)
{
	const struct entry *a = one, *b = other;

	if (a->guid != b->guid)
		return a->guid < b->guid ? -1 : 1;
	return (a->line > b->line) - (a->line < b->line);
}

int lr_read_name_map(const char *path, struct lr_skipper skipper, struct lr_name_map **map,
		     struct lr_error *error)
{
	int result = read_entries(path, skipper, true, map, error);

	if (!result && (*map)->count)
		qsort((*map)->entries, (*map)->count, sizeof(struct entry), compare_entries);
	return result;
}

const char *lr_name_map_find(const struct lr_name_map *map, uint64_t guid)
{
	uint32_t low = 0;

	if (!map)
		return NULL;
	for (uint32_t high = map->count; low < high;) {
		uint32_t middle = (low + high) / 2;

		if (map->entries[middle].guid < guid)
			low = middle + 1;
		else
			high = middle;
	}
	return low < map->count && map->entries[low].guid == guid ? map->entries[low].name : NULL;
}

void lr_apply_name_map(const struct lr_name_map *map, struct lr_topology *topology)
{
	for (uint32_t i = 0; map && i < topology->node_count; i++) {
		struct lr_node *node = &topology->nodes[i];
		const char *name = lr_name_map_find(map, node->guid);

		for (uint32_t number = 0; !name && number <= node->port_count; number++)
			if (lr_node_port(topology, i, number)->guid)
				name = lr_name_map_find(map,
							lr_node_port(topology, i, number)->guid);
		if (name && !node->aggregation)
			snprintf(node->name, sizeof(node->name), "%s", name);
	}
}
