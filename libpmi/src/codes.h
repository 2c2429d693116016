/* The core returns the codes of pmi.h. What the two public headers declare is all that the libraries export. */
#pragma once

#pragma GCC visibility push(default)
#include "../include/pmi.h"
#include "../include/pmi2.h"
#pragma GCC visibility pop

/* Both steps run, and the first failure is the one reported. */
static inline int first_failure(int earlier, int later)
{
    return earlier ? earlier : later;
}
