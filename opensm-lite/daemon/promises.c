#include "daemon/promises.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#define M_KEY_RETRY_US (5 * US_PER_S)

struct promise {
	struct promise *next;
	struct intent_change change;
	struct drain_record drain;
	struct manager_reply reply;
	struct lineage stored; /* of the intent that it made */
};

static struct drain_record far_end(const struct subnet *subnet, struct drain_record drain)
{
	const struct lr_topology *topology = subnet->snapshot ? subnet->snapshot->topology : NULL;
	uint32_t node = topology ? lr_find_node(topology, drain.node_guid) : LR_NONE;

	if (node == LR_NONE || !drain.port || drain.port > topology->nodes[node].port_count ||
	    lr_node_port(topology, node, drain.port)->peer == LR_NONE)
		return drain;

	const struct lr_port *peer =
		&topology->ports[lr_node_port(topology, node, drain.port)->peer];

	return (struct drain_record){ .node_guid = topology->nodes[peer->node].guid,
				      .port = peer->number };
}

/* The drain of that switch, or of that cable by either end; or also that of a switch at one end. */
static const struct drain_record *find_drain(const struct subnet *subnet,
					     const struct drain_record *drains, uint32_t count,
					     struct drain_record near, bool or_switch)
{
	struct drain_record far = far_end(subnet, near);

	for (const struct drain_record *drain = drains; count--; drain++) {
		bool whole = or_switch && !drain->port;

		if ((drain->node_guid == near.node_guid && (whole || drain->port == near.port)) ||
		    (drain->node_guid == far.node_guid && (whole || drain->port == far.port)))
			return drain;
	}
	return NULL;
}

