#include "libroute/topology/lids.h"

#include "libroute/topology/sets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Why a port may have a LID, the strongest reason first. */
enum claim {
	HELD_IN_SERVICE,
	LEASED_IN_SERVICE,
	HELD_AND_LEASED,
	HELD_WHILE_ACTIVE,
	HELD,
	LEASED,
	NO_CLAIM,
};

struct range {
	uint32_t lid;
	uint32_t size;
};

struct assignment {
	struct lr_topology *topology;
	const struct lr_lid_request *request;
	uint32_t limit;
	uint32_t smallest_switch; /* whose LFT sets the limit, or LR_NONE */
	uint32_t *lease_of_end;
	struct range *away; /* LIDs of ports that are away, in the order of giving them up */
	uint32_t away_count, given_up;
	uint32_t search_from[2]; /* for a single LID, and for a range */
	bool taken[LR_LID_LIMIT];
	bool routed_away[LR_LID_LIMIT];
	uint32_t spared[LR_LID_LIMIT]; /* by how many of `away` */
};

static uint8_t lmc_of(const struct assignment *job, const struct lr_end *end)
{
	return end->kind == LR_DEST_HOST ? job->request->lmc : 0;
}

static bool is_free(const struct assignment *job, uint32_t lid, uint32_t size)
{
	return lid && lid % size == 0 && lid + size <= job->limit &&
	       !memchr(&job->taken[lid], true, size);
}

static void give(struct assignment *job, struct lr_end *end, uint32_t lid)
{
	end->lid = lid;
	memset(&job->taken[lid], true, 1U << end->lmc);
}

static void find_limit(struct assignment *job)
{
	job->limit = LR_LID_LIMIT;
	job->smallest_switch = LR_NONE;
	for (uint32_t sw = 0; sw < job->topology->switch_count; sw++) {
		uint32_t capacity = job->topology->nodes[sw].lft_capacity;

		if (capacity && capacity < job->limit) {
			job->limit = capacity;
			job->smallest_switch = sw;
		}
	}
}

static void spare(struct assignment *job, uint32_t lid, uint8_t lmc, bool in_service)
{
	struct range range = { lid, 1U << lmc };

	if (!lid || lid + range.size > job->limit)
		return;
	job->away[job->away_count++] = range;
	for (uint32_t i = lid; i < lid + range.size; i++) {
		job->spared[i]++;
		job->routed_away[i] |= in_service;
	}
}

static void read_leases(struct assignment *job)
{
	const struct lr_topology *topology = job->topology;

	for (uint32_t i = 0, e = LR_NONE; i < job->request->lease_count; i++) {
		const struct lr_lease *lease = &job->request->leases[i];

		e = lr_find_end_near(topology, lease->guid, e + 1);
		if (e != LR_NONE)
			job->lease_of_end[e] = i;
		if (e == LR_NONE || topology->ends[e].kind == LR_DEST_ABSENT)
			spare(job, lease->lid, lease->lmc & 7, lease->in_service);
	}
	for (uint32_t e = 0; e < topology->end_count; e++) {
		const struct lr_end *end = &topology->ends[e];
		uint32_t lease = job->lease_of_end[e];

		if (end->kind == LR_DEST_ABSENT &&
		    (lease == LR_NONE || job->request->leases[lease].lid != end->lid))
			spare(job, end->lid, end->lmc, false);
	}
}

static enum claim claim_to_held(const struct assignment *job, const struct lr_end *end,
				const struct lr_lease *lease)
{
	uint32_t size = 1U << end->lmc;

	if (!is_free(job, end->lid, size))
		return NO_CLAIM;
	if (lease && lease->lid == end->lid)
		return lease->in_service ? HELD_IN_SERVICE : HELD_AND_LEASED;
	if (job->topology->ports[end->port].state == LR_STATE_ACTIVE)
		return HELD_WHILE_ACTIVE;
	/* Moving a port that is not up yet disturbs nobody. */
	return memchr(&job->routed_away[end->lid], true, size) ? NO_CLAIM : HELD;
}

