#include "libroute/formats/sketch.h"

#include "libroute/topology/builder.h"

#include <stdio.h>
#include <stdlib.h>

struct assembly {
	struct lr_builder *builder;
	uint32_t *serials;
	uint32_t node_count;
	uint8_t speed;
};

static uint32_t add_node(struct assembly *assembly, uint8_t type, uint8_t ports, const char *name)
{
	uint64_t guid =
		UINT64_C(0x0002c90300001000) + 4 * assembly->serials[assembly->node_count++];
	struct lr_node node = { .guid = guid,
				.system_guid = guid,
				.vendor_id = 0x2c9,
				.device_id = type == LR_NODE_SWITCH ? 0xcf08 : 0x1017,
				.type = type,
				.port_count = ports,
				.enhanced_port0 = type == LR_NODE_SWITCH };

	snprintf(node.name, sizeof(node.name), "%s", name);
	uint32_t added = lr_builder_add_node(assembly->builder, &node);

	if (type != LR_NODE_SWITCH)
		lr_builder_port(assembly->builder, added, 1)->guid = guid + 1;
	return added;
}

static void add_cable(struct assembly *assembly, const struct trunk *cable)
{
	for (int side = 0; side < 2; side++) {
		struct lr_port *port =
			lr_builder_port(assembly->builder, cable->sw[side], cable->port[side]);

		port->lanes = 4;
		port->speed = assembly->speed;
	}
	lr_builder_connect(assembly->builder, cable->sw[0], cable->port[0], cable->sw[1],
			   cable->port[1]);
}

static void add_adapter(struct assembly *assembly, const char *name, uint32_t sw, uint8_t port)
{
	uint32_t node = add_node(assembly, LR_NODE_CA, 1, name);

	add_cable(assembly, &(struct trunk){ .sw = { sw, node }, .port = { port, 1 } });
}

int lr_assemble_sketch(const struct sketch *sketch, uint64_t seed, bool aggregation, uint8_t speed,
		       struct lr_topology **topology)
{
	struct assembly assembly = {
		.builder = lr_builder_new(),
		.serials = lr_permutation(&seed, 2 * sketch->switch_count + sketch->host_count),
		.speed = speed,
	};
	uint32_t ports = LR_MAX(1, sketch->radix + aggregation), host = 0;
	char name[32];

	for (uint32_t sw = 0; sw < sketch->switch_count; sw++)
		add_node(&assembly, LR_NODE_SWITCH, ports, sketch->switches[sw].name);
	for (uint32_t i = 0; i < sketch->trunk_count; i++)
		if (!sketch->trunks[i].failed)
			add_cable(&assembly, &sketch->trunks[i]);
	for (uint32_t sw = 0, rail = 0; sw < sketch->switch_count; sw++) {
		if (sketch->rails && sw == (rail + 1) * sketch->leaves_per_rail) {
			rail++;
			host = 0;
		}
		for (uint32_t port = 1; port <= sketch->switches[sw].hosts; port++) {
			snprintf(name, sizeof(name), "node%05u mlx5_%u", host++, rail);
			add_adapter(&assembly, name, sw, port);
		}
		if (aggregation)
			add_adapter(&assembly, "Mellanox Technologies Aggregation Node", sw, ports);
	}
	free(assembly.serials);
	return lr_builder_finish(assembly.builder, topology, sketch->error);
}
