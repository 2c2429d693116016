#include "table.h"

#include <stdlib.h>
#include <string.h>

#include "text.h"

/* Returns the slot that holds key, or the empty one where it belongs. */
static size_t *slot_for(const struct table *table, const char *key)
{
    size_t mask = 2 * table->room - 1, at = hash_bytes(key, strlen(key)) & mask;
    while (table->slots[at] && !same(table->entries[table->slots[at] - 1].key, key))
        at = (at + 1) & mask;
    return &table->slots[at];
}

static bool grow(struct table *table)
{
    size_t room = table->room ? 2 * table->room : 8;
    size_t *slots = calloc(2 * room, sizeof *slots);
    struct entry *entries = slots ? realloc(table->entries, room * sizeof *entries) : NULL;
    if (!entries) {
        free(slots);
        return false;
    }
    free(table->slots);
    *table = (struct table){entries, table->count, room, slots};
    for (size_t i = 0; i < table->count; i++)
        *slot_for(table, entries[i].key) = i + 1;
    return true;
}

static struct entry *add(struct table *table, const char *key)
{
    if (table->count == table->room && !grow(table))
        return NULL;
    struct entry *entry = &table->entries[table->count];
    *entry = (struct entry){.key = strdup(key)};
    if (!entry->key)
        return NULL;
    table->count++;
    *slot_for(table, key) = table->count;
    return entry;
}

struct entry *table_find(const struct table *table, const char *key)
{
    size_t number = table->count ? *slot_for(table, key) : 0;
    return number ? &table->entries[number - 1] : NULL;
}

struct entry *table_set(struct table *table, const char *key, const char *value)
{
    char *copy = strdup(value);
    if (!copy)
        return NULL;
    struct entry *entry = table_find(table, key);
    if (!entry)
        entry = add(table, key);
    if (!entry) {
        free(copy);
        return NULL;
    }
    free(entry->value);
    entry->value = copy;
    return entry;
}

void table_clear(struct table *table)
{
    for (size_t i = 0; i < table->count; i++) {
        free(table->entries[i].key);
        free(table->entries[i].value);
    }
    free(table->entries);
    free(table->slots);
    *table = (struct table){0};
}
