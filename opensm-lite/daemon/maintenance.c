#include "daemon/maintenance.h"

#include "daemon/journal.h"

#include <errno.h>

static struct drain_setting setting_of(const struct subnet *subnet)
{
	const struct snapshot *snapshot = subnet->snapshot;

	return (struct drain_setting){ snapshot ? snapshot->topology : NULL,
				       snapshot ? snapshot->local_end : LR_NONE, subnet->config,
				       store_intent(subnet->store) };
}

static int check_undrained(const struct subnet *subnet, const struct drain_record *drain,
			   const char *preface, struct lr_error *error)
{
	struct drain_setting now = setting_of(subnet);
	const struct drain_record *other =
		drain_find(now.topology, now.intent->drains, now.intent->drain_count, drain, true);
	struct lr_label label = journal_label(subnet, drain->node_guid, drain->port);

	if (drain_find(now.topology, now.config->drains, now.config->drain_count, drain, true))
		return lr_fail(
			error, -EBUSY,
			"%s%s stays drained by the configuration: change its drain key, and reload",
			preface, label.text);
	if (other)
		return lr_fail(error, -EBUSY, "%s%s stays drained as part of %s: undrain that",
			       preface, label.text,
			       journal_label(subnet, other->node_guid, other->port).text);
	return 0;
}

/* A host's name stands for all its adapters, so one hold among the rest is enough. */
static int check_undo(const struct subnet *subnet, const struct drain_order *order,
		      struct lr_error *error)
{
	const struct intent *intent = store_intent(subnet->store);
	const struct drain_record *stranger = NULL;

	for (const struct drain_record *drain = order->drains; drain < order->drains + order->count;
	     drain++) {
		if (drain_find(NULL, intent->drains, intent->drain_count, drain, false))
			continue;
		if (flaps_can_pardon(&subnet->fabric.flaps, drain->node_guid, drain->port))
			return 0;
		stranger = stranger ? stranger : drain;
	}
	if (stranger && !check_undrained(subnet, stranger, "", error))
		lr_error_set(error, "%s is not drained",
			     journal_label(subnet, stranger->node_guid, stranger->port).text);
	return stranger ? -ENOENT : 0;
}

/* A hold that was taken over from another manager does not know its far end. */
static void pardon(struct subnet *subnet, const struct drain_record *drain)
{
	const struct device *device = fabric_find(&subnet->fabric, drain->node_guid);

	flaps_pardon(&subnet->fabric.flaps, drain->node_guid, drain->port);
	for (uint32_t number = 1; device && number <= device->node.port_count; number++) {
		const struct device_port *port = &device->ports[number];

		if (port->peer && (!drain->port || drain->port == number))
			flaps_pardon(&subnet->fabric.flaps, port->peer->node.guid,
				     port->peer_number);
	}
}

static void carry_out(struct subnet *subnet, const struct drain_order *order)
{
	const char *kind = order->undo ? "undrain" : "drain";

	for (uint32_t i = 0; i < order->count; i++) {
		const struct drain_record *drain = &order->drains[i];
		const char *reason = order->undo ? "" : drain->reason;

		if (order->undo)
			pardon(subnet, drain);
		journal_event(subnet, i < MOST_LOGGED ? LOG_NOTICE : LOG_DEBUG, kind,
			      drain->node_guid, drain->port, "%s: %s%s%s", kind,
			      journal_label(subnet, drain->node_guid, drain->port).text,
			      *reason ? ": " : "", reason);
	}
}

int maintenance_judge(struct subnet *subnet, struct drain_order *order, struct lr_error *error)
{
	struct drain_setting setting = setting_of(subnet);

	if (!order->undo && setting.local_end == LR_NONE)
		return lr_fail(error, -EAGAIN, "the fabric has not been discovered yet");

	bool news = drain_order_settle(order, &setting);
	int refusal = order->undo ? check_undo(subnet, order, error)
				  : drain_order_check(order, &setting, error);

	if (refusal || news)
		return refusal;
	if (order->undo)
		carry_out(subnet, order);
	return -EALREADY;
}

int maintenance_conclude(struct subnet *subnet, const struct drain_order *order,
			 struct lr_error *error)
{
	int failure = 0;

	carry_out(subnet, order);
	for (uint32_t i = 0; order->undo && !failure && i < order->count; i++)
		failure = check_undrained(subnet, &order->drains[i],
					  "its own drain is removed, but ", error);
	return failure;
}
