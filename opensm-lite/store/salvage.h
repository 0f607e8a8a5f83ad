/* Finds damage in a file, and reads what is left. Private to store/. */
#ifndef STORE_SALVAGE_H
#define STORE_SALVAGE_H

#include "store/db.h"

/* Sets of tables, with a bit for each. */
enum {
	TABLES_LEASES = 1,
	TABLES_INTENT = 0x7fff001f,
	TABLES_REGISTRY = 0x1f << 5,
	TABLES_TOPOLOGY = 0x7 << 10,
	TABLES_META = 1 << 13,
	TABLES_COUNTERS = 1 << 15,
	TABLES_ALL = 0x7fffffff,
};

/* Reads each of their pages from the disk, so that `db` fails if one is damaged. */
void salvage_check(struct db *db, uint32_t tables);
/* Copies each row that can be read, as far as `to` has room. Returns the tables that fell short. */
uint32_t salvage_tables(struct db *from, struct db *to, uint32_t tables);
/* Gives a file of ours that has lost a page of its schema, such as the first, a new one. */
void salvage_schema(const char *path);
/* Their names, with commas between. */
void salvage_name_tables(uint32_t tables, char *text, size_t size);

#endif
