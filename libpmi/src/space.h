/* These functions work on key-value spaces, which they take by name. Each checks its arguments, and each text that it gives
 * needs text_free. */
#pragma once

#include "text.h"

int space_put(const char *space, const char *key, const char *value);
/* Sends the puts that are held for the space. */
int space_commit(const char *space);
/* For the group's own space, this looks among the rank's own puts and in the snapshot before it asks the server. */
int space_get(const char *space, const char *key, struct text *value);

/* Only PMI-1 has these three. */
int space_create(char *name, int size);
int space_destroy(const char *space);
/* Gives the first pair or the next. Each space has one cursor, which moves only when a pair has been given. */
int space_iterate(const char *space, bool restart, char *key, int key_size, char *value, int value_size);

void space_reset(void);
