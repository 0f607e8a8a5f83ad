#include "libroute/route/replay.h"

#include "libroute/formats/dumps.h"
#include "libroute/topology/builder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAGIC "opensm-lite " PACKAGE_VERSION " engine input\n"

/* The file holds our structs as they lie in memory, in sections with a checksum each. */
struct header {
	char magic[64];
	uint64_t manager_guid;
	uint32_t struct_sizes;
	uint32_t node_count, port_count, end_count;
	uint32_t root_count, option_count;
	uint32_t threads;
	uint16_t policy_sls;
	uint8_t has_tables, has_order;
};

enum {
	STRUCT_SIZES =
		sizeof(struct lr_node) << 16 | sizeof(struct lr_port) << 8 | sizeof(struct lr_end)
};

/* FNV-1a, a word at a time: installed tables run to hundreds of megabytes. */
static uint64_t checksum(const uint8_t *bytes, size_t size)
{
	uint64_t sum = UINT64_C(0xcbf29ce484222325);

	for (size_t at = 0; at < size; at += sizeof(sum)) {
		uint64_t word = 0;

		memcpy(&word, bytes + at, LR_MIN(sizeof(word), size - at));
		sum = (sum ^ word) * UINT64_C(0x100000001b3);
	}
	return sum;
}

static void put(FILE *file, const void *items, size_t count, size_t size)
{
	uint64_t sum = checksum(items, count * size);

	if (count)
		fwrite(items, size, count, file);
	fwrite(&sum, sizeof(sum), 1, file);
}

int lr_replay_write(FILE *file, const struct lr_job *job)
{
	const struct lr_route_request *request = job->request;
	const struct lr_topology *topology = request->topology;
	const struct lr_input *input = &job->input;
	struct header header = {
		.magic = MAGIC,
		.manager_guid = request->proof.manager_guid,
		.struct_sizes = STRUCT_SIZES,
		.node_count = topology->node_count,
		.port_count = topology->port_count,
		.end_count = topology->end_count,
		.root_count = request->root_count,
		.threads = request->proof.threads,
		.policy_sls = request->proof.policy_sls,
		.has_tables = input->installed_lft != NULL,
		.has_order = input->installed_order != NULL,
	};

	while (input->options[header.option_count])
		header.option_count++;
	put(file, &header, 1, sizeof(header));
	put(file, topology->nodes, topology->node_count, sizeof(*topology->nodes));
	put(file, topology->ports, topology->port_count, sizeof(*topology->ports));
	put(file, topology->ends, topology->end_count, sizeof(*topology->ends));
	put(file, request->root_guids, request->root_count, sizeof(*request->root_guids));
	for (uint32_t i = 0; i < header.option_count; i++) {
		uint32_t size = strlen(input->options[i]) + 1;

		put(file, &size, 1, sizeof(size));
		put(file, input->options[i], size, 1);
	}
	if (input->installed_lft)
		put(file, input->installed_lft, input->switch_count, input->lid_count);
	if (input->installed_order)
		put(file, input->installed_order, input->switch_count, sizeof(uint32_t));
	return fflush(file) || ferror(file) ? -errno : 0;
}

static int write_file(const char *path, const struct lr_job *job)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return -errno;

	int status = lr_replay_write(file, job);

	return fclose(file) && !status ? -errno : status;
}

int lr_replay_save(const struct lr_job *job, const char *engine, char **path,
		   struct lr_error *error)
{
	const char *slash = strrchr(engine, '/');

	*path = lr_format("%s/%s.replay", job->request->replay_dir, slash ? slash + 1 : engine);

	int status = lr_make_folder(job->request->replay_dir, error);

	if (status)
		return status;

	char *draft = lr_format("%s.new", *path);

	status = write_file(draft, job);
	if (!status && rename(draft, *path))
		status = -errno;
	if (status) {
		lr_error_set(error, "cannot write %s: %s", *path, strerror(-status));
		unlink(draft);
	}
	free(draft);
	return status;
}

/* After the first bad section it reads nothing more, so no count is used unchecked. */
struct reader {
	FILE *file;
	struct lr_pool *pool;
	bool damaged;
};

static void get_into(struct reader *reader, void *items, size_t bytes)
{
	uint64_t sum;

	if (reader->damaged || fread(items, 1, bytes, reader->file) != bytes ||
	    fread(&sum, sizeof(sum), 1, reader->file) != 1 || sum != checksum(items, bytes))
		reader->damaged = true;
}

static void *get(struct reader *reader, size_t count, size_t size)
{
	void *items = lr_pool_alloc(reader->pool, reader->damaged ? 0 : count, size);

	get_into(reader, items, count * size);
	return items;
}

static const char *const *get_options(struct reader *reader, uint32_t count)
{
	const char **options = lr_pool_alloc(reader->pool, count + 1UL, sizeof(*options));

	for (uint32_t i = 0; i < count; i++) {
		uint32_t size = 0;

		get_into(reader, &size, sizeof(size));
		options[i] = get(reader, size, 1);
	}
	return options;
}

static void get_installed(struct reader *reader, const struct header *header,
			  struct lr_replay *replay)
{
	struct lr_routes *routes = lr_routes_new(replay->request.topology, 0);
	size_t switches = routes->topology->switch_count;

	replay->request.installed = replay->installed = routes;
	get_into(reader, routes->lft, switches * routes->lid_count);
	if (header->has_order) {
		routes->switch_order = lr_alloc(switches, sizeof(*routes->switch_order));
		get_into(reader, routes->switch_order, switches * sizeof(*routes->switch_order));
	}
}

static int get_request(struct reader *reader, const struct header *header, struct lr_replay *replay,
		       struct lr_error *error)
{
	struct lr_route_request *request = &replay->request;
	struct lr_topology saved = { .node_count = header->node_count,
				     .port_count = header->port_count,
				     .end_count = header->end_count };

	saved.nodes = get(reader, saved.node_count, sizeof(*saved.nodes));
	saved.ports = get(reader, saved.port_count, sizeof(*saved.ports));
	saved.ends = get(reader, saved.end_count, sizeof(*saved.ends));
	request->root_count = header->root_count;
	request->root_guids = get(reader, header->root_count, sizeof(*request->root_guids));
	request->options = get_options(reader, header->option_count);
	request->proof = (struct lr_proof_options){ .manager_guid = header->manager_guid,
						    .policy_sls = header->policy_sls,
						    .threads = header->threads };
	if (!reader->damaged) {
		int status = lr_builder_finish(lr_builder_from(&saved), &request->topology, error);

		if (status)
			return status;
		if (header->has_tables)
			get_installed(reader, header, replay);
	}
	return reader->damaged ? lr_fail(error, -EINVAL, "is damaged or cut short") : 0;
}

int lr_replay_read(FILE *file, struct lr_replay *replay, struct lr_error *error)
{
	struct reader reader = { .file = file, .pool = &replay->pool };
	struct header header = { 0 };

	*replay = (struct lr_replay){ 0 };
	get_into(&reader, &header, sizeof(header));
	if (reader.damaged || memcmp(header.magic, MAGIC, sizeof(MAGIC)) != 0 ||
	    header.struct_sizes != STRUCT_SIZES)
		return lr_fail(error, -EINVAL,
			       "is no engine input saved by opensm-lite " PACKAGE_VERSION);
	return get_request(&reader, &header, replay, error);
}

void lr_replay_clear(struct lr_replay *replay)
{
	lr_routes_unref(replay->installed);
	lr_topology_unref(replay->request.topology);
	lr_pool_clear(&replay->pool);
}
