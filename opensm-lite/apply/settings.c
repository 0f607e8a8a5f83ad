/* What each kind of port should hold in PortInfo. */
#include "apply/steps.h"

static uint8_t least_valid(uint8_t a, uint8_t b)
{
	return LR_MAX(1, LR_MIN(LR_MIN(a, b), 5));
}

static void want_address(const struct goal *goal, const struct lr_end *end,
			 struct port_settings *wanted)
{
	const struct config *config = goal->policy->config;
	const struct device_map *device_map = goal->device_map;

	if (!goal->m_key_is_stopgap || !wanted->m_key)
		wanted->m_key = m_key_for(goal->m_key, end->guid);
	wanted->m_key_lease = config->m_key_lease_period;
	wanted->m_key_protection = config->m_key_protection_level;
	wanted->prefix = config->subnet_prefix;
	wanted->lid = end->lid;
	wanted->lmc = end->lmc;
	wanted->sm_lid = device_map->topology->ends[device_map->local_end].lid;
	wanted->sm_sl = config->sm_sl;
	wanted->subnet_timeout = config->subnet_timeout;
}

static void want_link(const struct config *config, const struct device_port *port,
		      const struct device_port *far, struct port_settings *wanted)
{
	uint8_t mtu = least_valid(port->info.mtu_capability, far->info.mtu_capability);
	uint8_t vls = least_valid(port->info.vl_capability, far->info.vl_capability);
	const struct port_settings *other = &far->info.settings;

	/* A working link is never taken down for a better MTU or for other VLs. */
	if ((!port_is_live(port) && !port_is_live(far)) || wanted->mtu != other->mtu ||
	    wanted->vls != other->vls || !wanted->mtu || wanted->mtu > mtu || !wanted->vls ||
	    wanted->vls > vls) {
		wanted->mtu = mtu;
		wanted->vls = LR_MIN(vls, config->max_op_vls);
	}
	wanted->phy_error_threshold = config->local_phy_errors_threshold;
	wanted->overrun_threshold = config->overrun_errors_threshold;
}

/* A port is never asked for what it lacks, which it would refuse along with the rest of the Set. */
static uint8_t modes_wanted(uint8_t forced, uint8_t all, uint8_t supported, uint8_t enabled)
{
	if (!(forced & supported) || (forced & supported) == enabled)
		return enabled;
	return forced == all ? all : forced & supported;
}

/* These hold from the link's next training on. */
static void want_training(const struct config *config, const struct port_info *info,
			  const struct port_info *far, struct port_settings *wanted)
{
	struct link_modes *enabled = &wanted->enabled;

	if (wanted->link_down_default == LINK_DOWN_SLEEP)
		wanted->link_down_default = LINK_DOWN_POLLING;
	/* As in OpenSM, widths are widened only where 2x is known. */
	if (config->force_link_width != ALL_WIDTHS || (info->capabilities2 & PORT2_HAS_2X))
		enabled->widths = modes_wanted(config->force_link_width, ALL_WIDTHS,
					       info->supported.widths, enabled->widths);
	enabled->speeds = modes_wanted(config->force_link_speed, ALL_SPEEDS, info->supported.speeds,
				       enabled->speeds);
	if (!(info->capabilities & far->capabilities & PORT_HAS_EXTENDED_SPEEDS))
		return;
	if (config->force_link_speed_ext != NO_EXTENDED_SPEEDS)
		enabled->extended_speeds =
			modes_wanted(config->force_link_speed_ext, ALL_EXTENDED_SPEEDS,
				     info->supported.extended_speeds, enabled->extended_speeds);
	else if (enabled->extended_speeds)
		enabled->extended_speeds = NO_EXTENDED_SPEEDS;
}

static void want_switching(const struct config *config, const struct device *device,
			   const struct device_port *port, struct port_settings *wanted)
{
	bool leaf = port->peer->node.type == LR_NODE_CA;
	/* A port that lacks some of its host's keys would drop those partitions. */
	uint8_t enforce =
		device_is_switch(port->peer) || !device->sw.pkey_capacity || port->pkeys_lacking
			? ENFORCE_OFF
			: config->part_enforce;

	wanted->head_of_queue_life = device_is_switch(port->peer)
					     ? config->head_of_queue_lifetime
					     : config->leaf_head_of_queue_lifetime;
	wanted->vl_stall_count = leaf ? config->leaf_vl_stall_count : config->vl_stall_count;
	wanted->enforce_inbound = (enforce & ENFORCE_IN) && device->sw.enforces_inbound;
	wanted->enforce_outbound = (enforce & ENFORCE_OUT) && device->sw.enforces_outbound;
}

struct port_settings settings_wanted(const struct goal *goal, struct device *device, uint8_t number)
{
	const struct config *config = goal->policy->config;
	const struct device_port *port = &device->ports[number];
	uint32_t end = goal_port(goal, device, number)->end;
	struct port_settings wanted = port->info.settings;

	if (end != LR_NONE)
		want_address(goal, &goal->device_map->topology->ends[end], &wanted);
	if (!number && !device->sw.enhanced_port0)
		return wanted;
	want_link(config, port, number ? port_far_end(port) : port, &wanted);
	if (number)
		want_training(config, &port->info, &port_far_end(port)->info, &wanted);
	if (number && device_is_switch(device))
		want_switching(config, device, port, &wanted);
	else if (device->node.type == LR_NODE_ROUTER)
		wanted.head_of_queue_life = config->leaf_head_of_queue_lifetime;
	if (config->qos && port->info.vl_capability > 1)
		wanted.vl_high_limit =
			policy_high_limit(goal->policy, goal_port_index(goal, device, number));
	return wanted;
}
