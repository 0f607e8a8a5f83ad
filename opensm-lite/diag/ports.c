/* What can be seen on one port or one cable. */
#include "diag/checks.h"
#include "libroute/plan/plan.h"

#include <stdlib.h>

enum { IPOIB_MTU = 2048 };

static const struct check troubles[] = {
	[TROUBLE_UNRESPONSIVE] = { "mute", SEVERITY_ERROR, "Devices do not answer",
				   "Reset the device or reload its driver. If it has an M_Key, "
				   "the manager and the scan need the same." },
	[TROUBLE_DUPLICATE_GUID] = { "duplicate_guid", SEVERITY_ERROR, "Devices share a GUID",
				     "Unplug the device behind that port, or burn another GUID "
				     "into it." },
	[TROUBLE_SET_FAILED] = { "refused", SEVERITY_ERROR, "Devices refuse their settings",
				 "Reset the device, and update its firmware if that recurs." },
	[TROUBLE_UNUSABLE] = { "unusable", SEVERITY_ERROR, "Devices cannot be used",
			       "Reset, update or replace the device." },
	[TROUBLE_SILENT_CABLE] = { "mute", SEVERITY_ERROR, "Cables have a link but drop packets",
				   "Reseat or replace the cable. Routes return by themselves." },
	[TROUBLE_LIMITED] = { "limited", SEVERITY_WARNING, "Devices do without a feature",
			      "Their links are in service. Update the firmware, or ask less of "
			      "the device." },
	[TROUBLE_SLOW] = { "slow", SEVERITY_WARNING, "Devices answer late",
			   "If that lasts, reset the device or raise transaction_timeout." },
	[TROUBLE_ADAPTIVE_ROUTING] = { "adaptive_routing", SEVERITY_ERROR,
				       "Switches do not forward by their LFT",
				       "Have the manager that turned it on route with a plain "
				       "engine "
				       "such as updn, or reboot the switch." },
	[TROUBLE_DRAINED] = { "drain", SEVERITY_WARNING, "Drained devices are not ready",
			      "They may be booting. See them back, with ibsmctl wait, before you "
			      "undrain them." },
};
static const struct check inactive = {
	"port_not_active", SEVERITY_ERROR, "Links are up but not Active",
	"They carry no traffic. See that a manager is master, make it sweep, and read its log."
};
static const struct check looped = {
	"looped_cable", SEVERITY_WARNING, "Switches are cabled to themselves",
	"No route uses such a cable. Move one end to where it belongs, or remove it."
};
static const struct check mtus_differ = {
	"mtu_mismatch", SEVERITY_ERROR, "The ends of a link disagree on its MTU",
	"Large packets are dropped. Reset the port, so that the manager sets both ends again."
};
static const struct check small_mtu = {
	"mtu_mismatch", SEVERITY_WARNING, "Links have a smaller MTU than the rest",
	"Paths over them are slower, and may not carry the broadcast group. Reset the port; "
	"if that does not help, raise the limit in the device's firmware settings."
};
static const struct check vls_differ = {
	"vl_mismatch", SEVERITY_ERROR, "The ends of a link disagree on its virtual lanes",
	"Packets on the extra lanes are dropped. "
	"Reset the port, so that the manager sets both ends again."
};
static const struct check few_vls = {
	"vl_mismatch", SEVERITY_WARNING, "Links have fewer virtual lanes than the rest",
	"Service levels share lanes there. Reset the port, so that the manager sets it again."
};
static const struct check flapping[] = {
	{ "flapping", SEVERITY_WARNING, "Links have gone down several times",
	  "Unless someone was working there, reseat or replace the cable." },
	{ "flapping", SEVERITY_ERROR, "Links keep going down, and are on hold",
	  "Reseat or replace the cable. Routes return by themselves once it is steady." },
};

static const struct check erring = {
	"error_traps", SEVERITY_ERROR, "Links keep reporting errors, and are on hold",
	"Reseat or replace the cable. Routes return by themselves once it is quiet."
};

static const struct check gave_way = { "drain", SEVERITY_ERROR,
				       "Drained cables or switches carry traffic",
				       "Do not take them out. Repair or undrain another way for "
				       "that traffic, and they empty by themselves." };

