/* Images as bytes, with rows made from the store's own lists, so that a new table is tried too. */
#include "store/image.h"

#include "store/db.h"
#include "tests/unit/store_rig.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 200, MOST_ROWS = 12 };

static const struct image no_image;

static void fill_row(const struct table *table, char *row, unsigned *seed)
{
	memset(row, 0, table->row_size);
	for (size_t c = 0; c < table->column_count; c++) {
		const struct column *column = &table->columns[c];
		size_t length = 1 + rand_r(seed) % column->size;

		for (size_t i = 0; i < length; i++)
			row[column->offset + i] =
				(char)(column->type == AS_TEXT	 ? 'a' + rand_r(seed) % 2
				       : column->type == AS_BOOL ? rand_r(seed) % 2
								 : rand_r(seed));
		if (column->type == AS_TEXT)
			row[column->offset + column->size - 1] = '\0';
	}
}

/* Some rows are new, and some the base's, in any order. */
static void fill_list(const struct intent_list *list, void *owner, const void *base, unsigned *seed)
{
	size_t size = list->table->row_size;
	uint32_t held = base ? intent_list_count(list, base) : 0, wanted = rand_r(seed) % MOST_ROWS;
	uint32_t count = 0, next = 0;
	char *rows = lr_alloc(MOST_ROWS, size);

	for (int tries = 0; count < wanted && tries < 1000; tries++) {
		next = rand_r(seed) % 4 ? next + 1 : (uint32_t)rand_r(seed);
		if (held && rand_r(seed) % 4)
			memcpy(rows + count * size,
			       (char *)intent_list_rows(list, base) + next % held * size, size);
		else
			fill_row(list->table, rows + count * size, seed);
		count += !list->is_sound || list->is_sound(rows, count + 1);
	}
	intent_list_set(list, owner, rows, count);
}

static struct image make_image(const struct image *base, unsigned *seed)
{
	struct image image = { intent_new(), .confidential = true };
	struct registry *registry = &image.registry;

	for (const struct intent_list *list = intent_lists; list->table; list++)
		fill_list(list, image.intent, base->intent, seed);
	for (const struct intent_list *list = registry_lists; list->table; list++)
		fill_list(list, registry, &base->registry, seed);
	if (!registry->group_count)
		registry->member_count = 0;
	for (uint32_t g = 0; g < registry->group_count; g++) {
		registry->groups[g].first_member = g ? registry->member_count : 0;
		registry->groups[g].member_count = g ? 0 : registry->member_count;
	}
	return image;
}

static void assert_same_lists(const struct intent_list *list, const void *a, const void *b)
{
	for (; list->table; list++) {
		uint32_t count = intent_list_count(list, a);

		assert_int_equal(count, intent_list_count(list, b));
		if (count)
			assert_memory_equal(intent_list_rows(list, a), intent_list_rows(list, b),
					    count * list->table->row_size);
	}
}

static struct image carry(const struct image *image, const struct image *base)
{
	struct image received;
	size_t size;
	uint8_t *bytes = image_encode(image, base, &size);

	assert_int_equal(image_decode(bytes, size, base, &received), 0);
	free(bytes);
	return received;
}

static void every_list_arrives_whole_or_as_a_difference(void **state)
{
	struct image base = { 0 };
	unsigned seed = 1;

	(void)state;
	for (int round = 0; round < ROUNDS; round++) {
		struct image image = make_image(&base, &seed), received = carry(&image, &base);
		struct intent *merged =
			image_merge(&received, image.intent, TAKE_PROMISES | TAKE_THE_REST);
		struct intent *adopted = intent_apply(
			intent_new(), &(struct intent_change){ INTENT_COPY, .copy = merged });

		assert_same_lists(intent_lists, image.intent, adopted);
		assert_same_lists(registry_lists, &image.registry, &received.registry);
		intent_unref(adopted);
		intent_unref(merged);
		image_clear(&image);
		image_clear(&base);
		base = received;
	}
	image_clear(&base);
}

