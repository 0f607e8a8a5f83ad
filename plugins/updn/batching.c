#include "batching.h"

struct copy {
	uint32_t dest;
	uint16_t lid, from_lid;
};

struct job {
	uint32_t dest, lid;
};

/* The trees of one switch: its own, then those of its hosts, then the spare ones. */
struct switch_jobs {
	struct job *at;
	uint32_t count;
};

enum job_kind { JOB_SWITCH, JOB_HOST, JOB_SPARE };

static void add_base_lids(struct switch_jobs *jobs, const struct lr_input *input, uint32_t sw,
			  uint8_t kind)
{
	for (uint32_t dest = input->first_dest[sw]; dest < input->first_dest[sw + 1]; dest++)
		if (input->dest_kind[dest] == kind && input->dest_lid[dest])
			jobs->at[jobs->count++] = (struct job){ dest, input->dest_lid[dest] };
}

static void add_copy(struct batching *batching, uint32_t dest, uint32_t lid, uint32_t from_lid)
{
	batching->copies[batching->copy_count++] = (struct copy){ dest, lid, from_lid };
}

/*
 * LID k of a host borrows the tree of the k-th next host on its switch. So a port's LIDs take
 * different paths, and each offset is as balanced as the base LIDs, at no cost.
 */
static void plan_switch(struct batching *batching, struct switch_jobs *jobs, uint32_t sw)
{
	const struct lr_input *input = batching->fabric->input;
	uint32_t own = input->first_dest[sw], hosts;
	const struct job *trees = jobs->at + 1;

	jobs->at[jobs->count++] = (struct job){ own, input->dest_lid[own] };
	add_base_lids(jobs, input, sw, LR_DEST_HOST);
	add_base_lids(jobs, input, sw, LR_DEST_ABSENT);
	hosts = jobs->count - 1;
	for (uint32_t host = 0; host < hosts; host++) {
		uint32_t dest = trees[host].dest;

		for (uint32_t offset = 1; offset < 1u << input->dest_lmc[dest]; offset++) {
			uint32_t lid = trees[host].lid + offset;

			if (offset < hosts)
				add_copy(batching, dest, lid, trees[(host + offset) % hosts].lid);
			else if (offset + 1 < jobs->count)
				add_copy(batching, dest, lid, trees[offset].lid);
			else
				jobs->at[jobs->count++] = (struct job){ dest, lid };
		}
	}
	for (uint32_t dest = own; dest < input->first_dest[sw + 1]; dest++) {
		if (input->dest_kind[dest] > LR_DEST_AGGREGATION || !input->dest_lid[dest])
			continue;
		for (uint32_t offset = dest == own; offset < 1u << input->dest_lmc[dest]; offset++)
			add_copy(batching, dest, input->dest_lid[dest] + offset, jobs->at->lid);
	}
}

static struct switch_jobs jobs_of_kind(struct switch_jobs all, uint32_t hosts, enum job_kind kind)
{
	if (kind == JOB_SWITCH)
		return (struct switch_jobs){ all.at, 1 };
	if (kind == JOB_HOST)
		return (struct switch_jobs){ all.at + 1, hosts };
	return (struct switch_jobs){ all.at + 1 + hosts, all.count - 1 - hosts };
}

/* Each slot works through one switch after another, which keeps the table rows in the cache. */
static struct batches make_batches(const struct fabric *fabric, const struct switch_jobs *jobs,
				   const uint32_t *sequence, enum job_kind kind)
{
	struct switch_jobs slots[SLOTS] = { 0 };
	struct batches batches = { 0 };
	uint32_t switch_count = fabric->input->switch_count, next = 0, total = 0, most = 0;

	for (uint32_t sw = 0; sw < switch_count; sw++) {
		total += jobs[sw].count;
		most = jobs[sw].count > most ? jobs[sw].count : most;
	}
	batches.at = fabric_array(fabric, total / SLOTS + most + 1, sizeof(*batches.at));
	for (struct batch *batch = batches.at;; batch++, batches.count++) {
		FOR_SLOTS(slot)
		{
			for (; !slots[slot].count && next < switch_count; next++)
				slots[slot] = jobs_of_kind(jobs[sequence[next]],
							   fabric->hosts[sequence[next]], kind);
			if (!slots[slot].count)
				continue;
			batch->dest[batch->count] = slots[slot].at->dest;
			batch->lid[batch->count++] = slots[slot].at->lid;
			slots[slot].at++;
			slots[slot].count--;
		}
		if (!batch->count)
			return batches;
	}
}

