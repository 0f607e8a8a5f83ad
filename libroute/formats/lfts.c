/* Decides which port each LID of a table dump belongs to. */
#include "libroute/formats/lfts.h"

#include "libroute/formats/lft_dump.h"
#include "libroute/formats/mft_dump.h"
#include "libroute/formats/vl_dumps.h"
#include "libroute/topology/sets.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LMC = 7 };

struct matcher {
	const struct lr_lft_dump *dump;
	const struct lr_topology *topology;
	struct lr_end *ends; /* a copy, with the LIDs that they have in the dump */
	uint32_t *owner;     /* [LR_LID_LIMIT] */
};

/* Fails if the range is misaligned or partly someone else's. */
static bool claim(struct matcher *matcher, uint32_t end, uint32_t lid, uint8_t lmc)
{
	uint32_t count = 1U << lmc;

	if (!lid || lid % count || lid + count > LR_LID_LIMIT)
		return false;
	for (uint32_t i = lid; i < lid + count; i++)
		if (matcher->owner[i] != LR_NONE && matcher->owner[i] != end)
			return false;
	for (uint32_t i = lid; i < lid + count; i++)
		matcher->owner[i] = end;
	matcher->ends[end].lid = lid;
	matcher->ends[end].lmc = lmc;
	return true;
}

static bool delivers(const struct matcher *matcher, uint32_t end, uint32_t lid)
{
	const struct lr_end *to = &matcher->ends[end];

	return to->sw != LR_NONE && lr_dumped_entry(matcher->dump, to->sw, lid) == to->switch_port;
}

static void claim_named_lids(struct matcher *matcher)
{
	for (uint32_t lid = 1; lid < LR_LID_LIMIT; lid++)
		if (matcher->dump->guid_of_lid[lid])
			matcher->owner[lid] =
				lr_find_end(matcher->topology, matcher->dump->guid_of_lid[lid]);
	for (uint32_t lid = 1; lid < LR_LID_LIMIT; lid++) {
		uint32_t end = matcher->owner[lid];

		if (end == LR_NONE)
			continue;
		const struct lr_end *listed = &matcher->topology->ends[end];
		uint32_t first = matcher->ends[end].lid ? matcher->ends[end].lid : lid;
		uint8_t lmc = 0;

		/* The topology may know of LIDs that the tables lack, which is a fault. */
		if (lid >> listed->lmc == (uint32_t)listed->lid >> listed->lmc)
			lmc = listed->lmc;
		while (first >> lmc != lid >> lmc)
			lmc++;
		if (lmc > MAX_LMC || !claim(matcher, end, lid >> lmc << lmc, lmc))
			claim(matcher, end, first, matcher->ends[end].lmc);
	}
}

static void claim_listed_lids(struct matcher *matcher, bool only_if_delivered)
{
	for (uint32_t end = 0; end < matcher->topology->end_count; end++) {
		const struct lr_end *listed = &matcher->topology->ends[end];

		if (!matcher->ends[end].lid &&
		    (!only_if_delivered || delivers(matcher, end, listed->lid)))
			claim(matcher, end, listed->lid, listed->lmc);
	}
}

/* Returns how many ends got a LID. */
static uint32_t claim_delivered_lids(struct matcher *matcher)
{
	uint32_t count = 0;

	for (uint32_t end = 0; end < matcher->topology->end_count; end++) {
		const struct lr_end *to = &matcher->ends[end];
		uint32_t limit = to->sw == LR_NONE ? 0 : matcher->dump->tables[to->sw].length;

		for (uint32_t lid = 1; !to->lid && lid < limit; lid++)
			count += delivers(matcher, end, lid) && claim(matcher, end, lid, 0);
	}
	return count;
}

/* Most topology formats give no LMC, but the last hop shows it. */
static void widen_ranges(struct matcher *matcher)
{
	for (uint32_t end = 0; end < matcher->topology->end_count; end++) {
		const struct lr_end *to = &matcher->ends[end];
		bool wider = to->lid && to->kind != LR_DEST_SWITCH &&
			     !matcher->dump->guid_of_lid[to->lid];

		while (wider && to->lmc < MAX_LMC) {
			for (uint32_t i = 1U << to->lmc; i < 2U << to->lmc; i++)
				wider = wider && delivers(matcher, end, to->lid + i);
			wider = wider && claim(matcher, end, to->lid, to->lmc + 1);
		}
	}
}

static struct matcher start_matching(const struct lr_lft_dump *dump)
{
	const struct lr_topology *topology = dump->topology;
	struct matcher matcher = {
		.dump = dump,
		.topology = topology,
		.ends = lr_copy(topology->ends, topology->end_count, sizeof(*topology->ends)),
		.owner = lr_none_array(LR_LID_LIMIT),
	};