/* Among equal claims, single LIDs go first: one range could displace several of them. */
static struct lr_keyed make_claim(enum claim claim, const struct lr_end *end, uint16_t lid,
				  uint32_t e)
{
	return (struct lr_keyed){ (uint64_t)claim << 24 | end->lmc << 16 | lid, e };
}

static void settle_claims(struct assignment *job)
{
	struct lr_topology *topology = job->topology;
	struct lr_keyed *claims = lr_alloc(2 * (size_t)topology->end_count, sizeof(*claims));
	uint32_t count = 0;

	for (uint32_t i = 0; i < topology->end_count; i++) {
		uint32_t e = topology->ends_by_guid[i];
		struct lr_end *end = &topology->ends[e];
		uint32_t leased = job->lease_of_end[e];
		const struct lr_lease *lease =
			leased == LR_NONE ? NULL : &job->request->leases[leased];

		if (end->kind == LR_DEST_ABSENT)
			continue;

		enum claim held = claim_to_held(job, end, lease);

		if (held != NO_CLAIM)
			claims[count++] = make_claim(held, end, end->lid, e);
		if (lease && (held == NO_CLAIM || lease->lid != end->lid))
			claims[count++] = make_claim(
				held == NO_CLAIM && lease->in_service ? LEASED_IN_SERVICE : LEASED,
				end, lease->lid, e);
		end->lid = 0;
	}
	lr_sort_keyed(claims, count);
	for (uint32_t i = 0; i < count; i++) {
		struct lr_end *end = &topology->ends[claims[i].index];
		uint16_t lid = (uint16_t)claims[i].key;

		if (!end->lid && is_free(job, lid, 1U << end->lmc))
			give(job, end, lid);
	}
	free(claims);
}

static bool is_unwanted(const struct assignment *job, uint32_t lid, uint32_t size)
{
	if (!is_free(job, lid, size))
		return false;
	for (uint32_t i = lid; i < lid + size; i++)
		if (job->spared[i])
			return false;
	return true;
}

/* The lowest free range, so that single LIDs fill the gaps that alignment leaves; or 0. */
static uint32_t find_fresh(struct assignment *job, uint32_t size)
{
	uint32_t *lid = &job->search_from[size > 1];

	for (; *lid < job->limit; *lid += size)
		if (is_unwanted(job, *lid, size))
			return *lid;
	while (job->given_up < job->away_count) {
		struct range range = job->away[job->given_up++];
		uint32_t bound = range.lid + range.size;

		for (uint32_t i = range.lid; i < bound; i++)
			job->spared[i]--;
		for (uint32_t kind = 0; kind < 2; kind++)
			job->search_from[kind] =
				LR_MIN(job->search_from[kind],
				       range.lid >> job->request->lmc << job->request->lmc);
		for (uint32_t i = range.lid / size * size; i < bound; i += size)
			if (is_unwanted(job, i, size))
				return i;
	}
	return 0;
}

static bool give_fresh(struct assignment *job, uint32_t first, uint32_t bound)
{
	for (uint32_t e = first; e < bound; e++) {
		struct lr_end *end = &job->topology->ends[e];

		if (end->lid || end->kind == LR_DEST_ABSENT)
			continue;

		uint32_t lid = find_fresh(job, 1U << end->lmc);

		if (!lid)
			return false;
		give(job, end, lid);
	}
	return true;
}

/* Leaves first; those within two hops of each other, which in a tree is a pod, side by side. */
static struct lr_keyed *order_switches(const struct lr_topology *topology)
{
	const uint32_t *first = topology->first_link;
	struct lr_keyed *order = lr_alloc(topology->switch_count, sizeof(*order));
	uint32_t *pod = lr_none_array(topology->switch_count);
	bool *leaf = lr_alloc(topology->switch_count, sizeof(*leaf));

