/*
 * Lies are rules that spoil the answers which a manager gets as it brings a fabric up, repairs it
 * and audits it. It must neither crash, spin nor leak. An episode is a byte for an event, then the
 * lies for the next few answers; the next episode finds the manager wherever this one left it.
 */
#include "tests/fuzz/stage.h"

enum {
	MOST_LIES = 8,
	EPISODE_ANSWERS = 16,
	FOR_EVER = UINT8_MAX,
	/* Every so many episodes, a first lie that is FOR_EVER stays for all of them. */
	CHRONIC_EPISODES = 32,
	ONE_PLACE = 0x80,
	PLACES = 16,
};
enum deed {
	SET_BYTE,
	FLIP_BITS,
	FILL,
	REPLACE,
	REPEAT_EARLIER,
	CUT,
	DROP,
	TIME_OUT,
	DOUBLE,
	DEEDS
};

struct lie {
	uint8_t attribute; /* the low byte of those answers' that it counts; if there is none, all
			    */
	uint8_t place;	   /* with ONE_PLACE, only those that came by certain directed routes */
	uint8_t first, times;
	uint8_t deed;
	uint8_t offset, value;
};

struct telling {
	struct lie lie;
	uint32_t counted;
	uint8_t earlier[SMP_DATA_SIZE]; /* the last answer before it began */
};

enum event { NOTHING, BOUNCE, REBOOT, ANNOUNCE, SWEEP, EVENTS };

struct liar {
	struct stage stage;
	struct transport_listener manager;
	uint32_t episodes;
	uint32_t answers; /* in this episode */
	bool has_chronic;
	struct telling chronic, tellings[MOST_LIES];
	size_t telling_count;
	uint8_t replacement[SMP_DATA_SIZE]; /* the end of the episode */
};

struct answer {
	uint8_t mad[MAD_SIZE];
	size_t length;
	uint32_t copies;
	bool timed_out;
};

static void spoil(const struct liar *liar, const struct telling *telling, struct answer *answer)
{
	const struct lie *lie = &telling->lie;
	uint8_t *data = answer->mad + SMP_DATA_OFFSET;

	switch (lie->deed % DEEDS) {
	case SET_BYTE:
		data[lie->offset % SMP_DATA_SIZE] = lie->value;
		break;
	case FLIP_BITS:
		answer->mad[lie->offset] ^= lie->value;
		break;
	case FILL:
		memset(data + lie->offset % SMP_DATA_SIZE, lie->value, 1 + lie->offset / 32);
		break;
	case REPLACE:
		memcpy(data, liar->replacement, SMP_DATA_SIZE);
		break;
	case REPEAT_EARLIER:
		memcpy(data, telling->earlier, SMP_DATA_SIZE);
		break;
	case CUT:
		answer->length = lie->offset;
		break;
	case DROP:
		answer->copies = 0;
		break;
	case TIME_OUT:
		answer->timed_out = true;
		answer->length = MAD_HEADER_SIZE;
		break;
	default:
		answer->copies = 2;
	}
}

static bool concerns(const struct lie *lie, const uint8_t *mad)
{
	static const uint8_t attributes[] = { 0x10, 0x11, 0x12, 0x14, 0x15, 0x16,
					      0x17, 0x18, 0x19, 0x1b, 0x20, 0x90 };
	struct umad_smp smp;

	memcpy(&smp, mad, sizeof(smp));

	uint32_t place = 4 * smp.hop_cnt + smp.initial_path[smp.hop_cnt % UMAD_SMP_MAX_HOPS];

	if ((lie->place & ONE_PLACE) && lie->place % PLACES != place % PLACES)
		return false;
	return lie->attribute == (uint8_t)be16toh(smp.attr_id) ||
	       !memchr(attributes, lie->attribute, sizeof(attributes));
}

static void tell(const struct liar *liar, struct telling *telling, struct answer *answer)
{
	const struct lie *lie = &telling->lie;

	if (!concerns(lie, answer->mad))
		return;

	uint32_t number = telling->counted++, first = lie->first % EPISODE_ANSWERS;

	if (number < first)
		memcpy(telling->earlier, answer->mad + SMP_DATA_OFFSET, SMP_DATA_SIZE);
	else if (lie->times == FOR_EVER || number - first <= lie->times % (uint32_t)EPISODE_ANSWERS)
		spoil(liar, telling, answer);
}