static int check_undrained(const struct subnet *subnet, struct drain_record drain,
			   const char *preface, struct lr_error *error)
{
	const struct intent *intent = store_intent(subnet->store);
	const struct config *config = subnet->config;
	const struct drain_record *other =
		find_drain(subnet, intent->drains, intent->drain_count, drain, true);
	struct lr_label label = journal_label(subnet, drain.node_guid, drain.port);

	if (find_drain(subnet, config->drains, config->drain_count, drain, true))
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

static int check_drain(const struct subnet *subnet, struct drain_record drain,
		       struct lr_error *error)
{
	const struct intent *intent = store_intent(subnet->store);
	const struct snapshot *snapshot = subnet->snapshot;

	if (!snapshot || snapshot->local_end == LR_NONE)
		return lr_fail(error, -EAGAIN, "the fabric has not been discovered yet");

	uint32_t node = lr_find_node(snapshot->topology, drain.node_guid);

	if (node == LR_NONE || drain.port > snapshot->topology->nodes[node].port_count)
		return lr_fail(error, -ENOENT, "the fabric has no such node or port");

	struct lr_policy policy = plan_request(subnet->config, intent->drains, intent->drain_count);
	struct lr_topology *drained =
		lr_topology_drained(snapshot->topology, policy.drains, policy.drain_count);
	int result = lr_check_drain(drained, (struct lr_drain){ drain.node_guid, drain.port },
				    snapshot->local_end, error);

	lr_topology_unref(drained);
	plan_request_clear(&policy);
	return result;
}

/* Returns 0 if it is to be stored, -EALREADY if it holds as it is, or why it is refused. */
static int judge(const struct subnet *subnet, struct promise *promise, struct lr_error *error)
{
	struct intent_change *change = &promise->change;
	const struct intent *intent = store_intent(subnet->store);

	if (change->kind == INTENT_TENANTS)
		return tenant_batch_judge(promise->reply.context, change, error);
	if (change->kind == INTENT_ROSTER)
		return roster_change_is_empty(&change->roster) ? -EALREADY : 0;
	if (change->kind == INTENT_M_KEY) {
		change->m_key = subnet_m_key(subnet);
		return m_key_equal(change->m_key, intent->m_keys[0]) ? -EALREADY : 0;
	}

	const struct drain_record *held =
		find_drain(subnet, intent->drains, intent->drain_count, promise->drain, false);

	if (change->drains.saved_count)
		return held ? -EALREADY : check_drain(subnet, promise->drain, error);
	if (held) {
		promise->drain = *held;
		return 0;
	}
	if (!check_undrained(subnet, promise->drain, "", error))
		lr_error_set(
			error, "%s is not drained",
			journal_label(subnet, promise->drain.node_guid, promise->drain.port).text);
	return -ENOENT;
}

static void take_next(struct promises *promises);

static struct copy *copy_of(const struct promises *promises)
{
	return promises->scheduler->sweep->copy;
}

/* Without a refusal, the reply waits for the sweep that carries it out. */
static void conclude(struct promises *promises, uint32_t wanted, const struct lr_error *refusal)
{
	struct promise *promise = promises->queue;

	if (refusal && promise->reply.done)
		promise->reply.done(promise->reply.context, refusal);
	else if (!refusal && promise->reply.done)
		scheduler_await(promises->scheduler, wanted, promise->reply);
	promises->queue = promise->next;
	free(promise);
	take_next(promises);
}

static void stored(void *context, const struct lr_error *refusal)
{
	struct promises *promises = context;
	struct subnet *subnet = promises->scheduler->subnet;
	const struct promise *promise = promises->queue;
	const struct intent_change *change = &promise->change;
	const char *kind = change->drains.saved_count ? "drain" : "undrain";
	/* Any sweep notices new tenants, and they need no new routes. */
	uint32_t wanted = change->kind == INTENT_TENANTS ? WANT_LOOK : WANT_PLAN;
	struct lr_error error;

	if (subnet->life == LIFE_FREEING)
		return;
	if (!refusal)
		scheduler_want(promises->scheduler, wanted);
	if (change->kind == INTENT_M_KEY && refusal) {
		loop_timer_start(promises->m_key_timer, M_KEY_RETRY_US);
		lr_error_set(&error,
			     "the configuration is in force, but no port gets its M_Key before "
			     "that is stored: %.500s",
			     refusal->text);
		/* An earlier key that comes back is stored already. */
		refusal = subnet_m_key_is_stored(subnet) ? NULL : &error;
	} else if (refusal) {
		lr_error_set(&error, "nothing was changed: %.500s", refusal->text);
		refusal = &error;
	} else if (change->kind == INTENT_TENANTS) {
		tenant_batch_journal(promise->reply.context);
	} else if (change->kind == INTENT_ROSTER) {
		attendance_note_forgotten(subnet, &change->roster.removed);
	} else if (change->kind != INTENT_M_KEY) {
		journal_event(
			subnet, LOG_NOTICE, kind, promise->drain.node_guid, promise->drain.port,
			"%s: %s", kind,
			journal_label(subnet, promise->drain.node_guid, promise->drain.port).text);
		if (change->drains.removed_count &&
		    check_undrained(subnet, promise->drain, "its own drain is removed, but ",
				    &error))
			refusal = &error;
	}
	conclude(promises, wanted, refusal);
}

static void copied(void *context)
{
	struct promises *promises = context;
	const struct copy *copy = copy_of(promises);
	struct lr_error deposed = { "another manager has been master meanwhile, and may not have "
				    "this change: repeat it at the master" };

	if (promises->queue->change.promised &&
	    (!copy->reigning ||
	     lineage_compare_promises(copy_lineage(copy), &promises->queue->stored)))
		conclude(promises, 0, &deposed);
	else
		stored(promises, NULL);
}

static void committed(void *context, const struct lr_error *refusal)
{
	struct promises *promises = context;

	if (refusal || promises->queue->change.kind == INTENT_M_KEY ||
	    promises->scheduler->subnet->life == LIFE_FREEING) {
		stored(promises, refusal);
		return;
	}
	promises->queue->stored = *copy_lineage(copy_of(promises));
	copy_await(copy_of(promises), COPY_PROMISED, copied, promises);
}

static void commit_first(void *context)
{
	struct promises *promises = context;
	struct subnet *subnet = promises->scheduler->subnet;
	struct intent_change *change = &promises->queue->change;
	struct lr_error error;
	int result = judge(subnet, promises->queue, &error);

	if (!result && change->kind != INTENT_M_KEY)
		result = copy_check_changeable(copy_of(promises), &error);
	change->promised = copy_of(promises)->reigning &&
			   (change->kind == INTENT_DRAINS || change->kind == INTENT_TENANTS);
	if (!result)
		store_commit(subnet->store, change, committed, promises);
	else
		conclude(promises, WANT_LOOK, result == -EALREADY ? NULL : &error);
}

/* It is judged by the newest state, and what holds already must be with the standbys too. */
static void take_next(struct promises *promises)
{
	if (promises->queue && promises->queue->change.kind == INTENT_M_KEY)
		commit_first(promises);
	else if (promises->queue)
		copy_await(copy_of(promises), COPY_PROMISED, commit_first, promises);
}

void promises_make(struct promises *promises, struct intent_change change,
		   struct manager_reply reply)
{
	struct promise *promise =
		lr_copy(&(struct promise){ .change = change, .reply = reply }, 1, sizeof(*promise));

	if (change.kind == INTENT_DRAINS) {
		promise->drain =
			*(change.drains.saved ? change.drains.saved : change.drains.removed);
		promise->change.drains.saved = promise->change.drains.removed = &promise->drain;
	}
	LL_APPEND(promises->queue, promise);
	if (promises->queue == promise)
		take_next(promises);
}

void promises_edit_tenant(struct promises *promises, struct tenant_edit *edit,
			  struct manager_reply reply)
{
	struct tenant_batch *batch = promises->batches ? promises->batches->prev : NULL;
	bool joins = batch && !batch->result && batch->count < TENANT_BATCH_SIZE;

	if (!joins)
		batch = tenant_batch_new(promises->scheduler->subnet, &promises->batches);
	batch->wishes[batch->count++] = (struct tenant_wish){ edit, reply, false };
	if (!joins)
		promises_make(promises, (struct intent_change){ .kind = INTENT_TENANTS },
			      (struct manager_reply){ tenant_batch_answer, batch });
}

static void keep_m_key(void *context)
{
	promises_make(context, (struct intent_change){ .kind = INTENT_M_KEY },
		      (struct manager_reply){ 0 });
}

void promises_open(struct promises *promises, struct scheduler *scheduler)
{
	promises->scheduler = scheduler;
	promises->m_key_timer = loop_timer_new(scheduler->subnet->loop, keep_m_key, promises);
	keep_m_key(promises);
}

void promises_close(struct promises *promises)
{
	for (struct promise *next; promises->queue; promises->queue = next) {
		next = promises->queue->next;
		free(promises->queue);
	}
	while (promises->batches)
		tenant_batch_free(promises->batches);
	loop_timer_free(promises->m_key_timer);
}
