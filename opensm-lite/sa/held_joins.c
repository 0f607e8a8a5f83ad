#include "sa/held_joins.h"

#include "sa/client.h"

#include <utlist.h>

enum {
	LONGEST_WAIT_US = 100000, /* far below any host's timeout, however long a sweep takes */
	MOST_HELD = 1024,
	/* A host that makes many joins, each after the last one's answer, would crawl. */
	MOST_OF_A_PORT_IN_A_SECOND = 8,
};

struct held_join {
	struct request request;
	struct mad_address from;
	uint8_t mad[MAD_SIZE];
	uint8_t record[SA_DATA_SIZE];
	size_t stride;
	uint64_t tree_change, due_us;
	struct held_join *prev, *next;
};

bool held_joins_add(const struct request *request, const uint8_t *record, size_t stride)
{
	struct sa *sa = request->sa;
	struct client *client = sa_client(request);
	uint64_t now_us = loop_now_us(sa->loop);
	uint32_t second = now_us / US_PER_S;

	if (client->held_second != second)
		client->held_joins = 0;
	client->held_second = second;
	if (sa->joins_may_not_wait || sa->held_join_count == MOST_HELD ||
	    client->held_joins == MOST_OF_A_PORT_IN_A_SECOND)
		return false;

	struct held_join *held = lr_alloc(1, sizeof(*held));

	held->request = request_copy(request, &held->from, held->mad, MAD_SIZE);
	memcpy(held->record, record, stride);
	held->stride = stride;
	held->tree_change = sa->tree_changes;
	held->due_us = now_us + LONGEST_WAIT_US;
	if (!sa->held_joins)
		loop_timer_start(sa->held_join_timer, LONGEST_WAIT_US);
	DL_APPEND(sa->held_joins, held);
	sa->held_join_count++;
	client->held_joins++;
	return true;
}

static void drop_first(struct sa *sa)
{
	struct held_join *held = sa->held_joins;

	DL_DELETE(sa->held_joins, held);
	sa->held_join_count--;
	free(held);
}

void sa_trees_written(struct sa *sa, uint64_t tree_changes)
{
	uint64_t now_us = loop_now_us(sa->loop);

	while (sa->held_joins) {
		const struct held_join *held = sa->held_joins;

		if (held->tree_change > tree_changes && held->due_us > now_us) {
			loop_timer_start(sa->held_join_timer, held->due_us - now_us);
			return;
		}
		client_answer(&held->request, SA_OK, held->record, held->stride);
		drop_first(sa);
	}
	loop_timer_stop(sa->held_join_timer);
}

void sa_let_joins_wait(struct sa *sa, bool may_wait)
{
	sa->joins_may_not_wait = !may_wait;
	if (!may_wait)
		sa_trees_written(sa, UINT64_MAX);
}

uint64_t sa_tree_changes(const struct sa *sa)
{
	return sa->tree_changes;
}

void held_joins_release(void *context)
{
	sa_trees_written(context, 0);
}

void held_joins_drop_all(struct sa *sa)
{
	while (sa->held_joins)
		drop_first(sa);
	loop_timer_stop(sa->held_join_timer);
}
