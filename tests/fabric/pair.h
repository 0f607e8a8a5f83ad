/* A master and its standby on the fake fabric. */
#ifndef TESTS_PAIR_H
#define TESTS_PAIR_H

#include "daemon/wiring.h"
#include "tests/fabric/sa_scene.h"
#include "tests/unit/store_rig.h"

#define KEYS "m_key", "0x5ec2e7", "sm_key", "0x5ec2e8"
#define FIRST(...) SETTINGS("sm_priority", "10", "state_dir", "a", __VA_ARGS__)
#define SECOND(...) SETTINGS("sm_priority", "5", "state_dir", "b", __VA_ARGS__)
#define PLAIN "sweep_interval", "10"
#define MGID "ff12:401b:ffff::7"

enum { BLUE = 0x10, RED = 0x11, SECOND_HOST = 31 };

/* Eight leaves with four hosts each. The scene's manager is the first. */
struct pair {
	struct scene scene;
	struct test_manager *second;
};

struct fake_port *host(const struct pair *pair, unsigned number);
void start_second(struct pair *pair, const char *const *settings);
struct pair pair_new(const char *const *first, const char *const *second);
void end_manager(struct test_manager **manager);
void pair_end(struct pair *pair);
/* Of the second manager's leaf; then lets both sides settle. */
void set_uplinks(struct pair *pair, void (*set)(struct fake_port *port));
void assert_rules(struct test_manager *master);
const struct intent *intent_of(const struct test_manager *manager);
/* What one manager says of the manager on that port. */
struct manager_record record_of(const struct test_manager *asked, const struct fake_port *port);
void assert_in_step(const struct test_manager *master, const struct test_manager *standby);
const char *edit(struct test_manager *manager, enum tenant_verb verb, uint16_t pkey,
		 const struct fake_port *port);
const char *drain_spine(struct test_manager *manager, const char *name);
void join(struct pair *pair, unsigned number);

#define ADD(manager, pkey, number)                                                                 \
	assert_string_equal(edit(manager, TENANT_ADD, pkey, host(&pair, number)), "")
#define REMOVE(manager, pkey, number)                                                              \
	assert_string_equal(edit(manager, TENANT_REMOVE_MEMBERS, pkey, host(&pair, number)), "")

#endif
