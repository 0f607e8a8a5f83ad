#include "config/guards.h"
#include "tests/fuzz/config_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	return fuzz_config_file(api_read_users, data, size);
}
