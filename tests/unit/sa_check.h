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
static inline void split_into_tenants(struct desk *desk)
{
	char *text = lr_format(
		"Default=0x7fff, ipoib : ALL=limited, SELF=full;\n"
		"Red=0x11, ipoib : %#llx=full, %#llx=full, %#llx, %#llx;\n"
		"Blue=0x22, ipoib : %#llx=full, %#llx=full;\n",
		(unsigned long long)guid_of(desk, 1), (unsigned long long)guid_of(desk, 2),
		(unsigned long long)guid_of(desk, 3), (unsigned long long)guid_of(desk, 4),
		(unsigned long long)guid_of(desk, 5), (unsigned long long)guid_of(desk, 6));

	desk_configure(desk, NULL, text, NULL);
	free(text);
}

#endif
