#include "libroute/engine/replay.h"

#include "libroute/engine/call.h"
#include "libroute/formats/dumps.h"
#include "libroute/topology/builder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Names the release that began this format, which grows at its end. */
#define MAGIC "opensm-lite 1.0.0 engine input\n"

/* The file holds our structs as they lie in memory, in sections with a checksum each. */
struct header {
	char magic[64];
	uint64_t manager_guid;
	uint32_t struct_sizes;
	uint32_t node_count, port_count, end_count;
	uint32_t root_count, option_count;
	uint32_t threads;
	uint16_t policy_sls;
	uint8_t has_tables; /* HAS_* */
	uint8_t has_order;
};

enum { HAS_LFTS = 1, HAS_APPENDIX = 2 };

/* Follows the switch order, and is followed by the other installed tables. */
struct appendix {
	uint32_t tables; /* a bit for each LR_TABLE_* */
	uint32_t repairing;
};

enum {
	STRUCT_SIZES =
		sizeof(struct lr_node) << 16 | sizeof(struct lr_port) << 8 | sizeof(struct lr_end)
};

enum { MOST_OPTIONS = 1 << 20 }; /* keys and values: more than a command line holds */

/* FNV-1a, a word at a time: installed tables run to hundreds of megabytes. */
uint64_t lr_replay_checksum(const void *section, size_t size)
{
	const uint8_t *bytes = section;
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
	uint64_t sum = lr_replay_checksum(items, count * size);

	if (count)
		fwrite(items, size, count, file);
	fwrite(&sum, sizeof(sum), 1, file);
}

/* Padding, and what follows the end of a name, holds whatever was in memory before. */
static void put_topology(FILE *file, const struct lr_topology *topology)
{
	struct lr_node *nodes = lr_alloc(topology->node_count, sizeof(*nodes));
	struct lr_port *ports = lr_alloc(topology->port_count, sizeof(*ports));
	struct lr_end *ends = lr_alloc(topology->end_count, sizeof(*ends));

	for (uint32_t n = 0; n < topology->node_count; n++)
		memcpy(&nodes[n], &topology->nodes[n],
		       offsetof(struct lr_node, name) + strlen(topology->nodes[n].name));
	for (uint32_t p = 0; p < topology->port_count; p++)
		memcpy(&ports[p], &topology->ports[p], offsetof(struct lr_port, unmapped) + 1);
	for (uint32_t e = 0; e < topology->end_count; e++)
		memcpy(&ends[e], &topology->ends[e], offsetof(struct lr_end, kind) + 1);
	put(file, nodes, topology->node_count, sizeof(*nodes));
	put(file, ports, topology->port_count, sizeof(*ports));
	put(file, ends, topology->end_count, sizeof(*ends));
	free(ends);
	free(ports);
	free(nodes);
}

static void put_installed(FILE *file, const struct lr_job *job)
{
	const struct lr_input *input = &job->input;
	struct appendix appendix = { .repairing = job->repairing };

	put(file, input->installed_lft, input->switch_count, input->lid_count);
	if (input->installed_order)
		put(file, input->installed_order, input->switch_count, sizeof(uint32_t));
	for (uint32_t which = 0; which < LR_TABLE_COUNT; which++)
		appendix.tables |= (job->installed[which] && which != LR_TABLE_SWITCH_ORDER)
				   << which;
	put(file, &appendix, 1, sizeof(appendix));
	for (uint32_t which = 0; which < LR_TABLE_COUNT; which++)
		if (appendix.tables >> which & 1)
			put(file, job->installed[which], lr_table_bytes(job, which), 1);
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
		.has_tables = input->installed_lft ? HAS_LFTS | HAS_APPENDIX : 0,
		.has_order = input->installed_order != NULL,
	};

	while (input->options[header.option_count])
		header.option_count++;
	put(file, &header, 1, sizeof(header));
	put_topology(file, topology);
	put(file, request->root_guids, request->root_count, sizeof(*request->root_guids));
	for (uint32_t i = 0; i < header.option_count; i++) {
		uint32_t size = strlen(input->options[i]) + 1;

		put(file, &size, 1, sizeof(size));
		put(file, input->options[i], size, 1);
	}
	if (input->installed_lft)
		put_installed(file, job);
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

/* After the first bad section it reads nothing more. A right checksum proves no content right. */
struct reader {
	FILE *file;
	struct lr_pool *pool;
	bool damaged;
};

static void get_checksum(struct reader *reader, const void *items, size_t bytes)
{
	uint64_t sum;

	reader->damaged = reader->damaged || fread(&sum, sizeof(sum), 1, reader->file) != 1 ||
			  sum != lr_replay_checksum(items, bytes);
}

static void get_into(struct reader *reader, void *items, size_t bytes)
{
	reader->damaged = reader->damaged || fread(items, 1, bytes, reader->file) != bytes;
	get_checksum(reader, items, bytes);
}

/* Takes memory as the bytes arrive, so that a wrong count costs no more than the file's size. */
static void *get(struct reader *reader, size_t count, size_t size)
{
	size_t bytes = count * size, done = 0;
	uint8_t *items = lr_alloc(0, 1);

	while (done < bytes && !reader->damaged) {
		size_t more = LR_MIN(bytes - done, LR_MAX(done, BUFSIZ));

		items = lr_resize(items, done + more, 1);
		reader->damaged = fread(items + done, 1, more, reader->file) != more;
		done += more;
	}
	get_checksum(reader, items, bytes);
	return lr_pool_keep(reader->pool, items);
}

