/* SL-to-VL maps and arbitration tables: from the engine, the qos_* keys or the defaults. */
#include "config/rules.h"
#include "config/vl_pairs.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_MAP UINT64_C(0x7edcba9876543210)
enum { DROP_VL = 15, BLOCK_ENTRIES = VLARB_BLOCK_SIZE / 2, ASSUMED_VLS = 8 };

static enum qos_kind kind_of(const struct lr_topology *topology, uint32_t port)
{
	uint8_t type = topology->nodes[topology->ports[port].node].type;

	if (type == LR_NODE_SWITCH)
		return topology->ports[port].number ? QOS_SWE : QOS_SW0;
	return type == LR_NODE_ROUTER ? QOS_RTR : QOS_CA;
}

static struct port_qos port_qos_of(const struct policy *policy, uint32_t port)
{
	static const struct qos_keys unset = { .high_limit = -1 };
	const struct config *config = policy->config;
	const struct qos_keys *any = config->qos ? &config->qos_keys[QOS_ANY] : &unset;
	const struct qos_keys *own =
		config->qos ? &config->qos_keys[kind_of(policy->topology, port)] : &unset;
	const struct sl2vl_table *sl2vl = own->sl2vl.set ? &own->sl2vl : &any->sl2vl;

	return (struct port_qos){
		.high_limit = own->high_limit >= 0 ? own->high_limit : LR_MAX(any->high_limit, 0),
		.high = own->vlarb_high.set ? &own->vlarb_high : &any->vlarb_high,
		.low = own->vlarb_low.set ? &own->vlarb_low : &any->vlarb_low,
		.map = sl2vl->set ? sl2vl->map : DEFAULT_MAP,
		.map_set = sl2vl->set,
	};
}

static uint8_t vl_of(uint64_t map, uint32_t sl)
{
	return map >> 4 * sl & 15;
}

static uint64_t fold_map(uint64_t map, uint8_t vls)
{
	uint64_t folded = 0;

	for (uint32_t sl = 0; sl < 16; sl++) {
		uint64_t vl = vl_of(map, sl);

		folded |= (vl == DROP_VL ? vl : vl % LR_MAX(vls, 1)) << 4 * sl;
	}
	return folded;
}

static bool engine_uses_vls(const struct lr_routes *routes)
{
	return routes && lr_uses_vls(routes);
}

bool policy_programs_vls(const struct policy *policy, const struct lr_routes *routes)
{
	return policy->config->qos || engine_uses_vls(routes);
}

static bool is_trunk(const struct lr_topology *topology, uint32_t port)
{
	return port < lr_switch_port_count(topology) && topology->peer_switch[port] != LR_NONE;
}

bool policy_programs_port(const struct policy *policy, const struct lr_routes *routes,
			  uint32_t port)
{
	return policy->config->qos ||
	       (engine_uses_vls(routes) &&
		(!lr_vl_map_is_paired(routes->vl_map) || is_trunk(routes->topology, port)));
}

uint8_t policy_link_vls(const struct policy *policy, uint32_t port)
{
	const struct lr_port *ports = policy->topology->ports, *near = &ports[port];
	const struct lr_port *far = near->peer == LR_NONE ? near : &ports[near->peer];
	uint8_t allowed = LR_MIN(1U << (policy->config->max_op_vls - 1), 15);

	if (near->vls && near->state >= LR_STATE_ARMED)
		return near->vls;
	if (near->vl_capability && far->vl_capability)
		return LR_MIN(allowed, LR_MIN(near->vl_capability, far->vl_capability));
	return LR_MIN(allowed, near->vls ? near->vls : ASSUMED_VLS);
}

static bool is_paired(const struct lr_routes *routes, uint32_t port, uint8_t vls)
{
	return routes && lr_vl_map_is_paired(routes->vl_map) && vls > 1 &&
	       is_trunk(routes->topology, port);
}

