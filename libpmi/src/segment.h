/* A segment is one hash table of the snapshot, laid out as docs/protocol.md says. These functions are safe on any bytes,
 * and do no I/O. */
#pragma once

#include "text.h"

enum { SNAPSHOT_VERSION = 1 };

struct segment {
    const char *bytes;
    size_t length;
    uint32_t slots;
};

/* Checks the header, and borrows the bytes. */
bool segment_open(struct segment *segment, const char *bytes, size_t length);
/* Returns the value of key, which borrows from the segment, or a text with no bytes. */
struct text segment_get(const struct segment *segment, const char *key);
