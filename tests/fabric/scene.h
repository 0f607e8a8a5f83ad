/* A fake fabric with one manager, and the assertions that every scenario makes. */
#ifndef TESTS_SCENE_H
#define TESTS_SCENE_H

#include "tests/fabric/harness.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

struct scene {
	struct fake_fabric *fabric;
	struct fake_port *home; /* the manager's port: that of node00000, unless the test says */
	struct test_manager *sm;
};

struct scene scene_new(const char *shape);
struct scene scene_from_text(const char *text);
/* Checks that no rule of the hardware was broken, and frees everything. */
void scene_end(struct scene *scene);

/* Starts the manager, and asserts that the subnet comes up and works. */
void scene_boot(struct scene *scene, const char *const *pairs);
/* Starts it, and gives it time without expecting anything. */
void scene_start_and_run(struct scene *scene, const char *const *pairs);
void scene_assert_works(struct scene *scene);
/* That the log and the tables stay as they are through several periodic sweeps and audits. */
void scene_assert_at_rest(struct scene *scene);
/* That so many hosts are Active, and reach each other by the tables that the switches hold. */
void scene_assert_hosts_talk(const struct scene *scene, uint32_t count);
/* That the one trouble or limitation is of that node, says `text`, and was logged once. */
void scene_assert_names_only(const struct scene *scene, const char *name, const char *text);
/* As SIGHUP. Returns the error, or "". */
const char *scene_reload(struct scene *scene);
void scene_run(struct scene *scene, uint32_t seconds);
/* Zeroes the fabric's counts of SMPs. */
void scene_recount(struct scene *scene);

/* Troubles and limitations. */
uint32_t scene_findings(const struct scene *scene);
uint32_t scene_log_count(const struct scene *scene, const char *text);
/* How many LFT entries send to that cable, at both its ends. */
uint32_t scene_routes_over(struct fake_port *port);
/* A digest of every port's LID, and one of every LFT entry in use. */
uint64_t scene_lids(const struct scene *scene);
uint64_t scene_tables(const struct scene *scene);

#endif
