/* Throughout the core, an int status is a code of pmi.h, so 0 is success. The libraries export what the two public
 * headers declare, and nothing else. */
#pragma once

#pragma GCC visibility push(default)
#include "../include/pmi.h"
#include "../include/pmi2.h"
#pragma GCC visibility pop

/* Returns the first of two statuses that is a failure. Both arguments are evaluated, in either order. */
static inline int first_failure(int earlier, int later)
{
    return earlier ? earlier : later;
}
