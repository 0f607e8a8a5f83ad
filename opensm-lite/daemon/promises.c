#include "daemon/promises.h"

#include "daemon/keys.h"
#include "daemon/maintenance.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

#define M_KEY_RETRY_US (5 * US_PER_S)

struct promise {
	struct promise *next;
	struct intent_change change;
	struct drain_order order;
	struct manager_reply reply;
	struct lineage stored; /* of the intent that it made */
};

/* Returns 0 if it is to be stored, -EALREADY if it holds as it is, or why it is refused. */
static int judge(struct subnet *subnet, struct promise *promise, struct lr_error *error)
{
	struct intent_change *change = &promise->change;
	const struct intent *intent = store_intent(subnet->store);

	if (change->kind == INTENT_TENANTS)
		return tenant_batch_judge(promise->reply.context, change, error);
	if (change->kind == INTENT_ROSTER) {
		promise->order = attendance_end_drains(intent, &change->roster.removed);
		change->drains = drain_order_change(&promise->order).drains;
		return roster_change_is_empty(&change->roster) ? -EALREADY : 0;
	}
	if (change->kind == INTENT_M_KEY) {
		change->m_key = subnet_m_key(subnet);
		return m_key_equal(change->m_key, intent->m_keys[0]) ? -EALREADY : 0;
	}

	int result = maintenance_judge(subnet, &promise->order, error);

	*change = drain_order_change(&promise->order);
	return result;
}

static void promise_free(struct promise *promise)
{
	free(promise->order.drains);
	free(promise);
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
	else if (promise->reply.done && promise->change.kind == INTENT_M_KEY)
		scheduler_await(promises->scheduler, wanted, promise->reply);
	else if (promise->reply.done)
		scheduler_await_promise(promises->scheduler, wanted, promise->reply);
	promises->queue = promise->next;
	promise_free(promise);
	take_next(promises);
}

static void stored(void *context, const struct lr_error *refusal)
{
	struct promises *promises = context;
	struct subnet *subnet = promises->scheduler->subnet;
	const struct promise *promise = promises->queue;
	const struct intent_change *change = &promise->change;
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
		attendance_note_forgotten(subnet, &change->roster.removed, promise->order.count);
	} else if (change->kind == INTENT_DRAINS &&
		   maintenance_conclude(subnet, &promise->order, &error)) {
		refusal = &error;
	}
	conclude(promises, wanted, refusal);
}

static void copied(void *context)
{
	struct promises *promises = context;
	const struct copy *copy = copy_of(promises);

	if (promises->queue->change.promised &&
	    (!copy->reigning ||
	     lineage_compare_promises(copy_lineage(copy), &promises->queue->stored)))
		conclude(promises, 0, &copy_deposed);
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
			   (promises->queue->order.count || change->kind == INTENT_TENANTS);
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

static void enqueue(struct promises *promises, struct promise wanted)
{
	struct promise *promise = lr_copy(&wanted, 1, sizeof(*promise));

	LL_APPEND(promises->queue, promise);
	if (promises->queue == promise)
		take_next(promises);
}

void promises_make(struct promises *promises, struct intent_change change,
		   struct manager_reply reply)
{
	enqueue(promises, (struct promise){ .change = change, .reply = reply });
}

void promises_change_drains(struct promises *promises, struct drain_order order,
			    struct manager_reply reply)
{
	order.drains = lr_copy(order.drains, order.count, sizeof(*order.drains));
	for (uint32_t i = 0; i < order.count; i++)
		order.drains[i].since_ms = loop_wall_ms(promises->scheduler->subnet->loop);
	enqueue(promises,
		(struct promise){ .change.kind = INTENT_DRAINS, .order = order, .reply = reply });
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
		promise_free(promises->queue);
	}
	while (promises->batches)
		tenant_batch_free(promises->batches);
	loop_timer_free(promises->m_key_timer);
}
