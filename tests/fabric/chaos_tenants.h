/* The tenants of a chaos test: random edits, and which port may hold which P_Key after them. */
#ifndef TESTS_CHAOS_TENANTS_H
#define TESTS_CHAOS_TENANTS_H

#include "tests/fabric/harness.h"

struct chaos_tenants;

/* Where managers run, by seat: each is NULL while none does. */
struct chaos_seats {
	struct test_manager **const *running;
	uint32_t count;
	bool durable; /* their databases outlive them */
};

struct chaos_tenants *chaos_tenants_new(struct fake_fabric *fabric, struct chaos_seats seats);
/* After the managers. Returns how many edits were acknowledged with every standby in step. */
uint32_t chaos_tenants_free(struct chaos_tenants *tenants);

/* Asks that manager for an edit, and says which. */
struct lr_error chaos_tenants_edit(struct chaos_tenants *tenants, struct test_manager *manager);

/* Each says what is wrong, or "". */
struct lr_error chaos_tenants_check_write(struct chaos_tenants *tenants,
					  const struct fake_write *write);
/* The ports of a subnet at rest, and its standbys, agree with its master, which has lost nothing.
 */
struct lr_error chaos_tenants_check_rest(const struct chaos_tenants *tenants,
					 const struct test_manager *master,
					 struct fake_port *const *ends, uint32_t count);

#endif