static void check_troubles(struct diagnosis *diagnosis, const struct view *view, bool *troubled)
{
	/* Only a daemon knows of drains. */
	for (size_t kind = 0; kind < TROUBLE_DRAINED; kind++)
		findings_checked(diagnosis, troubles[kind].name);
	for (uint32_t i = 0; i < view->snapshot->details->trouble_count; i++) {
		const struct trouble *trouble = &view->snapshot->details->troubles[i];
		uint32_t port = lr_find_port(view->topology, trouble->node_guid, trouble->port);
		struct finding_case *found =
			findings_add(diagnosis, &troubles[trouble->kind], "%s", trouble->text);

		if (port != LR_NONE) {
			places_add_cable(found, view->topology, port);
			troubled[port] |= !trouble_keeps_subnet_up(trouble->kind);
		}
	}
}

static void check_drains(struct diagnosis *diagnosis, const struct view *view)
{
	const struct lr_plan *plan = view->snapshot->plan;

	findings_checked(diagnosis, gave_way.name);
	for (uint32_t i = 0; plan && i < plan->given_way_count; i++) {
		struct lr_drain drain = plan->given_way[i];
		uint32_t port = lr_find_port(view->topology, drain.node_guid, drain.port);
		uint32_t node = view->topology->ports[port].node;

		places_add_cable(findings_add(diagnosis, &gave_way, "%s",
					      drain.port
						      ? cable_phrase(view->topology, port).text
						      : lr_node_label(view->topology, node).text),
				 view->topology, port);
	}
}

static bool is_waiting(const struct lr_port *port)
{
	return port->state == LR_STATE_INIT || port->state == LR_STATE_ARMED;
}

static void check_states(struct diagnosis *diagnosis, const struct lr_topology *topology,
			 const bool *troubled)
{
	bool known = false;

	for (uint32_t index = 0; index < topology->port_count; index++) {
		const struct lr_port *port = &topology->ports[index];
		uint32_t far = port->peer == LR_NONE ? index : port->peer;
		const struct lr_port *peer = &topology->ports[far];

		known |= port->state != LR_STATE_UNKNOWN;
		/* An adapter's port without a cable here may be on another subnet. */
		if (!port->number || far > index || troubled[index] || troubled[far] ||
		    (far == index && port->node >= topology->switch_count) ||
		    !(is_waiting(port) || is_waiting(peer)) || lr_is_drained(topology, index))
			continue;

		bool in_init = port->state == LR_STATE_INIT || peer->state == LR_STATE_INIT;

		places_add_cable(findings_add(diagnosis, &inactive, "%s is %s",
					      cable_phrase(topology, index).text,
					      in_init ? "in Init" : "Armed"),
				 topology, index);
	}
	if (known)
		findings_checked(diagnosis, inactive.name);
}

/* The MTU or the VLs of a cable. */
struct agreement {
	uint32_t near, far;
	uint32_t possible;
};

struct quantity {
	struct agreement (*of)(const struct lr_port *near, const struct lr_port *far);
	const char *unit;
	uint32_t needed; /* less is a fault even where the ends can do no more */
	const struct check *differs, *small;
};

static struct agreement mtu_of(const struct lr_port *near, const struct lr_port *far)
{
	return (struct agreement){ near->mtu, far->mtu,
				   LR_MIN(near->mtu_capability, far->mtu_capability) };
}

static struct agreement vls_of(const struct lr_port *near, const struct lr_port *far)
{
	return (struct agreement){ near->vls, far->vls,
				   LR_MIN(near->vl_capability, far->vl_capability) };
}

static bool is_in_force(const struct lr_topology *topology, uint32_t index,
			const struct quantity *quantity, struct agreement *agreement)
{
	const struct lr_port *port = &topology->ports[index];

	if (!is_working_cable(topology, index) || port->state != LR_STATE_ACTIVE ||
	    topology->ports[port->peer].state != LR_STATE_ACTIVE)
		return false;
	*agreement = quantity->of(port, &topology->ports[port->peer]);
	return agreement->near && agreement->far;
}

