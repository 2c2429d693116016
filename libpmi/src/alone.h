/* The key-value spaces of a process that has no server. */
#pragma once

#include "table.h"

/* Returns NULL if there is no such space. */
struct table *alone_space(const char *name);
/* Returns the new space's name, or NULL without memory. */
const char *alone_create(void);
int alone_destroy(const char *name);
void alone_reset(void);