	for (uint32_t e = 0; e < topology->first_end[topology->switch_count]; e++)
		leaf[topology->ends[e].sw] |= topology->ends[e].kind == LR_DEST_HOST;
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		if (!leaf[sw] || pod[sw] != LR_NONE)
			continue;
		pod[sw] = sw;
		for (uint32_t l = first[sw]; l < first[sw + 1]; l++) {
			uint32_t via = topology->link_peer[l];

			pod[via] = LR_MIN(pod[via], sw);
			for (uint32_t m = first[via]; m < first[via + 1]; m++)
				pod[topology->link_peer[m]] =
					LR_MIN(pod[topology->link_peer[m]], sw);
		}
	}
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		order[sw] = (struct lr_keyed){ (uint64_t)!leaf[sw] << 32 | pod[sw], sw };
	lr_sort_keyed(order, topology->switch_count);
	free(leaf);
	free(pod);
	return order;
}

static bool give_all_fresh(struct assignment *job)
{
	const struct lr_topology *topology = job->topology;
	const uint32_t *first = topology->first_end;
	struct lr_keyed *order = order_switches(topology);
	bool fits = true;

	for (uint32_t i = 0; i < topology->switch_count && fits; i++)
		fits = give_fresh(job, first[order[i].index], first[order[i].index + 1]);
	free(order);
	return fits && give_fresh(job, first[topology->switch_count], topology->end_count);
}

static int explain_shortage(const struct assignment *job, struct lr_error *error)
{
	const struct lr_topology *topology = job->topology;
	uint32_t needed = 0;

	for (uint32_t e = 0; e < topology->end_count; e++)
		if (topology->ends[e].kind != LR_DEST_ABSENT)
			needed += 1U << topology->ends[e].lmc;

	const char *remedy = !job->request->lmc	    ? "split the subnet"
			     : needed >= job->limit ? "lower lmc"
						    : "lower lmc, or pack the LIDs with -r";

	if (job->smallest_switch == LR_NONE)
		return lr_fail(error, -ENOSPC,
			       "the fabric needs %u LIDs with lmc %u and a subnet has %u: %s",
			       needed, job->request->lmc, job->limit - 1, remedy);
	return lr_fail(error, -ENOSPC,
		       "the fabric needs %u LIDs with lmc %u and the table of switch %s holds %u: "
		       "replace that switch or %s",
		       needed, job->request->lmc,
		       lr_node_label(topology, job->smallest_switch).text, job->limit - 1, remedy);
}

int lr_assign_lids(struct lr_topology *topology, const struct lr_lid_request *request,
		   struct lr_error *error)
{
	if (request->lmc > 7)
		return lr_fail(error, -EINVAL, "lmc is %u: choose 0 to 7", request->lmc);

	struct assignment *job = lr_alloc(1, sizeof(*job));

	job->topology = topology;
	job->request = request;
	job->lease_of_end = lr_none_array(topology->end_count);
	job->away =
		lr_alloc((size_t)request->lease_count + topology->end_count, sizeof(*job->away));
	find_limit(job);
	for (uint32_t e = 0; e < topology->end_count; e++) {
		struct lr_end *end = &topology->ends[e];

		end->lmc = end->kind == LR_DEST_ABSENT ? end->lmc & 7 : lmc_of(job, end);
		if (request->reassign)
			end->lid = 0;
	}
	if (!request->reassign) {
		read_leases(job);
		settle_claims(job);
	}

	int status = give_all_fresh(job) ? 0 : explain_shortage(job, error);

	for (uint32_t e = 0; e < topology->end_count; e++) {
		struct lr_end *end = &topology->ends[e];

		if (end->kind != LR_DEST_ABSENT)
			continue;
		if (is_free(job, end->lid, 1U << end->lmc))
			give(job, end, end->lid);
		else
			end->lid = 0;
	}
	free(job->away);
	free(job->lease_of_end);
	free(job);
	return status;
}
