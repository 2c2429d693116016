/* A process that has no server keeps its key-value spaces here, in its own memory. */
#pragma once

#include "table.h"

/* This is the node map of a single rank. */
#define ALONE_MAPPING "(vector,(0,1,1))"

/* Returns the pairs of a space, or NULL if there is no such space. */
struct table *alone_space(const char *name);
/* Creates a space and returns its name, or NULL if memory has run out. */
const char *alone_create(void);
int alone_destroy(const char *name);
/* Destroys every space. */
void alone_reset(void);
