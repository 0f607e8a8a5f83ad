/*
 * Makes a test of each input in a target's folder of seeds. This main() is taken from the library
 * only where there is no other, so the same targets also link with libFuzzer's.
 */
#include "libroute/base/base.h"
#include "tests/fuzz/target.h"

#include <err.h>
#include <glob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include <cmocka.h>

static void replay(void **state)
{
	FILE *file = fopen(*state, "r");
	struct stat status;

	assert_non_null(file);
	assert_int_equal(fstat(fileno(file), &status), 0);

	uint8_t *data = lr_alloc(status.st_size, 1);

	assert_int_equal(fread(data, 1, status.st_size, file), status.st_size);
	fclose(file);
	LLVMFuzzerTestOneInput(data, status.st_size);
	free(data);
}

int main(int argc, char **argv)
{
	const char *top = getenv("SOURCE_DIR"), *name = basename(argv[0]);
	glob_t seeds;

	if (!top || argc != 1)
		errx(EXIT_FAILURE,
		     "set SOURCE_DIR to the top of the source tree, and give no argument");

	char *pattern = lr_format("%s/tests/fuzz/seeds/%.*s/*", top, (int)strcspn(name, "."), name);

	if (glob(pattern, 0, NULL, &seeds))
		errx(EXIT_FAILURE, "nothing matches %s", pattern);

	struct CMUnitTest *tests = lr_alloc(seeds.gl_pathc, sizeof(*tests));

	for (size_t i = 0; i < seeds.gl_pathc; i++)
		tests[i] = (struct CMUnitTest){ .name = basename(seeds.gl_pathv[i]),
						.test_func = replay,
						.initial_state = seeds.gl_pathv[i] };

	int failures = _cmocka_run_group_tests(name, tests, seeds.gl_pathc, NULL, NULL);

	free(tests);
	globfree(&seeds);
	free(pattern);
	return failures != 0;
}
