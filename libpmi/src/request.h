/* These functions write messages, one after another, into a buffer that grows. A zeroed request is empty. They do no I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum framing {
    LINE,  /* PMI-1 */
    BLOCK, /* the spawn of PMI-1 */
    FRAME, /* PMI-2 */
};

struct request {
    char *bytes;
    size_t length, room;
    size_t start; /* the offset of the message that is being written */
    enum framing framing;
    int status; /* the first failure, after which nothing is written; so only the sender has to check */
};

void request_begin(struct request *request, enum framing framing, const char *cmd);
void request_text(struct request *request, const char *key, const char *value);
void request_int(struct request *request, const char *key, int value);
/* Adds a field whose key ends in a number. */
void request_item(struct request *request, const char *prefix, int index, const char *value);
void request_end(struct request *request);
void request_free(struct request *request);
