/* This parser reads a server's messages: the lines of PMI-1 and the frames of PMI-2. It is safe on any bytes, and does no
 * I/O. */
#pragma once

#include "text.h"

enum {
    FRAME_HEADER = 6,
    REPLY_MAX = 1 << 20, /* above the longest frame that a header can announce */
    REPLY_MAX_FIELDS = 32,
};

struct reply {
    char *storage; /* the allocation that holds all the strings below */
    const char *cmd;
    int count;
    struct {
        const char *key, *value;
    } fields[REPLY_MAX_FIELDS];
};

/* Returns the length of the first message in bytes, 0 if more must come, or -1 if the bytes are not PMI. */
long reply_measure(const char *bytes, size_t length);

/* Parses a message of the length that reply_measure gave, and returns a PMI code. Only a success needs reply_free.
 * With verbatim, the server is known to put nothing behind the free text of a line. */
int reply_parse(struct reply *reply, const char *bytes, size_t length, bool verbatim);
void reply_free(struct reply *reply);

/* Returns the value of a field, or NULL if there is none. */
const char *reply_field(const struct reply *reply, const char *key);
/* Reads a field that holds an int. Otherwise it returns false, and leaves the number as it is. */
bool reply_int(const struct reply *reply, const char *key, int *number);
bool reply_is_refusal(const struct reply *reply);

/* Returns a field's value, which takes over the storage and leaves the reply empty. If there is no such field, the reply
 * stays as it is. */
struct text reply_take(struct reply *reply, const char *key);
