/* These helpers borrow, copy, compare, hash and parse strings. They do no I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A text is bytes that need not end with a NUL. Without an owner they are borrowed, and last only while the lock is held. */
struct text {
    const char *bytes; /* NULL if there is no such text */
    size_t length;
    char *owner; /* the allocation that holds them, if any */
};

struct text text_borrow(const char *string);
void text_free(struct text *text);

/* Copies text and a NUL to a caller's buffer, whole or not at all, and returns a PMI code. */
int text_copy(struct text text, char *buffer, int size);

/* Reports whether two strings are equal. NULL equals nothing. */
bool same(const char *string, const char *other);

/* Returns the 32-bit FNV-1a hash, which the snapshot uses. */
uint32_t hash_bytes(const char *bytes, size_t length);

/* Reads a decimal int at *cursor, and moves past it. */
bool scan_int(const char **cursor, int *number);
/* Reads a string, perhaps NULL, that is nothing but a decimal int. */
bool parse_int(const char *string, int *number);
