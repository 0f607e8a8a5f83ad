/* A fabric whose judge looks for a loop after each write. */
#ifndef TESTS_VL_SITE_H
#define TESTS_VL_SITE_H

#include "tests/fabric/sa_scene.h"

#include <stdlib.h>
#include <string.h>

struct site {
	struct scene scene;
	struct fake_waits *waits;
	char *folder, *path;
	uint32_t emptied; /* entries, of LIDs that had a route */
	uint8_t before[32][LR_LFT_BLOCK];
};

static inline void judge_write(void *context, const struct fake_write *write)
{
	struct site *site = context;

	assert_string_equal(fake_waits_update(site->waits).text, "");
	if (write->attribute != IB_ATTR_LINEARFORWTBL || write->status || write->modifier)
		return;

	uint8_t *before = site->before[write->node - site->scene.fabric->nodes];

	for (uint32_t lid = 0; lid < LR_LFT_BLOCK; lid++)
		site->emptied += before[lid] != LR_NO_ROUTE && write->data[lid] == LR_NO_ROUTE;
	memcpy(before, write->data, LR_LFT_BLOCK);
}

static inline void write_settings(struct site *site, const char *text)
{
	free(site->path);
	site->path = test_file_write(site->folder, "opensm.conf", text);
}

static inline void recount(struct site *site)
{
	scene_recount(&site->scene);
	site->emptied = 0;
}

/* No manager runs yet. */
static inline struct site *site_open(const char *shape)
{
	struct site *site = lr_alloc(1, sizeof(*site));

	site->scene = scene_new(shape);
	site->waits = fake_waits_new(site->scene.fabric);
	site->folder = test_folder_new();
	site->scene.fabric->after_set = judge_write;
	site->scene.fabric->after_set_context = site;
	return site;
}

static inline void site_boot(struct site *site)
{
	scene_boot(&site->scene, SETTINGS("config_file", site->path));
}

static inline void site_free(struct site *site)
{
	scene_end(&site->scene);
	fake_waits_free(site->waits);
	test_folder_free(site->folder);
	free(site->path);
	free(site);
}

/* Puts the settings that were last written in force. */
static inline void take_settings(struct site *site, bool restart)
{
	recount(site);
	if (restart) {
		test_manager_stop(site->scene.sm);
		site_boot(site);
	} else {
		assert_string_equal(scene_reload(&site->scene), "");
		scene_run(&site->scene, 5);
	}
}

static inline struct fake_port *trunk(struct site *site, const char *from, const char *to)
{
	return fake_port_to(fake_node(site->scene.fabric, from), fake_node(site->scene.fabric, to));
}

static inline uint8_t transit_vl(struct site *site, uint8_t sl)
{
	return fake_vl(trunk(site, "sw1", "sw2"), trunk(site, "sw1", "sw0")->number, sl);
}

static inline uint64_t map_writes(const struct site *site)
{
	return site->scene.fabric->counts.sets[IB_ATTR_SLVL_TABLE];
}

#endif
