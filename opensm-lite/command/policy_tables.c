/* The P_Key, SL-to-VL and arbitration tables that a policy gives, with equal ones folded. */
#include "command/render.h"
#include "config/policy.h"

#include <stdlib.h>

enum { MOST_PKEYS = 0x8000 };

/* Takes `table`, and returns the first that was equal to it, with one more in `ports`. */
static json_t *fold(json_t *distinct, json_t *table, const struct lr_topology *topology,
		    uint32_t port)
{
	char *key = json_dumps(table, JSON_COMPACT);
	json_t *first = json_object_get(distinct, key);

	if (!first) {
		json_merge(table, json_pack("{s:i, s:o}", "ports", 0, "example",
					    json_port(topology, port)));
		json_object_set(distinct, key, first = table);
	}
	json_integer_set(json_object_get(first, "ports"), json_number_at(first, "ports") + 1);
	json_decref(table);
	free(key);
	return first;
}

static void add_folded(json_t *object, const char *name, json_t *distinct)
{
	json_t *list = json_array(), *table;
	const char *key;

	json_object_foreach (distinct, key, table)
		json_array_append(list, table);
	json_object_set_new(object, name, list);
	json_decref(distinct);
}

static void add_partitions(json_t *object, const struct policy *policy)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < policy->partition_count; i++) {
		const struct partition *partition = &policy->partitions[i];

		json_array_append_new(list, json_pack("{s:o, s:o, s:i, s:b, s:i, s:i}", "name",
						      json_text(partition->name), "pkey",
						      json_sprintf("0x%04x", partition->pkey), "sl",
						      partition->sl, "ipoib", partition->ipoib,
						      "full", partition->full_count, "limited",
						      partition->limited_count));
	}
	json_object_set_new(object, "partitions", list);
}

/* As they would be laid into the empty table of a new port. */
static void add_pkey_tables(json_t *object, const struct policy *policy)
{
	const struct lr_topology *topology = policy->topology;
	uint16_t *empty = lr_alloc(2 * MOST_PKEYS, sizeof(*empty));
	uint16_t *laid = lr_alloc(2 * MOST_PKEYS, sizeof(*laid));
	json_t *distinct = json_object();

	for (uint32_t end = 0; end < topology->end_count; end++) {
		if (topology->ends[end].port == LR_NONE)
			continue;

		json_t *pkeys = json_array();
		uint32_t count;

		policy_pkeys(policy, end, &count);
		policy_lay_pkeys(policy, end, empty, laid, ++count);
		while (count && !laid[count - 1])
			count--;
		for (uint32_t i = 0; i < count; i++)
			json_array_append_new(pkeys, json_sprintf("0x%04x", laid[i]));

		json_t *table = fold(distinct, json_pack("{s:o}", "pkeys", pkeys), topology,
				     topology->ends[end].port);

		if (!json_object_get(table, "port_guids"))
			json_object_set_new(table, "port_guids", json_array());
		json_array_append_new(json_object_get(table, "port_guids"),
				      json_guid(topology->ends[end].guid));
	}
	add_folded(object, "pkey_tables", distinct);
	free(laid);
	free(empty);
}

static json_t *json_arbitration(const struct policy *policy, const struct lr_routes *routes,
				uint32_t port, uint8_t first_block, uint8_t vls)
{
	uint8_t data[2 * VLARB_BLOCK_SIZE];
	json_t *entries = json_array();

	policy_vlarb(policy, routes, port, first_block, VLARB_ENTRIES, vls, data);
	policy_vlarb(policy, routes, port, first_block + 1, VLARB_ENTRIES, vls,
		     data + VLARB_BLOCK_SIZE);
	for (size_t i = 0; i < sizeof(data); i += 2)
		if (data[i + 1])
			json_array_append_new(entries, json_sprintf("%u:%u", data[i], data[i + 1]));
	return entries;
}

/* An engine's maps may differ with the port that a packet came in by. */
static void fold_maps(json_t *distinct, const struct policy *policy, const struct lr_routes *routes,
		      uint32_t port, json_t *kind)
{
	const struct lr_topology *topology = policy->topology;
	const struct lr_node *node = &topology->nodes[topology->ports[port].node];
	uint8_t vls = policy_link_vls(policy, port);
	uint64_t maps[LR_MAX_PORTS + 1];
	uint32_t count = 0;

	for (uint32_t in = 0; in <= (routes->vl_map ? node->port_count : 0); in++) {
		uint32_t known = 0;

		maps[count] = policy_sl2vl(policy, routes, port, in, vls);
		while (maps[known] != maps[count])
			known++;
		count += known == count;
	}
	for (uint32_t i = 0; i < count; i++) {
		json_t *table = json_copy(kind), *map = json_array();

		for (int sl = 0; sl < 16; sl++)
			json_array_append_new(map, json_integer(maps[i] >> 4 * sl & 15));
		json_object_set_new(table, "map", map);
		if (i && lr_vl_map_is_paired(routes->vl_map))
			json_object_set_new(table, "from", json_string("trunk"));
		fold(distinct, table, topology, port);
	}
}

static void add_vl_tables(json_t *object, const struct policy *policy,
			  const struct lr_routes *routes)
{
	const struct lr_topology *topology = policy->topology;
	json_t *maps = json_object(), *arbiters = json_object();

	for (uint32_t port = 0; port < topology->port_count; port++) {
		const struct lr_node *node = &topology->nodes[topology->ports[port].node];
		bool port0 = !topology->ports[port].number && node->enhanced_port0;

		if ((topology->ports[port].peer == LR_NONE && !port0) ||
		    !policy_programs_port(policy, routes, port))
			continue;
		uint8_t vls = policy_link_vls(policy, port);
		json_t *table =
			json_pack("{s:s, s:i}", "kind",
				  port0 ? "switch port 0" : node_type_name(node->type), "vls", vls);

		fold_maps(maps, policy, routes, port, table);
		json_merge(table, json_pack("{s:i, s:o, s:o}", "high_limit",
					    policy_high_limit(policy, port), "high",
					    json_arbitration(policy, routes, port, 3, vls), "low",
					    json_arbitration(policy, routes, port, 1, vls)));
		fold(arbiters, table, topology, port);
	}
	add_folded(object, "sl2vl", maps);
	add_folded(object, "vlarb", arbiters);
}

void json_add_policy_tables(json_t *object, const struct policy *policy,
			    const struct lr_routes *routes, bool with_partitions)
{
	if (with_partitions && policy->config->partition_config_file) {
		add_partitions(object, policy);
		add_pkey_tables(object, policy);
	}
	if (policy_programs_vls(policy, routes))
		add_vl_tables(object, policy, routes);
}