	for (uint32_t end = 0; end < topology->end_count; end++)
		matcher.ends[end].lid = matcher.ends[end].lmc = 0;
	claim_named_lids(&matcher);
	return matcher;
}

static void stop_matching(struct matcher *matcher)
{
	free(matcher->ends);
	free(matcher->owner);
}

static void translate(const struct matcher *matcher, uint8_t *lft, uint32_t lid_count)
{
	const struct lr_topology *topology = matcher->topology;
	uint32_t *source = lr_none_array(lid_count);

	for (uint32_t end = 0; end < topology->end_count; end++) {
		const struct lr_end *now = &topology->ends[end], *then = &matcher->ends[end];

		for (uint32_t i = 0; now->lid && then->lid && i < 1U << now->lmc; i++)
			if (now->lid + i < lid_count)
				source[now->lid + i] = then->lid + i % (1U << then->lmc);
	}
	for (uint32_t sw = 0; sw < topology->switch_count; sw++)
		for (uint32_t lid = 0; lid < lid_count; lid++)
			lft[(size_t)sw * lid_count + lid] =
				lr_dumped_entry(matcher->dump, sw, source[lid]);
	free(source);
}

int lr_read_lfts(const char *path, const struct lr_topology *topology, uint8_t *lft,
		 uint32_t lid_count, struct lr_error *error)
{
	struct lr_lft_dump dump;

	lr_lft_dump_init(&dump, topology);

	int result = lr_lft_dump_read(&dump, path, error);

	if (!result) {
		struct matcher matcher = start_matching(&dump);

		claim_listed_lids(&matcher, true);
		claim_delivered_lids(&matcher);
		widen_ranges(&matcher);
		translate(&matcher, lft, lid_count);
		stop_matching(&matcher);
	}
	lr_lft_dump_clear(&dump);
	return result;
}

#define remark(list, ...) lr_error_set(&(list)->remarks[(list)->count++], __VA_ARGS__)

static void remark_on_listed_lids(const struct matcher *matcher, struct lr_remarks *remarks)
{
	const struct lr_topology *topology = matcher->topology;
	uint32_t moved = 0, example = 0, undelivered = 0;

	for (uint32_t end = topology->end_count; end--;) {
		uint16_t listed = topology->ends[end].lid, dumped = matcher->ends[end].lid;

		if (listed && dumped && listed != dumped) {
			moved++;
			example = end;
		}
		undelivered += dumped && !matcher->dump->guid_of_lid[dumped] &&
			       !delivers(matcher, end, dumped);
	}
	if (moved)
		remark(remarks,
		       "the topology and the dump disagree on the LIDs of %u ports, and the dump's "
		       "were used: %s has LID %u in one and %u in the other",
		       moved, lr_end_label(topology, example).text, topology->ends[example].lid,
		       matcher->ends[example].lid);
	if (undelivered > topology->end_count / 2)
		remark(remarks, "most LIDs of the topology do not fit the tables: were the two "
				"saved at different times?");
}

static void note_strangers(const struct matcher *matcher, struct lr_gaps *gaps)
{
	const struct lr_lft_dump *dump = matcher->dump;
	uint32_t count = 0, example = 0;

	if (dump->foreign_tables)
		lr_gaps_add(gaps, LR_GAP_LIDS, true,
			    "the tables of switches that the topology lacks",
			    "%u tables were passed over, such as that of 0x%016" PRIx64,
			    dump->foreign_tables, dump->foreign_guid);
	for (uint32_t lid = 1; lid < LR_LID_LIMIT; lid++)
		if (dump->guid_of_lid[lid] && matcher->owner[lid] == LR_NONE)
			example = count++ ? example : lid;
	if (count)
		lr_gaps_add(gaps, LR_GAP_LIDS, true, "the LIDs of ports that the topology lacks",
			    "the dump names %u, such as LID %u of 0x%016" PRIx64, count, example,
			    dump->guid_of_lid[example]);
}

/* Returns the end that cannot be judged, or LR_NONE. */
static uint32_t find_omitted_end(const struct matcher *matcher)
{
	uint32_t lid = matcher->dump->omitted_lid;

	if (!lid || matcher->owner[lid] != LR_NONE)
		return lid ? matcher->owner[lid] : LR_NONE;
	for (uint32_t end = 0; end < matcher->topology->end_count; end++)
		if (!matcher->ends[end].lid && !matcher->topology->ends[end].lid)
			return end;
	return LR_NONE;
}

static bool is_routed(const struct lr_lft_dump *dump, uint32_t lid)
{
	for (uint32_t sw = 0; sw < dump->topology->switch_count; sw++)
		if (lr_dumped_entry(dump, sw, lid) != LR_NO_ROUTE)
			return true;
	return false;
}

