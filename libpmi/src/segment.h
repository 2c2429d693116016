/* Reads one segment of the snapshot, whose layout is in docs/protocol.md. It takes any bytes. No I/O. */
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
struct text segment_get(const struct segment *segment, const char *key);
