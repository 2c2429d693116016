/* Key-value spaces. Each function checks its arguments, and each text that it gives needs text_free. */
#pragma once

#include "text.h"

int space_put(const char *space, const char *key, const char *value);
int space_commit(const char *space);
int space_get(const char *space, const char *key, struct text *value);

/* These are of PMI-1 only. */
int space_create(char *name, int size);
int space_destroy(const char *space);
/* Each space has one place of iteration, which moves only when a pair has been given. */
int space_iterate(const char *space, bool restart, char *key, int key_size, char *value, int value_size);

void space_reset(void);
