/* OpenSM's file of LIDs: each lease that is read must lie within the unicast range. */
#include "config/options.h"
#include "libroute/topology/topology.h"
#include "tests/fuzz/memory_file.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file_new(data, size);
	const char *const pairs[] = { "guid2lid_file", file.path, NULL };
	struct lease_record *leases;
	struct config *config;
	struct lr_error error;
	uint32_t count;

	if (!config_from_pairs(pairs, &config, &error)) {
		config_import_leases(config,
				     (struct lr_skipper){ config_skip_with_warning, config },
				     &leases, &count, &error);
		for (uint32_t i = 0; i < count; i++)
			if (!leases[i].lid || leases[i].lid + (1U << leases[i].lmc) > LR_LID_LIMIT)
				abort();
		free(leases);
		config_unref(config);
	}
	close(file.descriptor);
	return 0;
}
