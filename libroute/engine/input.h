/* Presents a topology to engines. */
#ifndef LIBROUTE_INPUT_H
#define LIBROUTE_INPUT_H

#include "libroute/engine/route.h"
#include "libroute/search/search.h"

/* Memory that is freed all at once. */
struct lr_pool {
	void **blocks;
	uint32_t count;
	uint32_t capacity;
};

void *lr_pool_alloc(struct lr_pool *pool, size_t count, size_t size); /* zeroed */
void *lr_pool_keep(struct lr_pool *pool, void *block);
void lr_pool_clear(struct lr_pool *pool);

enum { LR_TABLE_COUNT = LR_TABLE_BACKBONE + 1 };

/* One routing problem, which any number of engines may try. It borrows from the request. */
struct lr_job {
	const struct lr_route_request *request;
	struct lr_input input;
	const uint32_t *dest_end; /* [input.dest_count]: ends without a LID are no destinations */
	const void *installed[LR_TABLE_COUNT]; /* as the engine would return them; or NULL */
	bool repairing;
	struct lr_pool pool;
};

/* The topology is one subnet, with at least one switch. Fails if a switch has no LID. */
int lr_job_init(struct lr_job *job, const struct lr_route_request *request, struct lr_error *error);
void lr_job_clear(struct lr_job *job);

size_t lr_table_bytes(const struct lr_job *job, uint32_t which);
/* Lets the input show what `installed` holds. */
void lr_job_show_installed(struct lr_job *job);
/* `table`, the path LIDs or SLs of `routes`, by the job's destinations. The job owns the result. */
const uint8_t *lr_job_paths(struct lr_job *job, const struct lr_routes *routes,
			    const uint8_t *table);
/* For a search in `lft`, which is cancelled with the job. */
struct lr_search_setup lr_job_search_setup(const struct lr_job *job, uint8_t *lft);

bool lr_job_cancelled(const struct lr_job *job);
void lr_job_log(const struct lr_job *job, uint32_t level, const char *format, ...) LR_PRINTF(3, 4);
void lr_job_progress(const struct lr_job *job, const char *stage, uint32_t done, uint32_t total);

/* The data VLs that both ends of the cable on a port have. */
uint8_t lr_cable_vls(const struct lr_topology *topology, const struct lr_port *port);

#endif