static void received(void *context, const struct mad_address *from, const uint8_t *mad,
		     size_t length, bool timed_out)
{
	struct liar *liar = context;
	struct answer answer = { .length = LR_MIN(length, MAD_SIZE),
				 .copies = 1,
				 .timed_out = timed_out };

	memcpy(answer.mad, mad, answer.length);
	liar->answers++;
	if (liar->has_chronic)
		tell(liar, &liar->chronic, &answer);
	for (size_t i = 0; i < liar->telling_count; i++)
		tell(liar, &liar->tellings[i], &answer);

	/* Of its exact size, so that reading beyond it is caught. */
	uint8_t *exact = memcpy(lr_alloc(answer.length, 1), answer.mad, answer.length);

	while (answer.copies--)
		liar->manager.received(liar->manager.context, from, exact, answer.length,
				       answer.timed_out);
	free(exact);
}

static void port_changed(void *context)
{
	struct liar *liar = context;

	liar->manager.port_changed(liar->manager.context);
}

static void *open_world(uint8_t variant)
{
	struct liar *liar = lr_alloc(1, sizeof(*liar));

	liar->stage = stage_new(variant);
	liar->manager = liar->stage.sm->transport->listener;
	liar->stage.sm->transport->listener =
		(struct transport_listener){ received, port_changed, liar };
	return liar;
}

static void ignore_reply(void *context, const struct lr_error *error)
{
	(void)context;
	(void)error;
}

static void happen(const struct stage *stage, uint8_t byte)
{
	struct fake_fabric *fabric = stage->fabric;
	struct fake_port *port = &fabric->ports[byte / EVENTS % fabric->port_count];
	bool runs_manager = port->node == stage->home->node ||
			    (stage->standby && port->node == stage->standby->port->node);

	switch (byte % EVENTS) {
	case BOUNCE:
		if (port->peer) {
			fake_unplug(port);
			fake_plug(port);
		}
		break;
	case REBOOT:
		if (!runs_manager)
			fake_reboot(port->node);
		break;
	case ANNOUNCE:
		fake_raise_trap(fake_end_port(port), 144);
		break;
	case SWEEP:
		manager_sweep(stage->sm->manager, (struct manager_reply){ ignore_reply, NULL });
		break;
	default:
		break;
	}
}

static bool is_over(void *context)
{
	return ((const struct liar *)context)->answers >= EPISODE_ANSWERS;
}

static void learn_lies(struct liar *liar, const uint8_t *bytes, size_t size)
{
	const struct lie *lies = (const struct lie *)bytes;
	size_t tail = LR_MIN(size, SMP_DATA_SIZE);

	memcpy(liar->replacement, bytes + size - tail, tail);
	liar->telling_count = LR_MIN(size / sizeof(*lies), MOST_LIES);
	for (size_t i = 0; i < liar->telling_count; i++)
		liar->tellings[i] = (struct telling){ .lie = lies[i] };
	if (++liar->episodes % CHRONIC_EPISODES)
		return;
	liar->has_chronic = liar->telling_count && lies->times == FOR_EVER;
	liar->chronic = liar->tellings[0];
}

static void play(void *context, const uint8_t *episode, size_t size)
{
	struct liar *liar = context;

	if (!size)
		return;
	learn_lies(liar, episode + 1, size - 1);
	liar->answers = 0;
	if (manager_status(liar->stage.sm->manager)->phase == PHASE_IDLE)
		happen(&liar->stage, episode[0]);
	fake_clock_run_until(liar->stage.fabric->clock, is_over, liar, 20 * US_PER_S);
}

/* The last lies stay through a repair, a reboot and an audit. */
static void close_world(void *context)
{
	struct liar *liar = context;
	struct loop *clock = liar->stage.fabric->clock;
	struct fake_port *trunk = &liar->stage.home->peer->node->ports[3];

	fake_clock_run(clock, 3 * US_PER_S);
	fake_unplug(trunk);
	fake_clock_run(clock, US_PER_S);
	fake_plug(trunk);
	fake_reboot(trunk->peer->node);
	fake_clock_run(clock, 9 * US_PER_S);
	stage_end(&liar->stage);
	free(liar);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct series series = { .variants = STAGE_VARIANTS, open_world, play, close_world };

	series_play(&series, data, size);
	return 0;
}
