/*
 * Saved engine inputs, read and run as engine-runner does. Such a file names its version and holds
 * structs as they lie in memory, so an input is no file but a byte of flags, then edits to a good
 * file. Checksums are mended afterwards, unless a flag says not to.
 */
#include "libroute/engine/replay.h"

#include "libroute/engine/accept.h"
#include "libroute/engine/call.h"
#include "libroute/engine/engines.h"
#include "libroute/formats/generate.h"
#include "libroute/topology/builder.h"
#include "libroute/topology/lids.h"
#include "tests/fuzz/target.h"

#include <err.h>
#include <string.h>

enum { ON_A_RING = 1, WITH_TABLES = 2, SAMPLES = 4, UNSEALED = 4, CUT_AT_LAST_EDIT = 8 };
enum { MOST_SECTIONS = 16, SUM_SIZE = sizeof(uint64_t) };

struct edit {
	uint8_t section;
	uint8_t offset_high, offset_low;
	uint8_t value;
};

struct sample {
	char *bytes;
	size_t size;
	uint32_t section_count;
	size_t starts[MOST_SECTIONS + 1];
	struct lr_engine_list engines;
};

static void must(int result, const struct lr_error *error)
{
	if (result)
		errx(EXIT_FAILURE, "%s", error->text);
}

static struct lr_topology *fabric_with_an_absent_host(const char *shape)
{
	struct lr_topology *whole, *topology;
	struct lr_error error;

	must(lr_generate(shape, 1, &whole, &error), &error);
	must(lr_assign_lids(whole, &(struct lr_lid_request){ 0 }, &error), &error);

	struct lr_builder *builder = lr_builder_from(whole);

	lr_builder_add_absent(builder, 0xab, 40, 0, whole->nodes[0].guid, 1);
	must(lr_builder_finish(builder, &topology, &error), &error);
	lr_topology_unref(whole);
	return topology;
}

static void write_sample(struct sample *sample, uint8_t flags)
{
	static const char *const options[] = { "key", "value", NULL };
	struct lr_topology *topology = fabric_with_an_absent_host(
		flags & ON_A_RING ? "ring switches=3 hosts=1" : "fat-tree radix=4 pods=2");
	struct lr_route_request request = { .topology = topology,
					    .engines = "updn",
					    .proof.threads = 1 };
	FILE *file = open_memstream(&sample->bytes, &sample->size);
	struct lr_routes *routes = NULL;
	struct lr_verdict verdict = { 0 };
	struct lr_error error;
	struct lr_job job;

	if (flags & WITH_TABLES) {
		must(lr_route(&request, &routes, &verdict, &error), &error);
		request.installed = routes;
		request.root_guids = &topology->nodes[0].guid;
		request.root_count = 1;
		request.options = options;
	}
	must(lr_job_init(&job, &request, &error), &error);
	if (!file || lr_replay_write(file, &job) || fclose(file))
		abort();
	lr_job_clear(&job);
	lr_verdict_clear(&verdict);
	lr_routes_unref(routes);
	lr_topology_unref(topology);
	must(lr_engine_list_parse(&sample->engines, flags & ON_A_RING ? "updn" : "ftree", false,
				  false, &error),
	     &error);
}

/* Each ends where its checksum follows. */
static void find_sections(struct sample *sample)
{
	for (size_t start = 0, end = 0; end + SUM_SIZE <= sample->size; end++) {
		uint64_t sum = lr_replay_checksum(sample->bytes + start, end - start);

		if (memcmp(&sum, sample->bytes + end, SUM_SIZE) != 0)
			continue;
		if (sample->section_count == MOST_SECTIONS)
			abort();
		start = sample->starts[++sample->section_count] = end + SUM_SIZE;
		end = start - 1;
	}
}

/* Returns the offset of the edit. */
static size_t apply(const struct sample *sample, struct edit edit, bool seal, char *bytes)
{
	const size_t *start = &sample->starts[edit.section % sample->section_count];
	size_t size = start[1] - SUM_SIZE - start[0];
	size_t at = start[0] + (size ? (edit.offset_high << 8 | edit.offset_low) % size : 0);

	bytes[at] = (char)edit.value;
	if (seal)
		memcpy(bytes + start[0] + size,
		       &(uint64_t){ lr_replay_checksum(bytes + start[0], size) }, SUM_SIZE);
	return at;
}

/* Returns whether the file gave proven routes. */
static bool run(FILE *file, const char *engine)
{
	struct lr_verdict verdict = { 0 };
	struct lr_routes *routes = NULL;
	struct lr_replay replay;
	struct lr_error error;
	int status = lr_replay_read(file, &replay, &error);

	replay.request.proof.threads = 1;
	if (!status) {
		routes = lr_routes_new(replay.request.topology, 0);
		status = lr_plugin_call(engine, &replay.job, routes, &error);
	}
	if (!status)
		status = lr_accept(&replay.job, routes, &verdict, &error);
	lr_verdict_clear(&verdict);
	lr_routes_unref(routes);
	lr_replay_clear(&replay);
	return !status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct sample samples[SAMPLES];

	if (!size)
		return 0;

	struct sample *sample = &samples[data[0] % SAMPLES];
	const struct edit *edits = (const struct edit *)(data + 1);
	size_t edit_count = (size - 1) / sizeof(*edits), last = 0;

	if (!sample->bytes) {
		write_sample(sample, data[0]);
		find_sections(sample);
	}

	char *bytes = lr_copy(sample->bytes, sample->size, 1);

	for (size_t i = 0; i < edit_count; i++)
		last = apply(sample, edits[i], !(data[0] & UNSEALED), bytes);

	size_t length = data[0] & CUT_AT_LAST_EDIT ? last + 1 : sample->size;
	bool intact = length == sample->size && !memcmp(bytes, sample->bytes, length);
	FILE *file = fmemopen(bytes, length, "r");

	if (!file)
		abort();

	bool proven = run(file, sample->engines.candidates[0].path);

	if (intact && !proven)
		abort();
	fclose(file);
	free(bytes);
	return 0;
}
