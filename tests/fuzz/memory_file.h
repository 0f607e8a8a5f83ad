/* A fuzzer's input as a file, for readers that take a path. */
#ifndef TESTS_FUZZ_MEMORY_FILE_H
#define TESTS_FUZZ_MEMORY_FILE_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct memory_file {
	int descriptor; /* for the caller to close */
	char path[32];
};

static inline struct memory_file memory_file_new(const void *data, size_t size)
{
	struct memory_file file = { .descriptor = memfd_create("input", 0) };

	if (file.descriptor < 0 || write(file.descriptor, data, size) != (ssize_t)size)
		abort();
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.descriptor);
	return file;
}

#endif
