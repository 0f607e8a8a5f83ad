#include "libroute/formats/guid_files.h"

#include "libroute/formats/scan.h"

#include <stdlib.h>
#include <string.h>

struct entry {
	uint64_t guid;
	char *name; /* the rest of the line */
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

	if (quoted && !at[length])
		return false;
	while (!quoted && length && strchr(" \t", at[length - 1]))
		length--;
	lr_clean_text(name, LR_NAME_SIZE, at, length);
	return length;
}

static int parse_line(const struct lr_lines *lines, bool named, struct lr_name_map *map)
{
	const char *at = lines->text;
	char name[LR_NAME_SIZE];
	uint64_t guid;

	if (!*at || *at == '#')
		return 0;
	bool prefixed = scan_prefixed_hex(&at, &guid);

	if ((!prefixed && (!scan_hex(&at, &guid) || at - lines->text < 12)) ||
	    !strchr(" \t#\"", *at))
		return lr_lines_fail(lines,
				     "expected a GUID such as 0x0002c90300795b94, not \"%.40s\"",
				     lines->text);
	if (named && !scan_name(at, name))
		return lr_lines_fail(lines, "expected a name in quotes after the GUID");
	map->entries = lr_grow(map->entries, map->count, &map->capacity, sizeof(*map->entries));
	map->entries[map->count++] = (struct entry){ guid, named ? lr_format("%s", name) : NULL };
	return 0;
}

static int read_entries(const char *path, bool named, struct lr_name_map **entries,
			struct lr_error *error)
{
	struct lr_lines lines;
	int result = lr_lines_open(&lines, path, LR_MAX_GUID_FILE_BYTES, error);

	if (result)
		return result;
	struct lr_name_map *map = lr_alloc(1, sizeof(*map));

	while (!result && (result = lr_lines_next(&lines)) > 0)
		result = parse_line(&lines, named, map);
	lr_lines_close(&lines);
	if (result)
		lr_name_map_free(map);
	else
		*entries = map;
	return result;
}

int lr_read_guid_list(const char *path, uint64_t **guids, uint32_t *count, struct lr_error *error)
{
	struct lr_name_map *list;
	int result = read_entries(path, false, &list, error);

	if (result)
		return result;
	*count = list->count;
	*guids = lr_alloc(list->count, sizeof(**guids));
	for (uint32_t i = 0; i < list->count; i++)
		(*guids)[i] = list->entries[i].guid;
	lr_name_map_free(list);
	return 0;
}

int lr_read_name_map(const char *path, struct lr_name_map **map, struct lr_error *error)
{
	return read_entries(path, true, map, error);
}

static uint32_t node_with_port(const struct lr_topology *topology, uint64_t guid)
{
	uint32_t end = lr_find_end(topology, guid);

	if (end == LR_NONE || topology->ends[end].port == LR_NONE)
		return LR_NONE;
	return topology->ports[topology->ends[end].port].node;
}

void lr_apply_name_map(const struct lr_name_map *map, struct lr_topology *topology)
{
	for (uint32_t i = map ? map->count : 0; i--;) {
		uint32_t node = lr_find_node(topology, map->entries[i].guid);

		if (node == LR_NONE)
			node = node_with_port(topology, map->entries[i].guid);
		if (node != LR_NONE && !topology->nodes[node].aggregation)
			snprintf(topology->nodes[node].name, LR_NAME_SIZE, "%s",
				 map->entries[i].name);
	}
}
