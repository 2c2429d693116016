/* A table is a hash table of strings that keeps the order in which its keys came. A zeroed table is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct entry {
    char *key, *value;
    uint64_t user_data; /* free for the table's owner to use; 0 in a new entry */
};

struct table {
    struct entry *entries;
    size_t count, room;
    size_t *slots; /* 2 * room slots, each 0 or an entry's index plus 1 */
};

/* The entries that these two return move at the next table_set. */
struct entry *table_find(const struct table *table, const char *key);
/* Copies both strings. Without memory it changes nothing, and returns NULL. */
struct entry *table_set(struct table *table, const char *key, const char *value);

void table_clear(struct table *table);
