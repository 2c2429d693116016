/* Every fuzz target includes this. Each is linked with libFuzzer by `make fuzz`, and with testdata/replay.c by the tests. */
#pragma once

#undef NDEBUG
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length);
