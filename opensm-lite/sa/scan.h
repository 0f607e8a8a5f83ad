/*
 * Get, GetTable and GetMulti. A query is a scan over numbered units, such as ports or pairs of
 * ports, each of which offers its records. A long scan runs in short slices, between other
 * requests.
 */
#ifndef SA_SCAN_H
#define SA_SCAN_H

#include "sa/state.h"

/* The most that one answer holds, in bytes. */
enum { SCAN_ANSWER_LIMIT = 16 << 20 };

struct query {
	struct request request;
	const struct table *table;
	uint64_t compared; /* the components that a record must equal; at first, all of the mask */
	struct span units;
	struct span others; /* with a count, each unit is visited once for each of these */
	bool single;	    /* a Get */
	uint16_t status;
	uint32_t work; /* about one for each record offered */
	uint32_t record_count;
	uint8_t *answer; /* the header and the records */
	size_t capacity;
	uint8_t selected[SA_DATA_SIZE];
	uint8_t short_answer[MAD_SIZE];
};

/* One attribute of the SA. Operations that it lacks are NULL. */
struct table {
	uint16_t attribute;
	uint16_t stride;	/* the record's size, rounded up to 8 bytes */
	const uint16_t *widths; /* of its components, in bits, up to a 0 */
	/* Chooses the units, and may take components out of `compared`. Returns a status. */
	uint16_t (*plan)(struct query *query);
	void (*visit)(struct query *query, uint32_t unit, uint32_t other);
	/* These return a status, and fill in the zeroed `record` for the answer. */
	uint16_t (*set)(const struct request *request, uint8_t *record);
	uint16_t (*remove)(const struct request *request, uint8_t *record);
};

/* Adds the record, of the table's stride, to the answer if it matches the query. */
void query_offer(struct query *query, const uint8_t *record);

/*
 * A plan for records that begin with a LID, which is component 0: the units are all ends, or the
 * one that owns the LID. Any LID of a port's range names it.
 */
uint16_t query_plan_by_lid(struct query *query);
/* The same for the GID at that offset, which stays among the compared components. */
uint16_t query_plan_by_gid(struct query *query, uint64_t component, size_t at);

/* Answers now or later. */
void scan_start(const struct request *request, const struct table *table);
void scan_run_slice(void *context);
/* Starts the running scans again, because the units or the rights to them have changed. */
void scan_restart_all(struct sa *sa);
void scan_drop_all(struct sa *sa);

#endif
