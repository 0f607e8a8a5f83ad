/* The CPU time of the proof on one thread: on one VL, and with VL1 from trunk to trunk. */
#include "libroute/engine/route.h"
#include "tests/unit/routed.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { RUNS = 5 };

static void measure(const char *name, const struct lr_routes *routes)
{
	clock_t least = 0;

	for (int run = 0; run < RUNS; run++) {
		struct lr_verdict verdict;
		clock_t started = clock();

		lr_verify(routes, &(struct lr_proof_options){ .threads = 1 }, &verdict);
		least = run ? LR_MIN(least, clock() - started) : clock() - started;
		if (!verdict.verified)
			errx(EXIT_FAILURE, "%s", verdict.violations[0].text);
		lr_verdict_clear(&verdict);
	}
	printf("%s\t%f\n", name, (double)least / CLOCKS_PER_SEC);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(EXIT_FAILURE, "usage: proof SHAPE TWO-VL-ENGINE");

	struct lr_routes *routes = routed_by(routed_fabric(argv[1], 1, 0), "ftree"), *shortest;
	struct lr_route_request request = {
		.topology = routes->topology,
		.engines = argv[2],
		.options = (const char *const[]){ "any_size", "1", NULL },
	};
	struct lr_verdict verdict;
	struct lr_error error;

	measure("on one VL", routes);
	routes->vl_map = lr_vl_map_by_kind(routes->topology, (uint64_t[]){ 0, 0, 0, 1 });
	measure("on two VLs", routes);
	free(routes->switch_order);
	routes->switch_order = NULL;
	measure("on two VLs, without a switch order", routes);
	if (lr_route(&request, &shortest, &verdict, &error))
		errx(EXIT_FAILURE, "%s", error.text);
	measure("of shortest paths on two VLs", shortest);
	lr_verdict_clear(&verdict);
	lr_routes_unref(shortest);
	lr_routes_unref(routes);
	return EXIT_SUCCESS;
}