/* A port without a LID would escape the proof, so each gets one that leads nowhere. */
static int place_the_rest(struct matcher *matcher, struct lr_remarks *remarks,
			  struct lr_error *error)
{
	const struct lr_topology *topology = matcher->topology;
	uint32_t omitted = find_omitted_end(matcher), spare = 1, count = 0, example = 0;

	for (uint32_t end = 0; end < topology->end_count; end++) {
		if (matcher->ends[end].lid || end == omitted || matcher->ends[end].port == LR_NONE)
			continue;
		while (spare < LR_LID_LIMIT &&
		       (is_routed(matcher->dump, spare) || !claim(matcher, end, spare, 0)))
			spare++;
		if (spare == LR_LID_LIMIT)
			return lr_fail(error, -ERANGE, "the tables have no LID for %s",
				       lr_end_label(topology, end).text);
		example = count++ ? example : end;
	}
	if (count)
		remark(remarks, "the tables have no LID for %u ports, such as %s", count,
		       lr_end_label(topology, example).text);
	if (omitted == LR_NONE)
		return 0;
	matcher->ends[omitted].lid = matcher->ends[omitted].lmc = 0;

	char *text = lr_format("LID %u of %s", matcher->dump->omitted_lid,
			       lr_end_label(topology, omitted).text);

	lr_gaps_add(&remarks->gaps, LR_GAP_LIDS, true, text,
		    "its routes were not checked, since dump_fts and ibroute leave out a top LID "
		    "that is a multiple of 64");
	free(text);
	return 0;
}

static struct lr_routes *make_routes(const struct matcher *matcher)
{
	struct lr_topology *topology = lr_topology_copy(matcher->topology);

	memcpy(topology->ends, matcher->ends, topology->end_count * sizeof(*topology->ends));

	struct lr_routes *routes = lr_routes_new(topology, 0);

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		const struct lr_dumped_table *table = &matcher->dump->tables[sw];

		if (table->length)
			memcpy(lr_lft(routes, sw), table->entries,
			       LR_MIN(table->length, routes->lid_count));
	}
	lr_topology_unref(topology);
	return routes;
}

static int match_routes(const struct lr_lft_dump *dump, struct lr_routes **routes,
			struct lr_remarks *remarks, struct lr_error *error)
{
	struct matcher matcher = start_matching(dump);

	claim_listed_lids(&matcher, false);
	uint32_t inferred = claim_delivered_lids(&matcher);

	if (inferred)
		remark(remarks,
		       "neither file gives the LIDs of %u ports: each was taken to have those that "
		       "its switch delivers to it",
		       inferred);
	widen_ranges(&matcher);
	remark_on_listed_lids(&matcher, remarks);
	note_strangers(&matcher, &remarks->gaps);

	int result = place_the_rest(&matcher, remarks, error);

	if (!result)
		*routes = make_routes(&matcher);
	stop_matching(&matcher);
	return result;
}

/* An empty one says that there are no groups. */
static int read_mcfdbs(struct lr_lft_dump *dump, const char *tables, struct lr_error *error)
{
	char *path = lr_find_side_file(tables, LR_SIDE_MULTICAST);
	bool is_news = path && !memchr(dump->mfts->present, true, dump->topology->switch_count);
	int result = is_news ? lr_lft_dump_add_file(dump, path, error) : 0;

	dump->mfts->omits_empty |= is_news;
	free(path);
	return result;
}

int lr_read_routes(const char *path, const struct lr_topology *topology, struct lr_routes **routes,
		   struct lr_multicast **multicast, struct lr_remarks *remarks,
		   struct lr_error *error)
{
	struct lr_routes *found = NULL;
	struct lr_lft_dump dump;
	struct lr_mft_dump mfts;

	remarks->count = remarks->gaps.count = 0;
	lr_lft_dump_init(&dump, topology);
	lr_mft_dump_init(&mfts, topology);
	dump.mfts = multicast ? &mfts : NULL;

	int result = lr_lft_dump_read(&dump, path, error);

	if (!result && multicast)
		result = read_mcfdbs(&dump, path, error);
	if (!result)
		result = match_routes(&dump, &found, remarks, error);
	if (!result)
		result = lr_read_vl_dumps(path, found, remarks, error);
	if (!result && multicast)
		*multicast = lr_mft_dump_finish(&mfts, found->topology, &remarks->gaps);
	if (result)
		lr_routes_unref(found);
	else
		*routes = found;
	lr_mft_dump_clear(&mfts);
	lr_lft_dump_clear(&dump);
	return result;
}
