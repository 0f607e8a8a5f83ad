/* What the SA's tests on a desk share. */
#ifndef TESTS_SA_CHECK_H
#define TESTS_SA_CHECK_H

#include "tests/unit/sa_desk.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define PAIRS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define DESK_TEST(test) cmocka_unit_test_setup_teardown(test, open_desk, close_desk)

#define assert_status(desk, host, request, expected)                                               \
	assert_int_equal(desk_ask(desk, host, request).status, expected)

static inline int open_desk(void **state)
{
	*state = desk_small();
	return 0;
}

static inline int close_desk(void **state)
{
	desk_free(*state);
	return 0;
}

static inline uint64_t guid_of(const struct desk *desk, uint32_t host)
{
	return desk_host(desk, host)->guid;
}

static inline uint16_t lid_of(const struct desk *desk, uint32_t host)
{
	return desk_host(desk, host)->lid;
}

/* The number of records in an answer that must be a good one. */
static inline uint32_t count_records(struct desk *desk, uint32_t host, union sa_request request)
{
	struct sa_answer answer = desk_ask(desk, host, request);

	assert_int_equal(answer.status, 0);
	return answer.count;
}

/*
 * Only the manager is a full member of the default partition. Hosts 1 and 2 are full members of
 * 0x11, and 3 and 4 limited ones; 5 and 6 are full members of 0x22.
 */
static inline void split_with(struct desk *desk, const char *const *pairs)
{
	char *text = lr_format(
		"Default=0x7fff, ipoib : ALL=limited, SELF=full;\n"
		"Red=0x11, ipoib : %#llx=full, %#llx=full, %#llx, %#llx;\n"
		"Blue=0x22, ipoib : %#llx=full, %#llx=full;\n",
		(unsigned long long)guid_of(desk, 1), (unsigned long long)guid_of(desk, 2),
		(unsigned long long)guid_of(desk, 3), (unsigned long long)guid_of(desk, 4),
		(unsigned long long)guid_of(desk, 5), (unsigned long long)guid_of(desk, 6));

	desk_configure(desk, pairs, text, NULL);
	free(text);
}

static inline void split_into_tenants(struct desk *desk)
{
	split_with(desk, NULL);
}

static inline void settle(struct desk *desk)
{
	fake_clock_run(desk->clock, 10 * US_PER_S);
}

static inline void raise_trap(struct desk *desk, uint32_t host, uint16_t trap)
{
	uint8_t notice[SMP_DATA_SIZE] = { 0x84, 0, 0, 1 };

	number_put(notice, 4, 2, trap);
	number_put(notice, 6, 2, lid_of(desk, host));
	sa_forward_trap(desk->sa, notice);
}

/* How many Reports such a trap causes. */
static inline uint32_t reports_of(struct desk *desk, uint32_t host, uint16_t trap)
{
	settle(desk);

	uint32_t before = desk->sent_count;

	raise_trap(desk, host, trap);
	settle(desk);
	return desk->sent_count - before;
}

/* Stops the SA, and hands what it saved to the next snapshot. */
static inline void stop_and_save(struct desk *desk)
{
	struct registry saved;

	sa_export(desk->sa, &saved);
	sa_publish(desk->sa, NULL);
	sa_import(desk->sa, &saved);
	registry_free(&saved);
}

static inline void restart(struct desk *desk)
{
	stop_and_save(desk);
	sa_publish(desk->sa, desk->snapshot);
}

/* Returns the whole fabric, for desk_publish. */
static inline struct lr_topology *unplug(struct desk *desk, uint32_t host)
{
	struct lr_topology *whole = lr_topology_ref(desk->snapshot->topology);

	desk_publish(desk, desk_without(whole, host));
	return whole;
}

static inline uint16_t leaf_lid(const struct desk *desk, uint32_t host)
{
	const struct lr_topology *topology = desk->snapshot->topology;

	return topology->ends[topology->first_end[desk_host(desk, host)->sw]].lid;
}

#endif
