/* What the live fabric knows of drains: it keeps SMPs off them, and expects them to come and go. */
#include "model/fabric.h"
#include "model/intent.h"

#include <stdlib.h>

/* A port, or with port 0 a node. */
struct drained_place {
	uint64_t node_guid;
	uint8_t port;
	bool far_end; /* it led to one, and counts only until it leads elsewhere */
};

static int compare_places(const void *one, const void *other)
{
	const struct drained_place *a = one, *b = other;

	if (a->node_guid != b->node_guid)
		return a->node_guid < b->node_guid ? -1 : 1;
	return a->port != b->port ? a->port - b->port : a->far_end - b->far_end;
}

static bool is_listed(const struct fabric *fabric, uint64_t node_guid, uint8_t port, bool far_end)
{
	return bsearch(&(struct drained_place){ node_guid, port, far_end }, fabric->drained,
		       fabric->drained_count, sizeof(*fabric->drained), compare_places);
}

static bool is_named(const struct fabric *fabric, uint64_t node_guid, uint8_t port)
{
	return is_listed(fabric, node_guid, 0, false) || is_listed(fabric, node_guid, port, false);
}

/* The roster knows where a cable ended, also if it went before this daemon started. */
static void add_far_ends(struct fabric *fabric, const struct roster *roster)
{
	uint32_t count = fabric->drained_count;
	struct drained_place *places = lr_resize(
		fabric->drained, count + 2 * (size_t)roster->cable_count, sizeof(*places));

	fabric->drained = places;
	qsort(places, count, sizeof(*places), compare_places);
	for (uint32_t i = 0; i < roster->cable_count; i++) {
		const struct roster_cable *cable = &roster->cables[i];

		if (is_named(fabric, cable->node_guid, cable->port))
			places[count++] =
				(struct drained_place){ cable->peer_guid, cable->peer_port, true };
		if (is_named(fabric, cable->peer_guid, cable->peer_port))
			places[count++] =
				(struct drained_place){ cable->node_guid, cable->port, true };
	}
	qsort(places, count, sizeof(*places), compare_places);
	fabric->drained_count = count;
}

void fabric_list_drained(struct fabric *fabric, const struct intent *intent)
{
	const struct config *config = fabric->config;
	struct drained_place *old = fabric->drained;
	uint32_t old_count = fabric->drained_count;

	fabric->drained_count = intent->drain_count + config->drain_count;
	fabric->drained = lr_alloc(fabric->drained_count, sizeof(*old));
	for (uint32_t i = 0; i < fabric->drained_count; i++) {
		const struct drain_record *drain =
			i < intent->drain_count ? &intent->drains[i]
						: &config->drains[i - intent->drain_count];

		fabric->drained[i] = (struct drained_place){ drain->node_guid, drain->port, false };
	}
	if (fabric->drained_count)
		add_far_ends(fabric, &intent->roster);

	bool same = old_count == fabric->drained_count;

	for (uint32_t i = 0; same && i < old_count; i++)
		same = !compare_places(&old[i], &fabric->drained[i]);
	fabric->routes_stale |= !same;
	fabric->changed |= !same;
	free(old);
}

bool fabric_is_drained(const struct fabric *fabric, const struct device *device, uint8_t number)
{
	const struct device_port *port = &device->ports[number];

	return fabric->drained_count &&
	       (is_named(fabric, device->node.guid, number) ||
		(port->peer ? is_named(fabric, port->peer->node.guid, port->peer_number)
			    : is_listed(fabric, device->node.guid, number, true)));
}
