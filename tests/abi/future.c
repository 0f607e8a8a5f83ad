/* An engine for a version of the ABI that does not exist. */
#include <stdint.h>

__attribute__((visibility("default"))) const uint32_t lr_engine_v2[8] = { sizeof(lr_engine_v2) };