static struct vl_pairs pairs_of(const struct policy *policy, uint32_t port, uint8_t vls)
{
	struct port_qos qos = port_qos_of(policy, port);
	uint16_t sls = policy->config->qos ? policy->sls | 1U << policy->config->sm_sl : 0;

	return vl_pairs_of(&qos, fold_map(qos.map, vls), vls, sls | 1);
}

uint64_t policy_sl2vl(const struct policy *policy, const struct lr_routes *routes, uint32_t port,
		      uint8_t in_number, uint8_t vls)
{
	const struct lr_topology *topology = policy->topology;
	const struct lr_port *out = &topology->ports[port];
	uint64_t own = fold_map(port_qos_of(policy, port).map, vls);

	if (!routes || !routes->vl_map || out->node >= topology->switch_count)
		return own;

	uint64_t engines = lr_sl2vl(routes->vl_map, out->node, in_number, out->number);

	if (!lr_vl_map_is_paired(routes->vl_map) ||
	    (!policy->config->qos && is_trunk(topology, port)))
		return fold_map(engines, vls);
	if (!is_paired(routes, port, vls))
		return own;

	struct vl_pairs pairs = pairs_of(policy, port, vls);

	return vl_pairs_map(&pairs, own, engines);
}

void policy_vlarb(const struct policy *policy, const struct lr_routes *routes, uint32_t port,
		  uint8_t block, uint8_t capacity, uint8_t vls, uint8_t data[VLARB_BLOCK_SIZE])
{
	struct port_qos qos = port_qos_of(policy, port);
	bool paired = is_paired(routes, port, vls);
	struct vl_pairs pairs = paired ? pairs_of(policy, port, vls) : (struct vl_pairs){ 0 };
	uint32_t first = block % 2 ? 0 : BLOCK_ENTRIES;

	memset(data, 0, VLARB_BLOCK_SIZE);
	for (uint32_t i = 0; i < BLOCK_ENTRIES && first + i < capacity; i++) {
		if (paired)
			vl_pairs_arbitration_entry(&pairs, block > 2, first + i, data + 2 * i);
		else
			qos_arbitration_entry(&qos, block > 2, first + i, vls, data + 2 * i);
	}
}

uint8_t policy_high_limit(const struct policy *policy, uint32_t port)
{
	return port_qos_of(policy, port).high_limit;
}

static uint16_t served_vls(const struct policy *policy, uint32_t port, uint8_t vls)
{
	struct port_qos qos = port_qos_of(policy, port);
	uint16_t served = 0;

	for (uint32_t i = 0; i < 2 * VLARB_ENTRIES; i++) {
		uint8_t entry[2];

		qos_arbitration_entry(&qos, i % 2, i / 2, vls, entry);
		served |= (entry[1] > 0) << entry[0];
	}
	/* A port with one VL does not arbitrate. */
	return vls > 1 ? served : 1;
}

int config_check_sm_sl(const struct config *config, struct lr_error *error)
{
	for (size_t kind = 0; config->qos && kind < LR_COUNT(config->qos_keys); kind++) {
		const struct sl2vl_table *sl2vl = &config->qos_keys[kind].sl2vl;

		if (sl2vl->set && vl_of(sl2vl->map, config->sm_sl) == DROP_VL)
			return lr_fail(error, -EINVAL,
				       "an sl2vl key maps SL %u to VL 15, which drops it, so hosts "
				       "could not reach the SA: change that map, or sm_sl",
				       config->sm_sl);
	}
	return 0;
}

/* Returns those of `sls` that the port carries, and warns of the others. */
static uint16_t keep_carried_sls(struct policy *policy, uint32_t port, uint8_t vls, uint16_t sls)
{
	uint64_t map = policy_sl2vl(policy, NULL, port, 0, vls);
	uint16_t served = served_vls(policy, port, vls);

	for (uint32_t sl = 0; sl < LR_SL_COUNT; sl++) {
		uint8_t vl = vl_of(map, sl);

		if (!(sls >> sl & 1) || (vl != DROP_VL && served >> vl & 1))
			continue;
		warn_of(policy, "SL %u is in use, but ports such as %s %s", sl,
			lr_port_label(policy->topology, port).text,
			vl == DROP_VL ? "drop it: change qos_sl2vl"
				      : "give its VL no weight: change qos_vlarb_low");
		sls &= ~(1U << sl);
	}
	return sls;
}

