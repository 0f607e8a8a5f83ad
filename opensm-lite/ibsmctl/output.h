/* Messages, colour, tables, progress and JSON. */
#ifndef IBSMCTL_OUTPUT_H
#define IBSMCTL_OUTPUT_H

#include "command/render.h"
#include "ibsmctl/command.h"
#include "libroute/topology/host_list.h"

/* "ibsmctl: ..." on standard error, as clean text. */
void print_message(const char *format, ...) LR_PRINTF(1, 2);

enum colour { PLAIN, BOLD, GREEN, YELLOW, RED };

/* To standard output; coloured only on a terminal, and not under NO_COLOR. */
void print_coloured(enum colour colour, const char *format, ...) LR_PRINTF(2, 3);

/* "" for one and "s" for any other number. */
const char *plural(uint64_t count);

/* Adds the host of a node or port as JSON has them. False if that is no host's adapter. */
bool list_host_of(struct lr_host_list *list, const json_t *place);
/* A line with the list between two texts, unless the list is empty. Empties it. */
void print_hosts(const char *before, struct lr_host_list *list, const char *after);

/* "1.25 GB". */
struct lr_label bytes_label(double bytes);

struct table;

/* Tabs separate the headings; a column whose heading starts with '>' is aligned to the right. */
struct table *table_new(const char *headings);
/* Tabs separate the cells, which are clean text. */
void table_row(struct table *table, enum colour colour, const char *format, ...) LR_PRINTF(3, 4);
/* Orders the rows by their text, with leaf9 before leaf10. */
void table_sort(struct table *table);
/* Frees the table. One without rows prints nothing. */
void table_print(struct table *table);

/* A line on standard error, if that is a terminal and the work takes a while. */
struct progress {
	double next_update;
	bool shown;
};
void progress_start(struct progress *progress);
void progress_show(void *progress, const char *stage, uint32_t done, uint32_t total);
void progress_erase(struct progress *progress);

/* Takes the reference. */
void print_json(struct call *call, json_t *value);

/* "Fabric   3 switches, 5 end ports (4 hosts), 9 cables", from json_add_counts. */
void print_counts(const json_t *object);

/* Has `write_text` fill the file that --out names, or standard output. Returns EXIT_*. */
int write_output(struct call *call, void (*write_text)(FILE *file, const void *context),
		 const void *context);
int write_fabric(struct call *call, const struct lr_topology *topology,
		 void (*write_text)(FILE *file, const struct lr_topology *topology));

#endif
