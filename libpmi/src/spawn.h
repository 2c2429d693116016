/* A spawn asks the server to start a new group, in either protocol. The arguments are checked before anything is sent. */
#pragma once

#include "codes.h"

/* This holds the arguments of either interface. The two lay out their pairs differently, so each brings a way to read one. */
struct spawn {
    int count;
    const char **programs;
    const int *ranks;
    const char ***arguments;
    const int *argument_counts; /* if NULL, each list ends with NULL */
    const int *info_counts;
    const void *info, *preput;
    int preput_count;
    /* A pair that the caller left out is two NULLs. */
    PMI_keyval_t (*info_at)(const void *info, int program, int index);
    PMI_keyval_t (*preput_at)(const void *preput, int index);
    char *job_id; /* receives the new group's name, unless it is NULL */
    int job_id_size;
};

int spawn_group(const struct spawn *spawn);
