/*
 * A byte for stage_new(), then lies: rules that spoil the answers which a manager gets while it
 * brings a fabric up, repairs it and audits it. It must neither crash, spin nor leak.
 */
#include "tests/fuzz/stage.h"

enum { MOST_LIES = 16, FOR_EVER = UINT8_MAX };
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
	uint8_t attribute; /* of the answers that it counts; 0 for all */
	uint8_t first, times;
	uint8_t deed;
	uint8_t offset, value;
};

struct liar {
	struct transport_listener manager;
	const struct lie *lies;
	size_t lie_count;
	const uint8_t *input; /* where REPLACE takes its bytes */
	size_t input_size;
	uint32_t counted[MOST_LIES];
	uint8_t earlier[MOST_LIES][SMP_DATA_SIZE]; /* the last answer before each lie began */
};

struct answer {
	uint8_t mad[MAD_SIZE];
	size_t length;
	uint32_t copies;
	bool timed_out;
};

static void spoil(const struct liar *liar, size_t index, struct answer *answer)
{
	const struct lie *lie = &liar->lies[index];
	uint8_t *data = answer->mad + SMP_DATA_OFFSET;
	size_t tail = LR_MIN(liar->input_size, SMP_DATA_SIZE);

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
		memcpy(data, liar->input + liar->input_size - tail, tail);
		break;
	case REPEAT_EARLIER:
		memcpy(data, liar->earlier[index], SMP_DATA_SIZE);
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

static void tell_lies(struct liar *liar, struct answer *answer)
{
	uint16_t attribute = be16toh(mad_header(answer->mad).attr_id);

	for (size_t i = 0; i < liar->lie_count; i++) {
		const struct lie *lie = &liar->lies[i];

		if (lie->attribute && lie->attribute != attribute)
			continue;

		uint32_t number = liar->counted[i]++;

		if (number < lie->first)
			memcpy(liar->earlier[i], answer->mad + SMP_DATA_OFFSET, SMP_DATA_SIZE);
		else if (lie->times == FOR_EVER || number - lie->first <= lie->times)
			spoil(liar, i, answer);
	}
}

static void received(void *context, const struct mad_address *from, const uint8_t *mad,
		     size_t length, bool timed_out)
{
	struct liar *liar = context;
	struct answer answer = { .length = LR_MIN(length, MAD_SIZE),
				 .copies = 1,
				 .timed_out = timed_out };

	memcpy(answer.mad, mad, answer.length);
	tell_lies(liar, &answer);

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;

	struct stage stage = stage_new(data[0]);
	struct liar liar = { .manager = stage.sm->transport->listener,
			     .lies = (const struct lie *)(data + 1),
			     .lie_count = LR_MIN((size - 1) / sizeof(struct lie), MOST_LIES),
			     .input = data,
			     .input_size = size };
	struct fake_node *first_switch = stage.home->peer->node;

	stage.sm->transport->listener =
		(struct transport_listener){ received, port_changed, &liar };
	fake_clock_run(stage.fabric->clock, 3 * US_PER_S);
	fake_unplug(&first_switch->ports[3]);
	fake_clock_run(stage.fabric->clock, US_PER_S);
	fake_plug(&first_switch->ports[3]);
	fake_reboot(first_switch->ports[3].peer->node);
	fake_clock_run(stage.fabric->clock, 9 * US_PER_S);
	stage_end(&stage);
	return 0;
}
