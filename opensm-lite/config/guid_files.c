/* Files of one GUID a line: the node-name map and OpenSM's guid2lid. */
#include "libroute/formats/guid_files.h"
#include "config/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *config_node_name(const struct config *config, uint64_t node_guid)
{
	return lr_name_map_find(config->names, node_guid);
}

struct lease_list {
	struct lease_record *leases;
	uint32_t count, capacity;
};

static int take_lease(void *context, struct lr_lines *lines, char *text)
{
	struct lease_list *list = context;
	uint64_t guid, first, last;
	char *rest = text_cut(text, BLANKS ",");

	if (!value_guid(text, &guid))
		return lr_lines_fail(lines, "\"%.80s\" is not a GUID, such as 0x0002c90300001234",
				     text);

	const char *from = text_next_item(&rest, BLANKS), *to = text_next_item(&rest, BLANKS);

	if (!to || !value_number(from, LR_LID_LIMIT - 1, &first) ||
	    !value_number(to, LR_LID_LIMIT - 1, &last) || first > last)
		return lr_lines_fail(lines, "expected a GUID, its first LID and its last LID");
	if (!first || !guid)
		return 0;
	uint8_t lmc = 0;

	while (lmc < 7 && first % (2U << lmc) == 0 && first + (2U << lmc) <= last + 1)
		lmc++;
	list->leases = lr_grow(list->leases, list->count, &list->capacity, sizeof(*list->leases));
	list->leases[list->count++] =
		(struct lease_record){ .port_guid = guid, .lid = first, .lmc = lmc };
	return 0;
}

int config_import_leases(const struct config *config, struct lr_skipper skipper,
			 struct lease_record **leases, uint32_t *count, struct lr_error *error)
{
	struct lease_list list = { 0 };
	const char *cache = getenv("OSM_CACHE_DIR");

	*leases = NULL;
	*count = 0;
	if (!config->guid2lid_file && !config->sources->usual_files)
		return 0;
	char *path =
		config->guid2lid_file
			? lr_format("%s", config->guid2lid_file)
			: lr_format("%s/guid2lid", cache && *cache ? cache : "/var/cache/opensm");
	int result = text_read_file(path, skipper, take_lease, &list, error);

	free(path);
	if (result) {
		free(list.leases);
		return result == -ENOENT && !config->guid2lid_file ? 0 : result;
	}
	*leases = list.leases;
	*count = list.count;
	return 0;
}
