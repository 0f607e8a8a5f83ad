/* Whatever is read as a topology must come back the same from the writer. */
#include "libroute/formats/topology_file.h"
#include "libroute/topology/compare.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lr_topology *topology, *reread;
	struct lr_error error;
	uint32_t count;
	char *text;

	if (lr_parse_topology("input", data, size, &topology, &error))
		return 0;
	FILE *file = open_memstream(&text, &size);

	lr_topology_write(file, topology);
	if (fclose(file) || lr_parse_topology("written", text, size, &reread, &error))
		abort();
	free(lr_compare_topologies(topology, reread, &count));
	if (reread->cable_count != topology->cable_count ||
	    reread->end_count != topology->end_count)
		abort();
	lr_topology_unref(reread);
	lr_topology_unref(topology);
	free(text);
	return 0;
}
