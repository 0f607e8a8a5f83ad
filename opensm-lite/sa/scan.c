#include "sa/scan.h"

#include "sa/client.h"
#include "sa/ports.h"
#include "sa/trust.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
	SLICE_WORK = 4096,     /* a few hundred microseconds */
	WORK_PER_REQUEST = 64, /* the work that counts as one request against the rate limit */
	MOST_RUNNING = 8,      /* bounds the memory in unfinished answers */
	MOST_WAITING = 4096,
	MOST_PER_CLIENT = 64,
};

/* A query that outlives the call which brought it. */
struct scan {
	struct query query;
	const struct table *table;
	struct client *client;
	struct mad_address from;
	uint64_t visited;
	bool planned;
	struct scan *prev, *next;
	uint8_t mad[];
};

static size_t answer_length(const struct query *query)
{
	return SA_HEADER_SIZE + (size_t)query->record_count * query->table->stride;
}

static void grow_answer(struct query *query)
{
	uint8_t *longer = query->answer == query->short_answer ? NULL : query->answer;

	query->capacity *= 4;
	query->answer = lr_resize(longer, query->capacity, 1);
	if (!longer)
		memcpy(query->answer, query->short_answer, MAD_SIZE);
}

void query_offer(struct query *query, const uint8_t *record)
{
	size_t stride = query->table->stride;
	size_t length = answer_length(query);

	query->work++;
	if (query->status != SA_OK ||
	    (query->compared &&
	     !message_matches(record, query->request.data, query->selected, stride)))
		return;
	if (query->single && query->record_count) {
		query->status = SA_TOO_MANY_RECORDS;
		return;
	}
	if (length + stride > SCAN_ANSWER_LIMIT) {
		query->status = SA_NO_RESOURCES;
		return;
	}
	if (length + stride > query->capacity)
		grow_answer(query);
	memcpy(query->answer + length, record, stride);
	query->record_count++;
}

static uint16_t plan_ends(struct query *query, bool named, uint32_t end)
{
	if (!named)
		query->units = (struct span){ 0, query->request.sa->snapshot->topology->end_count };
	else if (end != LR_NONE)
		query->units = (struct span){ end, 1 };
	return SA_OK;
}

uint16_t query_plan_by_lid(struct query *query)
{
	const struct request *request = &query->request;

	query->compared &= ~COMPONENT(0);
	return plan_ends(query, request_has(request, COMPONENT(0)),
			 port_by_lid(request->sa, get_be16(request->data)));
}

uint16_t query_plan_by_gid(struct query *query, uint64_t component, size_t at)
{
	const struct request *request = &query->request;

	return plan_ends(query, request_has(request, component),
			 port_by_guid(request->sa, get_be64(request->data + at + GID_GUID_AT)));
}

static void query_begin(struct query *query, const struct request *request,
			const struct table *table)
{
	*query = (struct query){
		.request = *request,
		.table = table,
		.compared = request->mask,
		.single = request->mad[SA_METHOD_AT] == UMAD_METHOD_GET,
		.answer = query->short_answer,
		.capacity = MAD_SIZE,
	};
	query->status = table->plan(query);
	if (query->compared)
		message_select(table->widths, query->compared, query->selected);
}

static uint64_t visit_count(const struct query *query)
{
	if (query->status != SA_OK)
		return 0;
	return (uint64_t)query->units.count * LR_MAX(query->others.count, 1);
}

/* Visits units from `*visited` on, for one slice. Returns whether the query is complete. */
static bool query_advance(struct query *query, uint64_t *visited)
{
	uint32_t row = LR_MAX(query->others.count, 1);

	for (query->work = 0; *visited < visit_count(query) && query->work < SLICE_WORK;
	     (*visited)++, query->work++)
		query->table->visit(query, query->units.first + *visited / row,
				    query->others.first + *visited % row);
	if (query->work >= WORK_PER_REQUEST)
		client_charge(&query->request, query->work / WORK_PER_REQUEST);
	return *visited >= visit_count(query);
}

static void query_clear(struct query *query)
{
	if (query->answer != query->short_answer)
		free(query->answer);
	query->answer = NULL;
}

