/* A blob of traffic.db, taken as the sums of a period and as a change of the routes. */
#include "store/traffic_db.h"
#include "tests/fuzz/target.h"

#include <string.h>

/* What has been encoded once, exactly or not, is encoded the same way again. */
static void check_encoding(const struct sums *sums, bool exact)
{
	struct sums copy = { 0 };
	size_t size, size_again;
	uint8_t *data = sums_encode(sums, exact, &size);

	if (!sums_add_encoded(&copy, data, size))
		abort();

	uint8_t *again = sums_encode(&copy, exact, &size_again);

	if (size != size_again || memcmp(data, again, size) != 0)
		abort();
	free(data);
	free(again);
	sums_clear(&copy);
}

/* Each path must keep to the LIDs of its port. */
static void check_routes(const uint8_t *data, size_t size)
{
	struct lr_topology *topology;
	struct lr_error error;
	struct db db;

	if (lr_generate("ring switches=3 hosts=1", 1, &topology, &error))
		abort();
	for (uint32_t end = 0; end < topology->end_count; end++) {
		topology->ends[end].lid = 2 + 2 * end;
		topology->ends[end].lmc = 1;
	}
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		topology->nodes[sw].guid = sw + 1;
	db_open(&db, ":memory:", SQLITE_OPEN_READWRITE, NULL);
	traffic_create_schema(&db);
	db_execute(&db, "INSERT INTO routes VALUES(%d, 1, 1, 0, 0)",
		   (int)blob_write(&db, data, size));

	struct lr_routes *routes = routes_read(&db, topology, (struct window){ 0 }, NULL);

	for (uint32_t from = 0; routes && from < topology->end_count; from++)
		for (uint32_t to = 0; to < topology->end_count; to++)
			if (lr_path_dlid(routes, from, to) / 2 != topology->ends[to].lid / 2)
				abort();
	if (db.code)
		abort();
	lr_routes_unref(routes);
	lr_topology_unref(topology);
	db_close(&db);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sums sums = { 0 };

	if (sums_add_encoded(&sums, data, size)) {
		check_encoding(&sums, true);
		check_encoding(&sums, false);
	}
	sums_clear(&sums);
	check_routes(data, size);
	return 0;
}
