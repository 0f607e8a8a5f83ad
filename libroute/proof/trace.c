#include "libroute/proof/trace.h"

#include "libroute/base/parallel.h"
#include "libroute/tables/lid_tree.h"
#include "libroute/topology/sets.h"

#include <stdlib.h>
#include <string.h>

enum { ENDS_PER_TASK = 128 };

/* Ends whose packets all fare alike. */
struct source {
	uint32_t end; /* the first of them */
	uint32_t sw;
	uint32_t count;
	uint8_t port;
	bool host;
};

/* What is known of packets with one LID and SL that leave a switch. */
struct memo {
	const struct tracer *tracer;
	uint8_t sl;
	struct lr_lid_tree tree;
	uint16_t *recorded_vls; /* [switch]: the turns that follow are in a graph already */
};

/* Where a switch sends one LID. */
struct hop {
	uint32_t next; /* a switch, or LR_NONE */
	uint32_t port;
	uint8_t number;
};

struct shared {
	struct lr_trace *trace;
	struct source *sources; /* hosts first */
	uint32_t source_count;
	uint32_t *source_of;	  /* [end] */
	struct lr_keyed *targets; /* ends by LID, so that each block is copied once */
	uint32_t target_count;
	struct tracer *tracers;
};

/* One worker, at one LID. */
struct tracer {
	const struct lr_routes *routes;
	const struct lr_end *target;
	uint32_t block;
	uint8_t (*entries)[LR_LFT_BLOCK]; /* [switch]: that block of its table */
	struct hop *hops;		  /* [switch] */
	struct memo memos[LR_SL_COUNT];
	uint32_t sls_begun;	/* those whose memos belong to this LID */
	bool *lost;		/* [source], for any LID of the target */
	uint64_t lost_pairs[2]; /* [between hosts] */
};

static bool map_alike(const struct lr_routes *routes, const struct source *source,
		      const struct lr_end *end)
{
	uint32_t first = routes->topology->nodes[end->sw].first_port;

	return !routes->vl_map || routes->vl_map->port_class[first + source->port] ==
					  routes->vl_map->port_class[first + end->switch_port];
}

static void add_sources(struct shared *shared, bool hosts)
{
	const struct lr_trace *trace = shared->trace;
	const struct lr_topology *topology = trace->routes->topology;
	struct source *open = NULL;

	for (uint32_t e = 0; e < topology->first_end[topology->switch_count]; e++) {
		const struct lr_end *end = &topology->ends[e];

		if (!end->lid || end->kind == LR_DEST_ABSENT ||
		    (end->kind == LR_DEST_HOST) != hosts)
			continue;
		/* SL-to-VL tables, and paths back, can tell the ports of a switch apart. */
		if (!open || open->sw != end->sw || !map_alike(trace->routes, open, end) ||
		    trace->reply_sls || e == trace->manager || open->end == trace->manager) {
			open = &shared->sources[shared->source_count++];
			*open = (struct source){ e, end->sw, 0, end->switch_port, hosts };
		}
		open->count++;
		shared->source_of[e] = open - shared->sources;
	}
}

/* A column of the tables has a cache line for each switch; a copy of one block of them is dense. */
static void copy_block(struct tracer *tracer, uint32_t block)
{
	const struct lr_routes *routes = tracer->routes;

	tracer->block = block;
	for (uint32_t sw = 0; sw < routes->topology->switch_count; sw++) {
		if (block < routes->lid_count / LR_LFT_BLOCK)
			memcpy(tracer->entries[sw], lr_lft(routes, sw) + block * LR_LFT_BLOCK,
			       LR_LFT_BLOCK);
		else
			memset(tracer->entries[sw], LR_NO_ROUTE, LR_LFT_BLOCK);
	}
}

static void begin_lid(struct tracer *tracer, uint32_t lid)
{
	const struct lr_topology *topology = tracer->routes->topology;

	if (tracer->block != lid / LR_LFT_BLOCK)
		copy_block(tracer, lid / LR_LFT_BLOCK);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		uint8_t number = tracer->entries[sw][lid % LR_LFT_BLOCK];

		tracer->hops[sw] = (struct hop){
			.next = lr_next_switch(topology, sw, number),
			.port = topology->nodes[sw].first_port + number,
			.number = number,
		};
	}
	tracer->sls_begun = 0;
}

static struct memo *memo_of(struct tracer *tracer, uint8_t sl)
{
	uint32_t count = tracer->routes->topology->switch_count;
	struct memo *memo = &tracer->memos[sl];

