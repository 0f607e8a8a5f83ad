#include "libroute/transition/withdraw.h"

#include "libroute/proof/acyclic.h"
#include "libroute/transition/maps.h"

static uint8_t entry_installed(const struct lr_order_request *request, uint8_t *const *lfts,
			       uint32_t sw, uint32_t lid)
{
	if (lid >= request->installed_blocks[sw] * LR_LFT_BLOCK)
		return LR_NO_ROUTE;
	return lfts[sw] ? lfts[sw][lid] : request->installed[sw][lid];
}

static void withdraw(const struct lr_order_request *request, uint8_t **lfts, uint32_t sw,
		     uint32_t lid)
{
	if (!lfts[sw])
		lfts[sw] = lr_copy(request->installed[sw], request->installed_blocks[sw],
				   LR_LFT_BLOCK);
	lfts[sw][lid] = LR_NO_ROUTE;
}

static bool leads_out_of_sight(const struct lr_topology *topology, uint32_t sw, uint8_t number)
{
	return lr_port_role(topology, topology->nodes[sw].first_port + number) ==
	       LR_ROLE_OUT_OF_SIGHT;
}

bool lr_has_port_out_of_sight(const struct lr_topology *topology, uint32_t sw)
{
	for (uint32_t number = 1; number <= topology->nodes[sw].port_count; number++)
		if (leads_out_of_sight(topology, sw, number))
			return true;
	return false;
}

static uint8_t entry_wanted(const struct lr_routes *wanted, uint32_t sw, uint32_t lid)
{
	return lid < wanted->lid_count ? lr_lft(wanted, sw)[lid] : LR_NO_ROUTE;
}

/* What seems to be dropped there may only be unread. */
static bool is_followed(const struct lr_order_request *request, uint8_t *const *lfts, uint32_t sw,
			uint32_t lid)
{
	const struct lr_node *node = &request->wanted->topology->nodes[sw];
	uint8_t entry = entry_installed(request, lfts, sw, lid);

	return entry <= node->port_count &&
	       !(request->blind && request->blind[node->first_port + entry]);
}

/* Where an entry has to stay, as on a switch that takes no writes, those that lead to it go. */
static void withdraw_before(const struct lr_order_request *request, uint8_t **lfts, uint32_t sw,
			    uint32_t lid)
{
	const struct lr_topology *topology = request->wanted->topology;

	for (uint32_t number = 1; number <= topology->nodes[sw].port_count; number++) {
		uint32_t before = lr_next_switch(topology, sw, number);

		if (before == LR_NONE)
			continue;

		uint8_t entry = topology->ports[lr_node_port(topology, sw, number)->peer].number;

		if (entry_installed(request, lfts, before, lid) == entry &&
		    entry_wanted(request->wanted, before, lid) != entry)
			withdraw(request, lfts, before, lid);
	}
}

void lr_withdraw_out_of_sight(const struct lr_order_request *request, uint8_t **lfts)
{
	const struct lr_topology *topology = request->wanted->topology;
	bool relies = lr_relies_on_maps(request->wanted);

	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		enum { SAFE, FAULTY, UNSAFE } ports[LR_NO_ROUTE + 1] = { SAFE };
		bool any = false;

		for (uint32_t number = 1; number <= topology->nodes[sw].port_count; number++) {
			bool faulty = lr_cable_is_faulty(topology,
							 topology->nodes[sw].first_port + number);

			if (leads_out_of_sight(topology, sw, number) || (faulty && relies))
				ports[number] = UNSAFE;
			else if (faulty && lr_next_switch(topology, sw, number) != LR_NONE)
				ports[number] = FAULTY;
			any |= ports[number] != SAFE;
		}
		for (uint32_t lid = 0; any && lid < request->installed_blocks[sw] * LR_LFT_BLOCK;
		     lid++) {
			uint8_t entry = request->installed[sw][lid];

			if (ports[entry] == SAFE ||
			    (ports[entry] == FAULTY &&
			     is_followed(request, lfts, lr_next_switch(topology, sw, entry), lid)))
				continue;
			if (entry != entry_wanted(request->wanted, sw, lid))
				withdraw(request, lfts, sw, lid);
			else
				withdraw_before(request, lfts, sw, lid);
		}
	}
}

void lr_withdraw_changes(const struct lr_order_request *request, uint8_t **lfts)
{
	for (uint32_t sw = 0; sw < request->wanted->topology->switch_count; sw++)
		for (uint32_t lid = 0; lid < request->installed_blocks[sw] * LR_LFT_BLOCK; lid++)
			if (request->installed[sw][lid] != entry_wanted(request->wanted, sw, lid))
				withdraw(request, lfts, sw, lid);
}

void lr_withdraw_to_one_vl(const struct lr_order_request *request, uint8_t **lfts)
{
	const struct lr_topology *topology = request->wanted->topology;
	struct lr_cdg *cdg = lr_cdg_new(topology, LR_CABLES_LIVE, NULL, 1);

	cdg = lr_cdg_keep_acyclic(cdg, NULL, 0, request->multicast);
	for (uint32_t sw = 0; sw < topology->switch_count; sw++) {
		for (uint32_t lid = 0; lid < request->installed_blocks[sw] * LR_LFT_BLOCK; lid++) {
			if (!cdg) {
				withdraw(request, lfts, sw, lid);
				continue;
			}

			struct lr_turn turn = {
				.from = lr_cdg_trunk(cdg, sw,
						     entry_installed(request, lfts, sw, lid)),
				.input = LR_FROM_SOURCES,
			};

			if (turn.from == LR_NONE)
				continue;

			uint32_t next = cdg->far[turn.from];

			turn.to =
				lr_cdg_trunk(cdg, next, entry_installed(request, lfts, next, lid));
			if (turn.to != LR_NONE && !lr_cdg_admit(cdg, &turn, 1))
				withdraw(request, lfts, sw, lid);
		}
	}
	lr_cdg_free(cdg);
}
