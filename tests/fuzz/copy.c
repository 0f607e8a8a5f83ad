/*
 * A twin with the right keys claims newer state, and offers the input as that and as its settings.
 * The master pulls both, and must go on managing. After its first byte, the input is an image.
 */
#include "daemon/keys.h"
#include "ha/twins.h"
#include "store/image.h"
#include "tests/fabric/harness.h"
#include "tests/fuzz/target.h"

enum { PRIVATE_KEYS = 1, SAME_EPOCH = 2, SECONDS = 2 };

struct mock {
	struct log log;
	struct beacon beacon;
	const uint8_t *bytes;
	size_t size;
	uint32_t offers;
};

static void describe(void *context, uint64_t guid, struct beacon *beacon)
{
	(void)guid;
	*beacon = ((struct mock *)context)->beacon;
}

static void offer(void *context, uint64_t guid, struct document *document)
{
	struct mock *mock = context;

	(void)guid;
	document->bytes = lr_copy(mock->bytes, mock->size, 1);
	document->size = mock->size;
	/* The second is read against the first. */
	if (++mock->offers == 2)
		mock->beacon.lineage = (struct lineage){ 0 };
}

static void ignore(void *context)
{
	(void)context;
}

static void ignore_state(void *context, enum sm_state state, const char *reason)
{
	(void)context;
	(void)state;
	(void)reason;
}

static void ignore_wish(void *context, const char *reason, bool foreign_writes)
{
	(void)context;
	(void)reason;
	(void)foreign_writes;
}

static void play(struct mock *mock, struct test_manager *master, struct fake_port *home)
{
	struct loop *clock = home->node->fabric->clock;
	const struct config *config = manager_config(master->manager);
	struct mad_limits limits = limits_of(config);
	struct ha_settings settings = election_of(config);
	struct transport *transport = fake_transport_open(home, true);
	struct mad_port *port = mad_port_new(clock, transport, &limits, NULL, NULL);
	struct ha_peer peer = { .port_guid = master->port->guid,
				.route = fake_route(home, master->port) };
	struct lr_error error;

	settings.priority = 0;

	struct ha *ha =
		ha_new(clock, &mock->log, port, home->guid, &settings,
		       &(struct ha_callbacks){ ignore_state, ignore_wish, ignore, ignore, NULL });

	ha_set_twin_hooks(ha, &(struct twin_hooks){ describe, .offer = offer, .context = mock });
	transport->ops->claim_sm(transport, &error);
	ha_survey(ha, &peer, 1, ignore, NULL);
	fake_clock_run(clock, SECONDS * US_PER_S);
	ha_free(ha);
	mad_port_free(port);
	transport->ops->close(transport);
}

/* Whatever is accepted can be passed on. Only that is worth a whole fabric. */
static bool is_image(const uint8_t *bytes, size_t size)
{
	const struct image none = { 0 };
	struct image image, again;

	if (image_decode(bytes, size, &none, &image))
		return false;

	uint8_t *passed_on = image_encode(&image, &none, &size);

	if (image_decode(passed_on, size, &none, &again))
		abort();
	free(passed_on);
	image_clear(&again);
	image_clear(&image);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size || !is_image(data + 1, size - 1))
		return 0;

	bool private = data[0] & PRIVATE_KEYS;
	struct fake_fabric *fabric = fake_fabric_generate("fat-tree radix=4 hosts=1", 1);
	struct test_manager *master =
		test_manager_start(fake_port(fabric, "node00000", 1),
				   SETTINGS("sm_priority", "1", "engine_threads", "1", "m_key",
					    private ? "77" : "0", "sm_key", private ? "78" : "1"));
	struct mock mock = { .bytes = data + 1, .size = size - 1 };

	test_manager_wait_up(master, 10);
	mock.beacon.lineage = store_intent(manager_store(master->manager))->lineage;
	mock.beacon.lineage.epoch += !(data[0] & SAME_EPOCH);
	mock.beacon.lineage.promises++;
	play(&mock, master, fake_port(fabric, "node00003", 1));
	fake_clock_run(fabric->clock, SECONDS * US_PER_S);
	if (!mock.offers || manager_status(master->manager)->state != SM_MASTER ||
	    fabric->violation_count || !test_manager_wait_up(master, 10))
		abort();
	test_manager_kill(master);
	fake_fabric_free(fabric);
	return 0;
}