static size_t count_columns(const struct intent_list *list, const char *table)
{
	while (list->table && strcmp(list->table->name, table) != 0)
		list++;
	return list->table ? list->table->column_count : 0;
}

static void every_table_travels_but_keys_and_history(void **state)
{
	struct db db;

	(void)state;
	db_open(&db, ":memory:", SQLITE_OPEN_READWRITE, NULL);
	schema_upgrade(&db, 0);

	/* The position of a row in a list, and the mgid of a member, follow from the order. */
	sqlite3_stmt *tables = db_prepare(
		&db,
		"SELECT t.name, count(*) - (t.name IN ('switch_order', 'members')) + (t.name = "
		"'groups') "
		"FROM sqlite_master t, pragma_table_info(t.name) WHERE t.type = 'table' AND t.name "
		"NOT IN ('m_keys', 'meta', 'nodes', 'ports', 'cables', 'events', 'counters') GROUP "
		"BY 1");

	while (db_step(&db, tables)) {
		const char *name = (const char *)sqlite3_column_text(tables, 0);

		if (count_columns(intent_lists, name) + count_columns(registry_lists, name) !=
		    (size_t)sqlite3_column_int(tables, 1))
			fail_msg("the table %s does not travel whole", name);
	}
	assert_int_equal(db.code, 0);
	sqlite3_finalize(tables);
	db_close(&db);
}

static void keys_stay_at_home_and_tenants_need_private_ones(void **state)
{
	struct tenant_record tenant = { .pkey = 0x10 };
	struct service_record service = { .wire = { [32] = 7, [47] = 7, [48] = 'a' } };
	struct registry registry = { .services = &service, .service_count = 1 };
	struct intent *intent = intent_apply(
		intent_new(), &(struct intent_change){ INTENT_M_KEY, .m_key.secret = 0x5ec2e7 });

	(void)state;
	intent = intent_apply(
		intent, &(struct intent_change){
				INTENT_TENANTS,
				.tenants = &(struct tenants){ .count = 1, .records = &tenant } });
	for (int confidential = 0; confidential <= 1; confidential++) {
		struct image image = image_new(intent, &registry, confidential);
		struct image received = carry(&image, &no_image);
		const uint8_t *wire = received.registry.services[0].wire;

		assert_int_equal(received.intent->m_key_count, 0);
		assert_int_equal(received.intent->tenant_count, confidential);
		assert_true(wire[32] == 7 * confidential && wire[47] == wire[32] &&
			    wire[48] == 'a');
		image_clear(&received);
		image_clear(&image);
	}
	intent_unref(intent);
}

#define DECODE(text) image_decode((const uint8_t *)(text), sizeof(text) - 1, &no_image, &image)

static void other_schemas_are_understood_and_nonsense_is_refused(void **state)
{
	struct image image;

	(void)state;
	assert_int_equal(DECODE("\1\3new\1\1x\0\2\0\2hi\3\11\0"
				"\6drains\2\3why\0\4port\1\4\0\1?\12\1\0\3\0"),
			 0);
	assert_true(image.intent->drain_count == 2 && image.intent->drains[0].port == 5 &&
		    image.intent->drains[1].port == 3);
	image_clear(&image);
	assert_int_equal(DECODE("\1\6drains\1\4port\1\3\0\0"), -EBADMSG);  /* not in the base */
	assert_int_equal(DECODE("\1\6drains\1\4port\1\4\2"), -EBADMSG);	   /* cut short */
	assert_int_equal(DECODE("\1\6leases\1\3lmc\1\2\2\0"), -EBADMSG);   /* LID 0 */
	assert_int_equal(DECODE("\1\7members\1\4guid\1\2\2\0"), -EBADMSG); /* of no group */
	assert_null(image.intent);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_list_arrives_whole_or_as_a_difference),
		cmocka_unit_test(every_table_travels_but_keys_and_history),
		cmocka_unit_test(keys_stay_at_home_and_tenants_need_private_ones),
		cmocka_unit_test(other_schemas_are_understood_and_nonsense_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
