#include "daemon/handover.h"

/* A master first ends its sweep, which may route a large fabric. */
#define PATIENCE_US (60 * US_PER_S)

static void give_up(void *context)
{
	struct handover *handover = context;

	loop_timer_stop(handover->timer);
	ha_keep_rank(handover->subnet->ha);
	handover->reply.done(
		handover->reply.context,
		&(struct lr_error){
			"no standby has taken over with our state: see ibsmctl status" });
}

void handover_open(struct handover *handover)
{
	handover->timer = loop_timer_new(handover->subnet->loop, give_up, handover);
}

void handover_close(struct handover *handover)
{
	loop_timer_free(handover->timer);
}

void handover_request(struct handover *handover, struct manager_reply reply)
{
	struct lr_error error = { "a handover is under way" };

	if (loop_timer_pending(handover->timer) || ha_step_aside(handover->subnet->ha, &error)) {
		reply.done(reply.context, &error);
		return;
	}
	handover->reply = reply;
	handover->given_way = false;
	loop_timer_start(handover->timer, PATIENCE_US);
}

void handover_watch(struct handover *handover, const struct manager_record *records, uint32_t count)
{
	if (!loop_timer_pending(handover->timer))
		return;
	if (is_master(handover->subnet)) {
		if (handover->given_way)
			give_up(handover);
		return;
	}
	handover->given_way = true;
	while (count && records[count - 1].state != SM_MASTER)
		count--;
	if (!count || copy_master_is_catching_up(handover->copy))
		return;
	loop_timer_stop(handover->timer);
	handover->reply.done(handover->reply.context, NULL);
}
