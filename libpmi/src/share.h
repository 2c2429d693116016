/* In an exchange, each rank shares one value with the others through the group's space. PMIX_Ring and the search for the
 * clique are built on it. Every rank of the group must take part. */
#pragma once

#include "text.h"

/* Puts the value and joins a barrier, even if the put fails. The round names this exchange for share_get. */
int share_put(const char *value, unsigned *round);
/* Gets the value that a rank shared in a round. It needs text_free. */
int share_get(unsigned round, int rank, struct text *value);