static const char *const *get_options(struct reader *reader, uint32_t count)
{
	reader->damaged |= count % 2 || count > MOST_OPTIONS;
	if (reader->damaged)
		return NULL;

	const char **options = lr_pool_alloc(reader->pool, count + 1, sizeof(*options));

	for (uint32_t i = 0; i < count && !reader->damaged; i++) {
		uint32_t size = 0;

		get_into(reader, &size, sizeof(size));
		options[i] = get(reader, size, 1);
		reader->damaged = reader->damaged || !size || options[i][size - 1];
	}
	return options;
}

static bool is_permutation(const uint32_t *order, uint32_t count)
{
	bool *seen = lr_alloc(count, sizeof(*seen));
	uint32_t i = 0;

	for (; i < count && order[i] < count && !seen[order[i]]; i++)
		seen[order[i]] = true;
	free(seen);
	return i == count;
}

static void get_installed(struct reader *reader, const struct header *header, struct lr_job *job)
{
	uint32_t switches = job->input.switch_count;
	struct appendix appendix = { 0 };

	job->input.installed_lft = get(reader, switches, job->input.lid_count);
	if (header->has_order) {
		const uint32_t *order = get(reader, switches, sizeof(*order));

		reader->damaged = reader->damaged || !is_permutation(order, switches);
		job->installed[LR_TABLE_SWITCH_ORDER] = order;
	}
	if (header->has_tables & HAS_APPENDIX)
		get_into(reader, &appendix, sizeof(appendix));
	reader->damaged |= appendix.tables >> LR_TABLE_SWITCH_ORDER & 1;
	for (uint32_t which = 0; which < LR_TABLE_COUNT; which++)
		if (appendix.tables >> which & 1)
			job->installed[which] = get(reader, lr_table_bytes(job, which), 1);
	job->repairing = appendix.repairing;
	lr_job_show_installed(job);
}

static bool is_truth_value(const bool *flag)
{
	return *(const uint8_t *)flag <= 1;
}

static bool is_sound_node(const struct lr_node *node)
{
	return node->type >= LR_NODE_CA && node->type <= LR_NODE_ROUTER &&
	       node->port_count <= LR_MAX_PORTS && is_truth_value(&node->enhanced_port0) &&
	       is_truth_value(&node->aggregation);
}

static bool is_sound_port(const struct lr_topology *saved, uint32_t index)
{
	const struct lr_port *port = &saved->ports[index];

	if (port->lmc > LR_MAX_LMC)
		return false;
	return port->peer == LR_NONE || (port->number && port->peer < saved->port_count &&
					 saved->ports[port->peer].peer == index);
}

static bool is_sound_end(const struct lr_topology *saved, const struct lr_end *end)
{
	return end->lmc <= LR_MAX_LMC &&
	       (end->port == LR_NONE ? end->sw < saved->node_count : end->port < saved->port_count);
}

/* What the builder and the engines take for granted. */
static bool is_sound(const struct lr_topology *saved)
{
	uint32_t index = 0;

	for (uint32_t n = 0; n < saved->node_count; n++) {
		const struct lr_node *node = &saved->nodes[n];

		if (!is_sound_node(node) || node->first_port != index ||
		    node->port_count >= saved->port_count - index)
			return false;
		for (uint32_t number = 0; number <= node->port_count; number++, index++)
			if (saved->ports[index].number != number || !is_sound_port(saved, index))
				return false;
	}
	for (uint32_t e = 0; e < saved->end_count; e++)
		if (!is_sound_end(saved, &saved->ends[e]))
			return false;
	return index == saved->port_count;
}

static bool has_distinct_lids(const struct lr_topology *topology)
{
	bool *taken = lr_alloc(LR_LID_LIMIT, sizeof(*taken));
	bool distinct = true;

	for (const struct lr_end *end = topology->ends; end < topology->ends + topology->end_count;
	     end++)
		for (uint32_t lid = end->lid;
		     distinct && end->lid && lid < end->lid + (1U << end->lmc); lid++) {
			distinct = lid < LR_LID_LIMIT && !taken[lid];
			if (distinct)
				taken[lid] = true;
		}
	free(taken);
	return distinct;
}

/* Release 1.0.0 left stray bytes after the name. */
static void clean_nodes(struct lr_topology *topology)
{
	for (uint32_t n = 0; n < topology->node_count; n++) {
		struct lr_node saved = topology->nodes[n];

		lr_clean_text(topology->nodes[n].name, sizeof(saved.name), saved.name,
			      sizeof(saved.name));
		topology->nodes[n].no_multicast = false;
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
	if (!reader->damaged)
		clean_nodes(&saved);
	reader->damaged =
		reader->damaged || !is_sound(&saved) ||
		lr_builder_finish(lr_builder_from(&saved), &request->topology, error) ||
		/* No engine is asked about anything but one subnet with switches. */
		!request->topology->switch_count || lr_count_subnets(request->topology) != 1 ||
		!has_distinct_lids(request->topology) || lr_job_init(&replay->job, request, error);
	if (!reader->damaged && header->has_tables)
		get_installed(reader, header, &replay->job);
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
			       "is no engine input saved by opensm-lite on this kind of machine");
	return get_request(&reader, &header, replay, error);
}

void lr_replay_clear(struct lr_replay *replay)
{
	lr_job_clear(&replay->job);
	lr_topology_unref(replay->request.topology);
	lr_pool_clear(&replay->pool);
}
