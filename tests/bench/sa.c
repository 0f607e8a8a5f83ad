/* PathRecord answers a second, on one core and without the transport. */
#include "tests/unit/sa_desk.h"

#include <err.h>
#include <stdlib.h>
#include <time.h>

enum { PATH_REQUESTS = 2000000, RDMA_CM_PATH = 0x780f };

static double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

static const struct lr_end *random_host(const struct lr_topology *topology, unsigned short seed[3])
{
	for (;;) {
		const struct lr_end *end = &topology->ends[nrand48(seed) % topology->end_count];

		if (end->kind == LR_DEST_HOST)
			return end;
	}
}

/* Between random hosts, with no transport; making the requests is part of the time. */
static void measure_paths(const char *shape)
{
	struct desk *desk = desk_new(NULL);
	unsigned short seed[3] = { 1 };

	desk_publish(desk, desk_fabric(shape, 0));

	const struct lr_topology *topology = desk->snapshot->topology;
	union sa_request request = request_path(RDMA_CM_PATH, 0, 0);
	double start = cpu_seconds();

	for (uint32_t i = 0; i < PATH_REQUESTS; i++) {
		const struct lr_end *from = random_host(topology, seed);
		const struct lr_end *to = random_host(topology, seed);

		request.path.sgid.global.interface_id = htobe64(from->guid);
		request.path.dgid.global.interface_id = htobe64(to->guid);
		desk_send(desk, from->lid, request.mad);
		if (be16toh(answer_read(desk->answer, desk->answer_length).path->dlid) != to->lid)
			errx(EXIT_FAILURE, "a path was wrong");
	}
	printf("hosts\t%u\npath_records_per_second\t%.0f\n", topology->host_count,
	       PATH_REQUESTS / (cpu_seconds() - start));
	desk_free(desk);
}

int main(int argc, char **argv)
{
	const char *shape = argc > 1 ? argv[1] : "fat-tree levels=3 radix=36";

	measure_paths(shape);
	return 0;
}
