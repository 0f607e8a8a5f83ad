/*
 * A test engine. It takes shortest paths, and moves a packet to VL1 when it goes from a trunk to a
 * trunk. With at most two trunks on a path, nothing waits for VL0 or on VL1, so there is no cycle.
 *
 * The option "any_size" makes it route wider fabrics too, and "drop_sls" drops all SLs but 0.
 */
#include <libroute/engine.h>
#include <stdio.h>
#include <string.h>

static int has_option(const struct lr_input *input, const char *key)
{
	for (const char *const *option = input->options; *option; option += 2)
		if (!strcmp(*option, key))
			return 1;
	return 0;
}

/* Returns the distance of the farthest switch. */
static uint32_t measure(const struct lr_input *input, uint32_t root, uint32_t *distance,
			uint32_t *queue)
{
	uint32_t count = 1;

	memset(distance, 0xff, input->switch_count * sizeof(*distance));
	distance[queue[0] = root] = 0;
	for (uint32_t i = 0; i < count; i++)
		for (uint32_t l = input->first_link[queue[i]]; l < input->first_link[queue[i] + 1];
		     l++)
			if (distance[input->link_peer[l]] == LR_NONE)
				distance[queue[count++] = input->link_peer[l]] =
					distance[queue[i]] + 1;
	return distance[queue[count - 1]];
}

static uint8_t least_used_port(const struct lr_input *input, uint32_t sw, const uint32_t *distance,
			       uint32_t *uses)
{
	uint32_t best = LR_NONE;

	for (uint32_t l = input->first_link[sw]; l < input->first_link[sw + 1]; l++)
		if (distance[input->link_peer[l]] < distance[sw] &&
		    (best == LR_NONE || uses[l] < uses[best]))
			best = l;
	uses[best]++;
	return input->link_port[best];
}

static void map_sls(const struct lr_input *input, uint64_t *by_kind)
{
	uint64_t others = has_option(input, "drop_sls") ? ~UINT64_C(15) : 0;

	by_kind[0] = by_kind[1] = by_kind[2] = others;
	by_kind[3] = others | UINT64_C(0x1111111111111111);
}

static uint32_t route(const struct lr_input *input, struct lr_output *output,
		      const struct lr_services *services)
{
	uint32_t *distance =
		services->scratch(services->host, input->switch_count * sizeof(uint32_t));
	uint32_t *queue = services->scratch(services->host, input->switch_count * sizeof(uint32_t));
	uint32_t *uses = services->scratch(services->host, input->link_count * sizeof(uint32_t));

	memset(uses, 0, input->link_count * sizeof(*uses));
	for (uint32_t d = 0; d < input->dest_count; d++) {
		uint32_t home = input->dest_switch[d];

		if ((!d || home != input->dest_switch[d - 1]) &&
		    measure(input, home, distance, queue) > 2 && !has_option(input, "any_size")) {
			snprintf(output->reason, sizeof(output->reason),
				 "some path needs three trunks");
			return LR_UNSUITABLE;
		}
		for (uint32_t sw = 0; sw < input->switch_count; sw++)
			memset(output->lft + (size_t)sw * input->lid_count + input->dest_lid[d],
			       sw == home ? input->dest_port[d]
					  : least_used_port(input, sw, distance, uses),
			       1U << input->dest_lmc[d]);
	}
	map_sls(input, services->table(services->host, LR_TABLE_VL_BY_PORT_KIND));
	return LR_DONE;
}

const struct lr_engine lr_engine_v1 = {
	.size = sizeof(struct lr_engine),
	.name = "two_vls",
	.summary = "shortest paths, on VL1 from trunk to trunk",
	.route = route,
	.min_vls = 2,
};
