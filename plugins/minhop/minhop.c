/*
 * minhop: shortest paths, spread over the links. The example for authors of engines:
 *
 *	cc -shared -fPIC $(pkg-config --cflags libroute) -o mine.so minhop.c
 *	ibsmctl route fabric.topo -R ./mine.so --score
 *
 * It takes no care to avoid credit loops. On most fabrics that are no trees it makes one, and the
 * verifier then refuses its tables.
 */
#include <libroute/engine.h>

/* An engine keeps no globals: it may be routing two fabrics at once. */
struct minhop {
	const struct lr_input *input;
	uint8_t *lft;
	uint16_t *hops;	  /* [from * switch_count + to] */
	uint32_t *queues; /* [worker * switch_count ...] */
	uint32_t *load;	  /* [link]: the host LIDs routed over it */
};

/* Breadth-first search from one switch. Tasks run in parallel, so each worker has its own queue. */
static void count_hops(void *context, uint32_t from, uint32_t worker)
{
	const struct minhop *state = context;
	const struct lr_input *input = state->input;
	uint16_t *hops = state->hops + (size_t)from * input->switch_count;
	uint32_t *queue = state->queues + (size_t)worker * input->switch_count;

	queue[0] = from;
	for (uint32_t head = 0, tail = 1; head < tail; head++) {
		uint32_t sw = queue[head];

		for (uint32_t l = input->first_link[sw]; l < input->first_link[sw + 1]; l++) {
			uint32_t peer = input->link_peer[l];

			/* Scratch memory starts zeroed, so 0 means "not reached yet". */
			if (peer != from && !hops[peer]) {
				hops[peer] = hops[sw] + 1;
				queue[tail++] = peer;
			}
		}
	}
}

/* The least loaded link that leads one hop closer. The fabric is connected, so there is one. */
static uint32_t pick_link(const struct minhop *state, uint32_t sw, uint32_t target)
{
	const struct lr_input *input = state->input;
	const uint16_t *hops = state->hops + (size_t)target * input->switch_count;
	uint32_t best = LR_NONE;

	for (uint32_t l = input->first_link[sw]; l < input->first_link[sw + 1]; l++)
		if (hops[input->link_peer[l]] < hops[sw] &&
		    (best == LR_NONE || state->load[l] < state->load[best]))
			best = l;
	return best;
}

/* A task writes only its own switch's row and loads, so the order of tasks cannot matter. */
static void fill_table(void *context, uint32_t sw, uint32_t worker)
{
	const struct minhop *state = context;
	const struct lr_input *input = state->input;
	uint8_t *row = state->lft + (size_t)sw * input->lid_count;

	(void)worker;
	for (uint32_t d = 0; d < input->dest_count; d++) {
		/* Every LID of a destination needs an entry, on every switch. */
		for (uint32_t offset = 0; offset < 1U << input->dest_lmc[d]; offset++) {
			uint32_t lid = input->dest_lid[d] + offset;

			if (input->dest_switch[d] == sw) {
				row[lid] = input->dest_port[d];
				continue;
			}

			uint32_t link = pick_link(state, sw, input->dest_switch[d]);

			row[lid] = input->link_port[link];
			state->load[link] += input->dest_kind[d] == LR_DEST_HOST;
		}
	}
}

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	struct lr_host *host = services->host;
	uint64_t switches = input->switch_count;
	/* Scratch memory is never NULL, and is freed for us. */
	struct minhop state = {
		.input = input,
		.lft = output->lft,
		.hops = services->scratch(host, switches * switches * sizeof(uint16_t)),
		.queues = services->scratch(host, services->workers * switches * sizeof(uint32_t)),
		.load = services->scratch(host, input->link_count * sizeof(uint32_t)),
	};

	services->parallel_for(host, input->switch_count, count_hops, &state);
	if (services->cancelled(host))
		return LR_FAILED;
	services->parallel_for(host, input->switch_count, fill_table, &state);
	return LR_DONE;
}

/* The one symbol that an engine exports. */
const struct lr_engine lr_engine_v1 = {
	.size = sizeof(struct lr_engine),
	.name = "minhop",
	.summary = "shortest paths, with no care for credit loops",
	.route = route,
	.option_names = (const char *const[]){ NULL },
};