static void query_answer(struct query *query)
{
	const struct request *request = &query->request;

	if (query->status == SA_ANSWER_LATER)
		return;
	if (query->status == SA_OK && query->single && !query->record_count)
		query->status = SA_NO_RECORDS;
	if (query->status == SA_NO_RESOURCES) {
		request->sa->counters.throttled++;
		client_complain(request->sa, request->end, COMPLAINT_SIZE,
				"asked the SA for a table of more than %d MiB, which is refused",
				SCAN_ANSWER_LIMIT >> 20);
	}
	if (query->status == SA_OK)
		client_send(request, SA_OK, query->answer, query->table->stride,
			    query->single ? MAD_SIZE : answer_length(query));
	else
		client_answer(request, query->status, NULL, 0);
}

/* A requester has one scan running at a time, so that it cannot take every place. */
static void admit_waiting(struct sa *sa)
{
	struct scan *scan;
	struct scan *following;

	DL_FOREACH_SAFE (sa->waiting, scan, following) {
		if (sa->running_count == MOST_RUNNING)
			break;
		if (scan->client->scan_running)
			continue;
		DL_DELETE(sa->waiting, scan);
		sa->waiting_count--;
		DL_APPEND(sa->running, scan);
		sa->running_count++;
		scan->client->scan_running = true;
	}
	if (sa->running && !loop_timer_pending(sa->scan_timer))
		loop_timer_start(sa->scan_timer, 0);
}

static bool is_retry(const struct scan *list, const struct request *request)
{
	for (; list; list = list->next)
		if (list->from.lid == request->from->lid && list->from.qp == request->from->qp &&
		    !memcmp(list->mad, request->mad, MAD_HEADER_SIZE))
			return true;
	return false;
}

static void enqueue(const struct request *request, const struct table *table)
{
	struct sa *sa = request->sa;
	struct client *client = sa_client(request);

	if (client->scans && (is_retry(sa->running, request) || is_retry(sa->waiting, request)))
		return;
	if (client->scans == MOST_PER_CLIENT || sa->waiting_count == MOST_WAITING) {
		sa->counters.throttled++; /* in silence, as for the rate limit */
		return;
	}

	struct scan *scan = lr_alloc(1, sizeof(*scan) + request->length);

	scan->table = table;
	scan->client = client;
	scan->query.request = request_copy(request, &scan->from, scan->mad, request->length);
	client->scans++;
	DL_APPEND(sa->waiting, scan);
	sa->waiting_count++;
	admit_waiting(sa);
}

void scan_start(const struct request *request, const struct table *table)
{
	struct query query;
	uint64_t visited = 0;

	query_begin(&query, request, table);
	if (visit_count(&query) > 1) {
		enqueue(request, table);
		return;
	}
	query_advance(&query, &visited);
	query_answer(&query);
	query_clear(&query);
}

static void scan_free(struct scan *scan)
{
	scan->client->scans--;
	query_clear(&scan->query);
	free(scan);
}

/* Returns whether the scan is over. */
static bool scan_advance(struct scan *scan)
{
	if (!scan->planned) {
		struct request request = scan->query.request;

		if (!trust_identify(&request))
			return true;
		query_clear(&scan->query);
		query_begin(&scan->query, &request, scan->table);
		scan->visited = 0;
		scan->planned = true;
	}
	if (!query_advance(&scan->query, &scan->visited))
		return false;
	query_answer(&scan->query);
	return true;
}

void scan_run_slice(void *context)
{
	struct sa *sa = context;
	struct scan *scan = sa->running;

	DL_DELETE(sa->running, scan);
	if (scan_advance(scan)) {
		sa->running_count--;
		scan->client->scan_running = false;
		scan_free(scan);
	} else {
		DL_APPEND(sa->running, scan);
	}
	admit_waiting(sa);
}

void scan_restart_all(struct sa *sa)
{
	for (struct scan *scan = sa->running; scan; scan = scan->next)
		scan->planned = false;
}

void scan_drop_all(struct sa *sa)
{
	DL_CONCAT(sa->running, sa->waiting);
	while (sa->running) {
		struct scan *scan = sa->running;

		sa->running = scan->next;
		scan->client->scan_running = false;
		scan_free(scan);
	}
	sa->waiting = NULL;
	sa->running_count = 0;
	sa->waiting_count = 0;
	loop_timer_stop(sa->scan_timer);
}
