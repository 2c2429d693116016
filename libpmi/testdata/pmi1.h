/* The test ranks of libpmi include this for their init, their finalize, and their checked puts and gets. */
#pragma once

#include <pmi.h>

#include "scene.h"

static char space[256];

#define HAS_IN(name, key, want) do { \
        char value_[VALUE_MAX + 1]; \
        MUST(PMI_KVS_Get(name, key, value_, sizeof value_)); \
        SAME_TEXT(value_, want); \
    } while (0)
#define HAS(key, want) HAS_IN(space, key, want)
#define PUT(key, value) MUST(PMI_KVS_Put(space, key, value))

static inline void join(void)
{
    MUST(PMI_Init(&spawned));
    MUST(PMI_Get_rank(&rank));
    MUST(PMI_Get_size(&size));
    MUST(PMI_KVS_Get_my_name(space, sizeof space));
}

static inline int run(char **argv, const struct scene scenes[], int count)
{
    args = argv;
    join();
    play(scenes, count);
    MUST(PMI_Finalize());
    puts("passed");
    return 0;
}