	if (tracer->sls_begun >> sl & 1)
		return memo;
	if (!memo->tracer)
		*memo = (struct memo){ .sl = sl,
				       .tree = lr_lid_tree_new(count),
				       .recorded_vls = lr_alloc(count, sizeof(uint16_t)) };
	memo->tracer = tracer;
	lr_lid_tree_begin(&memo->tree);
	memset(memo->recorded_vls, 0, count * sizeof(*memo->recorded_vls));
	tracer->sls_begun |= 1U << sl;
	return memo;
}

/* Port 0 has no VLs to choose from, and a port that does not exist drops the packet anyway. */
static uint8_t leaving_vl(const struct tracer *tracer, uint32_t sw, uint8_t in, uint8_t sl)
{
	uint8_t out = tracer->hops[sw].number;

	if (!tracer->routes->vl_map)
		return sl;
	if (!out || out > tracer->routes->topology->nodes[sw].port_count)
		return 0;
	return lr_hop_vl(tracer->routes->vl_map, sw, in, out, sl);
}

/* The VL on which the packet leaves the switch after this one. */
static uint8_t onward_vl(const struct tracer *tracer, const struct hop *hop, uint8_t sl)
{
	const struct lr_port *ports = tracer->routes->topology->ports;

	if (!tracer->routes->vl_map)
		return sl;
	return leaving_vl(tracer, hop->next, ports[ports[hop->port].peer].number, sl);
}

static inline uint32_t take_hop(const void *context, uint32_t sw)
{
	const struct memo *memo = context;
	const struct hop *hop = &memo->tracer->hops[sw];
	const struct lr_end *target = memo->tracer->target;

	if (hop->next != LR_NONE && onward_vl(memo->tracer, hop, memo->sl) != LR_VL_DROP)
		return hop->next;
	return sw == target->sw && hop->number == target->switch_port ? LR_TREE_ARRIVES
								      : LR_TREE_LOST;
}

static void record_turns(const struct tracer *tracer, uint16_t *recorded_vls, uint32_t sw,
			 uint8_t vl, uint8_t sl, struct lr_cdg *cdg)
{
	while (!(recorded_vls[sw] >> vl & 1)) {
		const struct hop *hop = &tracer->hops[sw];

		recorded_vls[sw] |= 1U << vl;
		if (hop->next == LR_NONE || tracer->hops[hop->next].next == LR_NONE)
			return;

		uint8_t onward = onward_vl(tracer, hop, sl);

		if (onward == LR_VL_DROP)
			return;
		lr_cdg_add(cdg, (struct lr_channel){ hop->port, vl },
			   tracer->hops[hop->next].number, onward);
		sw = hop->next;
		vl = onward;
	}
}

/* A packet that is dropped holds buffers on its way there, so its turns count too. */
static uint32_t send_packet(struct tracer *tracer, const struct source *source, uint8_t sl,
			    struct lr_cdg *cdg)
{
	uint8_t vl = leaving_vl(tracer, source->sw, source->port, sl);

	if (vl == LR_VL_DROP)
		return LR_TREE_LOST;

	struct memo *memo = memo_of(tracer, sl);
	uint32_t depth = lr_lid_tree_reach(&memo->tree, source->sw, take_hop, memo);

	if (depth != LR_TREE_LOOPS)
		record_turns(tracer, memo->recorded_vls, source->sw, vl, sl, cdg);
	return depth;
}

static uint32_t pair_count(const struct shared *shared, uint32_t source, uint32_t to)
{
	return shared->sources[source].count - (shared->source_of[to] == source);
}

/* A member of the source other than the destination itself. */
static uint32_t example_sender(const struct shared *shared, uint32_t source, uint32_t to)
{
	uint32_t end = shared->sources[source].end;

	while (end == to || shared->source_of[end] != source)
		end++;
	return end;
}

static void trace_source(const struct shared *shared, struct tracer *tracer, uint32_t s,
			 uint32_t to, uint16_t lid)
{
	struct lr_trace *trace = shared->trace;
	const struct source *source = &shared->sources[s];
	bool absent = tracer->target->kind == LR_DEST_ABSENT;
	bool hosts = source->host && (absent || tracer->target->kind == LR_DEST_HOST);
	uint32_t sls = trace->fixed_sls;

	if (trace->path_sls)
		sls |= 1U << lr_path_sl(trace->routes, source->end, to);
	if (trace->reply_sls)
		sls |= 1U << lr_path_sl(trace->routes, to, source->end);
	for (; sls; sls &= sls - 1) {
		uint8_t sl = __builtin_ctz(sls);
		uint32_t depth =
			send_packet(tracer, source, sl, hosts ? trace->host_cdg : trace->other_cdg);

		if (depth < LR_TREE_LOST || (absent && depth == LR_TREE_LOST))
			continue;

		bool managing = !absent && (source->end == trace->manager || to == trace->manager);
		struct lr_loss *loss =
			&trace->losses[to].first[depth == LR_TREE_LOOPS][hosts || managing];

		if (!loss->lid)
			*loss = (struct lr_loss){ example_sender(shared, s, to), to, lid, sl };
		if (!absent && !tracer->lost[s])
			tracer->lost_pairs[hosts] += pair_count(shared, s, to);
		tracer->lost[s] = true;
	}
}

