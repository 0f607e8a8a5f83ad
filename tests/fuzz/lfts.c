/* Table dumps for one small fabric, read as `check` and as the file engine do. */
#include "libroute/formats/lfts.h"

#include "libroute/formats/topology_file.h"
#include "libroute/proof/verify.h"
#include "tests/fuzz/memory_file.h"
#include "tests/fuzz/target.h"

static const char fabric[] = "Switch 4 \"a\" # \"a\" base port 0 lid 1 lmc 0\n"
			     "[1] \"x\"[1]\n[2] \"b\"[2]\n"
			     "Switch 4 \"b\"\n[1] \"y\"[1]\n[2] \"a\"[2]\n"
			     "Hca 1 \"x\"\n[1] \"a\"[1] # lid 4 lmc 1\n"
			     "Hca 1 \"y\"\n[1] \"b\"[1]\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file_new(data, size);
	uint8_t lft[2 * LR_LFT_BLOCK];
	struct lr_topology *topology;
	struct lr_routes *routes;
	struct lr_multicast *multicast;
	struct lr_remarks remarks;
	struct lr_verdict verdict;
	struct lr_error error;

	if (lr_parse_topology("fabric", fabric, sizeof(fabric) - 1, &topology, &error))
		abort();
	if (!lr_read_routes(file.path, topology, &routes, &multicast, &remarks, &error)) {
		lr_verify(routes,
			  &(struct lr_proof_options){ .multicast = multicast, .threads = 1 },
			  &verdict);
		lr_verdict_clear(&verdict);
		lr_multicast_unref(multicast);
		lr_routes_unref(routes);
		if (lr_read_lfts(file.path, topology, lft, LR_LFT_BLOCK, &error))
			abort();
	}
	lr_topology_unref(topology);
	close(file.descriptor);
	return 0;
}