void policy_warn_of_dead_sls(struct policy *policy)
{
	uint16_t sls = policy->sls | 1 | 1U << policy->config->sm_sl;
	uint16_t seen_vls[LR_COUNT(policy->config->qos_keys)] = { 0 };

	for (uint32_t port = 0; policy->config->qos && port < policy->topology->port_count;
	     port++) {
		if (policy->topology->ports[port].peer == LR_NONE)
			continue;

		uint16_t *seen = &seen_vls[kind_of(policy->topology, port)];
		uint8_t vls = policy_link_vls(policy, port);

		if (!(*seen >> vls & 1))
			sls = keep_carried_sls(policy, port, vls, sls);
		*seen |= 1U << vls;
	}
}

static int check_port(const struct policy *policy, const struct lr_routes *routes, uint32_t port,
		      uint16_t sls, struct lr_error *error)
{
	const struct lr_topology *topology = policy->topology;
	uint32_t node = topology->ports[port].node;
	bool from_engine = routes->vl_map && node < topology->switch_count;
	bool trunk = is_trunk(topology, port);
	uint8_t vls = policy_link_vls(policy, port);
	uint16_t served = served_vls(policy, port, vls);

	for (uint32_t in = 0; in <= (from_engine ? topology->nodes[node].port_count : 0); in++) {
		uint64_t map = policy_sl2vl(policy, routes, port, in, vls);
		/* Only buffers between switches can be part of a loop. */
		uint64_t proven = trunk && !from_engine ? fold_map(DEFAULT_MAP, vls) : map;

		for (uint32_t sl = 0; sl < 16; sl++) {
			uint8_t vl = vl_of(map, sl);
			const char *harm = NULL;

			if (!(sls >> sl & 1) || (from_engine && vl == DROP_VL))
				continue;
			if (vl == DROP_VL)
				harm = "drop it: change qos_sl2vl";
			else if (vl != vl_of(proven, sl))
				harm = "move it off the VL that was proven: remove qos_sl2vl";
			else if (!(served >> vl & 1))
				harm = "give its VL no weight: change qos_vlarb_low";
			if (harm)
				return lr_fail(
					error, -EINVAL,
					"engine %s needs SL %u, and on %s the QoS settings %s",
					routes->engine, sl, lr_port_label(topology, port).text,
					harm);
		}
	}
	return 0;
}

/* SLs that the site's tables drop or starve fare no better on one VL, and are warned of. */
static int check_pairs(const struct policy *policy, const struct lr_routes *routes, uint32_t port,
		       struct lr_error *error)
{
	uint8_t vls = policy_link_vls(policy, port);
	uint32_t needed = is_paired(routes, port, vls) ? pairs_of(policy, port, vls).needed : 0;

	if (2 * needed <= vls)
		return 0;
	return lr_fail(
		error, -EINVAL,
		"engine %s needs two VLs for each of the %u that the QoS settings use, and %s "
		"has %u: put the SLs on fewer VLs with qos_swe_sl2vl",
		routes->engine, needed, lr_port_label(policy->topology, port).text, vls);
}

int policy_check_routes(const struct policy *policy, const struct lr_routes *routes,
			struct lr_error *error)
{
	/* Routes without a loop on one VL have none under any map. */
	if (!policy->config->qos || !engine_uses_vls(routes))
		return 0;
	uint16_t sls = lr_routes_sls(routes) | policy->sls;
	int result = 0;

	for (uint32_t port = 0; !result && port < policy->topology->port_count; port++)
		if (policy->topology->ports[port].peer != LR_NONE)
			result = lr_vl_map_is_paired(routes->vl_map)
					 ? check_pairs(policy, routes, port, error)
					 : check_port(policy, routes, port, sls, error);
	return result;
}
