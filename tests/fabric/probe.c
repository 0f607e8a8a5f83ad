#include "tests/fabric/probe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int probe_setup(void **state)
{
	struct probe *probe = *state = lr_alloc(1, sizeof(*probe));

	probe->fabric = fake_fabric_generate("fat-tree radix=4", 1);
	probe->home = fake_port(probe->fabric, "node00000", 1);
	probe->home->peer->node->facts.enhanced_port0 = false;
	probe->transport = fake_transport_open(probe->home, true);
	probe->limits = (struct mad_limits){
		.window = 8, .per_target = 2, .timeout_ms = 200, .retries = 3
	};
	probe->port =
		mad_port_new(probe->fabric->clock, probe->transport, &probe->limits, NULL, NULL);
	return 0;
}

int probe_teardown(void **state)
{
	struct probe *probe = *state;

	mad_port_free(probe->port);
	probe->transport->ops->close(probe->transport);
	fake_fabric_free(probe->fabric);
	free(probe);
	return 0;
}

void probe_note(void *context, const struct mad_reply *reply)
{
	struct probe *probe = context;

	probe->replies++;
	probe->failures += reply->error != 0;
	probe->last = *reply;
	if (reply->data)
		memcpy(probe->data, reply->data, SMP_DATA_SIZE);
}

struct smp_request probe_request(struct probe *probe, struct fake_port *end, uint16_t attribute,
				 uint32_t modifier)
{
	return (struct smp_request){
		.route = fake_route(probe->home, end),
		.target = end->node->facts.guid,
		.attribute = attribute,
		.modifier = modifier,
	};
}

struct goal {
	const struct probe *probe;
	uint32_t replies;
};

static bool has_replies(void *context)
{
	const struct goal *goal = context;

	return goal->probe->replies >= goal->replies;
}

bool probe_await(struct probe *probe, uint32_t replies)
{
	struct goal goal = { probe, replies };

	return fake_clock_run_until(probe->fabric->clock, has_replies, &goal, 60 * US_PER_S);
}

int probe_ask(struct probe *probe, const struct smp_request *request)
{
	mad_send_smp(probe->port, request, probe_note, probe);
	return probe_await(probe, probe->replies + 1) ? probe->last.error : -EINPROGRESS;
}
