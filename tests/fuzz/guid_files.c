/* Root lists and node-name maps. */
#include "libroute/formats/guid_files.h"

#include "tests/fuzz/memory_file.h"
#include "tests/fuzz/target.h"

static void ignore(void *context, const struct lr_error *mistake)
{
	(void)context;
	(void)mistake;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file_new(data, size);
	struct lr_name_map *map = NULL;
	struct lr_error error;
	uint64_t *guids = NULL;
	uint32_t count;

	lr_read_guid_list(file.path, (struct lr_skipper){ 0 }, &guids, &count, &error);
	lr_read_name_map(file.path, (struct lr_skipper){ ignore, NULL }, &map, &error);
	lr_name_map_free(map);
	free(guids);
	close(file.descriptor);
	return 0;
}
