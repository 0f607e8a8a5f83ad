#include "fabric.h"

#include <assert.h>

void *fabric_array(const struct fabric *fabric, uint64_t count, uint64_t size)
{
	return fabric->services->scratch(fabric->services->host, (count ? count : 1) * size);
}

bool fabric_cancelled(const struct fabric *fabric)
{
	return fabric->services->cancelled(fabric->services->host);
}

static void count_hosts(struct fabric *fabric)
{
	const struct lr_input *input = fabric->input;

	for (uint32_t dest = 0; dest < input->dest_count; dest++) {
		if (input->dest_kind[dest] != LR_DEST_HOST || !input->dest_lid[dest])
			continue;
		fabric->host_count++;
		if (!fabric->hosts[input->dest_switch[dest]]++)
			fabric->edges[fabric->edge_count++] = input->dest_switch[dest];
	}
}

/* A few hosts, such as storage or the manager's own, do not make a spine a leaf. */
static bool is_leaf(const struct fabric *fabric, uint32_t sw)
{
	return 3 * (uint64_t)fabric->hosts[sw] * fabric->edge_count >= fabric->host_count;
}

static void find_tiers(struct fabric *fabric)
{
	const struct lr_input *input = fabric->input;
	uint32_t *queue = fabric_array(fabric, input->switch_count, sizeof(*queue));
	uint32_t *tier = fabric->tier;
	bool from_roots = input->root_count > 1;
	uint32_t tail = 0;

	for (uint32_t i = 0; from_roots && i < input->root_count; i++)
		tier[input->roots[i]] = 1;
	for (uint32_t sw = 0; sw < input->switch_count; sw++) {
		if (!from_roots)
			tier[sw] = is_leaf(fabric, sw);
		if (tier[sw])
			queue[tail++] = sw;
	}
	for (uint32_t next = 0; next < tail; next++) {
		uint32_t sw = queue[next];

		for (uint32_t link = input->first_link[sw]; link < input->first_link[sw + 1];
		     link++)
			if (!tier[input->link_peer[link]]) {
				tier[input->link_peer[link]] = tier[sw] + 1;
				queue[tail++] = input->link_peer[link];
			}
	}
	for (uint32_t sw = 0; from_roots && sw < input->switch_count; sw++)
		tier[sw] = input->switch_count + 1 - tier[sw];
}

void fabric_init(struct fabric *fabric, const struct lr_input *input,
		 const struct lr_services *services)
{
	double total_mbps = 0;

	*fabric = (struct fabric){ .input = input, .services = services };
	fabric->hosts = fabric_array(fabric, input->switch_count, sizeof(uint32_t));
	fabric->edges = fabric_array(fabric, input->switch_count, sizeof(uint32_t));
	fabric->tier = fabric_array(fabric, input->switch_count, sizeof(uint32_t));
	fabric->slowness = fabric_array(fabric, input->link_count, sizeof(float));
	count_hosts(fabric);
	find_tiers(fabric);
	for (uint32_t link = 0; link < input->link_count; link++)
		total_mbps += input->link_mbps[link];
	for (uint32_t link = 0; link < input->link_count; link++)
		fabric->slowness[link] =
			(float)(total_mbps / input->link_count / input->link_mbps[link]);
}

void ranking_init(struct ranking *ranking, const struct fabric *fabric)
{
	uint32_t count = fabric->input->switch_count;

	ranking->count = count;
	ranking->order = fabric_array(fabric, count, sizeof(uint32_t));
	ranking->rank = fabric_array(fabric, count, sizeof(uint32_t));
	ranking->first_cable = fabric_array(fabric, count + 1, sizeof(uint32_t));
	ranking->head = fabric_array(fabric, fabric->input->link_count, sizeof(uint32_t));
	ranking->link = fabric_array(fabric, fabric->input->link_count, sizeof(uint32_t));
}

void ranking_set(struct ranking *ranking, const struct fabric *fabric, const uint32_t *order)
{
	const struct lr_input *input = fabric->input;
	uint32_t arc = 0;

	for (uint32_t rank = 0; rank < ranking->count; rank++) {
		ranking->order[rank] = order[rank];
		ranking->rank[order[rank]] = rank;
	}
	for (uint32_t rank = 0; rank < ranking->count; rank++) {
		uint32_t end = input->first_link[order[rank] + 1];

		for (uint32_t link = input->first_link[order[rank]]; link < end; link++) {
			uint32_t peer = ranking->rank[input->link_peer[link]];

			if (peer > rank)
				continue;
			ranking->head[arc] = peer;
			ranking->link[arc++] = link;
			ranking->head[arc] = rank;
			ranking->link[arc++] = input->link_reverse[link];
		}
		ranking->first_cable[rank + 1] = arc / 2;
		assert(!rank || ranking->first_cable[rank] < arc / 2);
	}
}