/* What more than half of the cables have, or 0. */
static uint32_t usual_amount(const struct lr_topology *topology, const struct quantity *quantity)
{
	uint32_t with_bits[33] = { 0 }, amount[33] = { 0 }, total = 0;
	struct agreement cable;

	for (uint32_t index = 0; index < topology->port_count; index++) {
		if (!is_in_force(topology, index, quantity, &cable))
			continue;
		total++;
		with_bits[__builtin_clz(cable.near + 1)]++;
		amount[__builtin_clz(cable.near + 1)] = cable.near;
	}
	for (size_t i = 0; i < LR_COUNT(amount); i++)
		if (2 * with_bits[i] > total)
			return amount[i];
	return 0;
}

static void check_agreement(struct diagnosis *diagnosis, const struct lr_topology *topology,
			    const struct quantity *quantity)
{
	uint32_t usual = usual_amount(topology, quantity);
	struct agreement cable;

	findings_checked(diagnosis, quantity->differs->name);
	for (uint32_t index = 0; index < topology->port_count; index++) {
		struct finding_case *found = NULL;

		if (!is_in_force(topology, index, quantity, &cable))
			continue;
		if (cable.near != cable.far)
			found = findings_add(diagnosis, quantity->differs, "%s: %u and %u %s",
					     cable_phrase(topology, index).text, cable.near,
					     cable.far, quantity->unit);
		else if (cable.near < LR_MIN(usual, LR_MAX(cable.possible, quantity->needed)))
			found = findings_add(diagnosis, quantity->small,
					     "%s: %u %s, where most links have %u",
					     cable_phrase(topology, index).text, cable.near,
					     quantity->unit, usual);
		places_add_cable(found, topology, index);
	}
}

static void check_flaps(struct diagnosis *diagnosis, const struct view *view)
{
	const struct lr_topology *topology = view->topology;

	findings_checked(diagnosis, "flapping");
	findings_checked(diagnosis, erring.name);
	for (uint32_t index = 0; index < topology->port_count; index++) {
		const struct lr_port *port = &topology->ports[index];
		uint32_t far = port->peer == LR_NONE ? index : port->peer;
		uint32_t flaps = LR_MAX(view->snapshot->details->ports[index].flaps,
					view->snapshot->details->ports[far].flaps);
		bool held = (port->avoid | topology->ports[far].avoid) & LR_PORT_FLAPPING;

		if (far <= index && view->snapshot->details->ports[index].held_for_errors)
			places_add_cable(findings_add(diagnosis, &erring, "%s",
						      cable_phrase(topology, index).text),
					 topology, index);
		else if (far <= index && (held || flaps > flaps_of_a_reboot(topology, index)))
			places_add_cable(findings_add(diagnosis, &flapping[held],
						      "%s went down %u times lately",
						      cable_phrase(topology, index).text, flaps),
					 topology, index);
	}
}

static void check_loops(struct diagnosis *diagnosis, const struct lr_topology *topology)
{
	findings_checked(diagnosis, looped.name);
	for (uint32_t index = 0; index < lr_switch_port_count(topology); index++)
		if (names_a_cable(topology, index) &&
		    topology->ports[topology->ports[index].peer].node ==
			    topology->ports[index].node)
			places_add_cable(findings_add(diagnosis, &looped, "%s",
						      cable_phrase(topology, index).text),
					 topology, index);
}

void check_ports(struct diagnosis *diagnosis, const struct view *view)
{
	static const struct quantity mtu = { mtu_of, "bytes", IPOIB_MTU, &mtus_differ, &small_mtu };
	static const struct quantity vls = { vls_of, "VLs", 0, &vls_differ, &few_vls };
	const struct lr_topology *topology = view->topology;
	bool *troubled = lr_alloc(topology->port_count, sizeof(*troubled));

	if (view->snapshot->details) {
		check_troubles(diagnosis, view, troubled);
		check_agreement(diagnosis, topology, &mtu);
		check_agreement(diagnosis, topology, &vls);
	}
	/* Only a manager watches for long enough. */
	if (view->snapshot->details && view->daemon) {
		check_flaps(diagnosis, view);
		check_drains(diagnosis, view);
	}
	check_states(diagnosis, topology, troubled);
	check_loops(diagnosis, topology);
	free(troubled);
}