/* Hosts go first, so that a turn which both kinds of source make is counted as theirs. */
static void trace_end(const struct shared *shared, struct tracer *tracer, uint32_t to)
{
	const struct lr_end *end = &tracer->routes->topology->ends[to];

	tracer->target = end;
	memset(tracer->lost, 0, shared->source_count * sizeof(*tracer->lost));
	for (uint32_t lid = end->lid; lid < end->lid + (1U << end->lmc); lid++) {
		begin_lid(tracer, lid);
		for (uint32_t s = 0; s < shared->source_count; s++)
			if (pair_count(shared, s, to))
				trace_source(shared, tracer, s, to, lid);
	}
}

static void trace_ends(void *context, uint32_t task, uint32_t worker)
{
	const struct shared *shared = context;
	uint32_t beyond = LR_MIN((task + 1) * ENDS_PER_TASK, shared->target_count);
	struct tracer tracer = shared->tracers[worker]; /* off the cache lines of the others */

	for (uint32_t i = task * ENDS_PER_TASK; i < beyond; i++)
		trace_end(shared, &tracer, shared->targets[i].index);
	shared->tracers[worker] = tracer;
}

static void run_tracers(struct shared *shared)
{
	struct lr_trace *trace = shared->trace;
	const struct lr_topology *topology = trace->routes->topology;
	uint32_t switches = topology->switch_count;

	for (uint32_t w = 0; w < trace->workers; w++)
		shared->tracers[w] = (struct tracer){
			.routes = trace->routes,
			.block = LR_NONE,
			.entries = lr_alloc(switches, LR_LFT_BLOCK),
			.hops = lr_alloc(switches, sizeof(struct hop)),
			.lost = lr_alloc(shared->source_count, sizeof(bool)),
		};
	lr_parallel_for(trace->workers, (shared->target_count + ENDS_PER_TASK - 1) / ENDS_PER_TASK,
			trace_ends, shared);
	for (uint32_t w = 0; w < trace->workers; w++) {
		struct tracer *tracer = &shared->tracers[w];

		trace->lost_host_pairs += tracer->lost_pairs[true];
		trace->lost_other_pairs += tracer->lost_pairs[false];
		free(tracer->entries);
		free(tracer->hops);
		for (struct memo *memo = tracer->memos; memo < tracer->memos + LR_SL_COUNT;
		     memo++) {
			lr_lid_tree_clear(&memo->tree);
			free(memo->recorded_vls);
		}
		free(tracer->lost);
	}
}

void lr_trace_run(struct lr_trace *trace)
{
	const struct lr_topology *topology = trace->routes->topology;
	struct shared shared = {
		.trace = trace,
		.sources = lr_alloc(topology->end_count, sizeof(*shared.sources)),
		.source_of = lr_none_array(topology->end_count),
		.targets = lr_alloc(topology->end_count, sizeof(*shared.targets)),
		.tracers = lr_alloc(trace->workers, sizeof(*shared.tracers)),
	};
	uint16_t sls = trace->fixed_sls | (trace->path_sls ? lr_routes_sls(trace->routes) : 1);

	trace->host_cdg = lr_cdg_new(topology, LR_CABLES_ALL, trace->routes->vl_map, sls);
	trace->other_cdg = lr_cdg_new(topology, LR_CABLES_ALL, trace->routes->vl_map, sls);
	trace->losses = lr_alloc(topology->end_count, sizeof(*trace->losses));
	add_sources(&shared, true);
	add_sources(&shared, false);
	for (uint32_t e = 0; e < topology->first_end[topology->switch_count]; e++)
		if (topology->ends[e].lid)
			shared.targets[shared.target_count++] =
				(struct lr_keyed){ topology->ends[e].lid, e };
	lr_sort_keyed(shared.targets, shared.target_count);
	run_tracers(&shared);
	free(shared.targets);
	free(shared.sources);
	free(shared.source_of);
	free(shared.tracers);
}

void lr_trace_clear(struct lr_trace *trace)
{
	lr_cdg_free(trace->host_cdg);
	lr_cdg_free(trace->other_cdg);
	free(trace->losses);
}
