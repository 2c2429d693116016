/* The library's own collectives, in which each rank shares one value through the group's space. */
#pragma once

#include "text.h"

/* Puts the value and joins a barrier, even if the put fails. The round names this exchange for share_get. */
int share_put(const char *value, unsigned *round);
int share_get(unsigned round, int rank, struct text *value);