/*
 * The switches with hosts, and then the rest. Those with neighbouring LIDs tend to share a pod,
 * and slots cannot see each other's load, so each slot gets its own stretch of the LID space.
 */
static uint32_t *sequence_switches(const struct fabric *fabric)
{
	const struct lr_input *input = fabric->input;
	uint32_t *sequence = fabric_array(fabric, input->switch_count, sizeof(*sequence));
	uint32_t *edge_at_lid = fabric_array(fabric, input->lid_count, sizeof(*edge_at_lid));
	uint32_t *by_lid = fabric_array(fabric, fabric->edge_count, sizeof(*by_lid));
	uint32_t stretch = (fabric->edge_count + SLOTS - 1) / SLOTS, found = 0, count = 0;

	for (uint32_t edge = 0; edge < fabric->edge_count; edge++) {
		uint32_t dest = input->first_dest[fabric->edges[edge]];

		while (input->dest_kind[dest] != LR_DEST_HOST || !input->dest_lid[dest])
			dest++;
		edge_at_lid[input->dest_lid[dest]] = fabric->edges[edge] + 1;
	}
	for (uint32_t lid = 0; lid < input->lid_count; lid++)
		if (edge_at_lid[lid])
			by_lid[found++] = edge_at_lid[lid] - 1;
	for (uint32_t step = 0; step < stretch; step++)
		for (uint32_t edge = step; edge < found; edge += stretch)
			sequence[count++] = by_lid[edge];
	for (uint32_t sw = 0; sw < input->switch_count; sw++)
		if (!fabric->hosts[sw])
			sequence[count++] = sw;
	return sequence;
}

void batching_init(struct batching *batching, const struct fabric *fabric)
{
	const struct lr_input *input = fabric->input;
	struct switch_jobs *jobs = fabric_array(fabric, input->switch_count, sizeof(*jobs));
	struct job *room =
		fabric_array(fabric, input->lid_count + input->switch_count, sizeof(*room));
	const uint32_t *sequence = sequence_switches(fabric);

	*batching = (struct batching){ .fabric = fabric };
	batching->copies = fabric_array(fabric, input->lid_count, sizeof(*batching->copies));
	for (uint32_t sw = 0; sw < input->switch_count; sw++) {
		jobs[sw].at = room;
		plan_switch(batching, &jobs[sw], sw);
		room += jobs[sw].count;
	}
	batching->switches = make_batches(fabric, jobs, sequence, JOB_SWITCH);
	batching->hosts = make_batches(fabric, jobs, sequence, JOB_HOST);
	batching->spares = make_batches(fabric, jobs, sequence, JOB_SPARE);
}

void batching_copy(const struct batching *batching, uint8_t *lft)
{
	const struct lr_input *input = batching->fabric->input;
	const struct copy *end = batching->copies + batching->copy_count;

	for (uint32_t sw = 0; sw < input->switch_count; sw++) {
		uint8_t *row = lft + (size_t)sw * input->lid_count;

		for (const struct copy *copy = batching->copies; copy < end; copy++)
			row[copy->lid] = row[copy->from_lid];
	}
	for (const struct copy *copy = batching->copies; copy < end; copy++)
		lft[(size_t)input->dest_switch[copy->dest] * input->lid_count + copy->lid] =
			input->dest_port[copy->dest];
}
