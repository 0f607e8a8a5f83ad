/* A temporary folder for the files of one test. */
#ifndef TESTS_SCRATCH_H
#define TESTS_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The folder is the working directory in between. */
int scratch_enter(void **state);
int scratch_leave(void **state);
void scratch_write(const char *name, const char *text);
void assert_contains(const char *text, const char *part);

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

#endif
