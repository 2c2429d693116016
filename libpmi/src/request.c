#include "request.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codes.h"
#include "reply.h"

enum { FRAME_BODY_MAX = 999999 };

static void append_bytes(struct request *request, const char *bytes, size_t length)
{
    if (request->status || length == 0)
        return;
    if (length > request->room - request->length) {
        size_t room = 2 * (request->length + length) + 128;
        char *larger = realloc(request->bytes, room);
        if (!larger) {
            request->status = PMI_ERR_NOMEM;
            return;
        }
        request->bytes = larger;
        request->room = room;
    }
    memcpy(request->bytes + request->length, bytes, length);
    request->length += length;
}

static void append(struct request *request, const char *string)
{
    append_bytes(request, string, strlen(string));
}

static void append_doubling_semicolons(struct request *request, const char *rest)
{
    for (const char *semicolon = strchr(rest, ';'); semicolon; semicolon = strchr(rest, ';')) {
        append_bytes(request, rest, (size_t)(semicolon - rest));
        append(request, ";;");
        rest = semicolon + 1;
    }
    append(request, rest);
}

void request_begin(struct request *request, enum framing framing, const char *cmd)
{
    static const char *const openings[] = {[LINE] = "cmd=", [BLOCK] = "mcmd=", [FRAME] = "      cmd="};
    request->framing = framing;
    request->start = request->length;
    append(request, openings[framing]);
    append(request, cmd);
}

void request_text(struct request *request, const char *key, const char *value)
{
    static const char *const separators[] = {[LINE] = " ", [BLOCK] = "\n", [FRAME] = ";"};
    append(request, separators[request->framing]);
    append(request, key);
    append(request, "=");
    if (request->framing == FRAME)
        append_doubling_semicolons(request, value);
    else
        append(request, value);
}

void request_int(struct request *request, const char *key, int value)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%d", value);
    request_text(request, key, digits);
}

void request_item(struct request *request, const char *prefix, int index, const char *value)
{
    char key[64];
    snprintf(key, sizeof key, "%s%d", prefix, index);
    request_text(request, key, value);
}

void request_end(struct request *request)
{
    static const char *const endings[] = {[LINE] = "\n", [BLOCK] = "\nendcmd\n", [FRAME] = ";"};
    append(request, endings[request->framing]);
    if (request->status || request->framing != FRAME)
        return;
    size_t body = request->length - request->start - FRAME_HEADER;
    if (body > FRAME_BODY_MAX) {
        request->status = PMI_ERR_INVALID_ARG;
        return;
    }
    char header[FRAME_HEADER + 1];
    snprintf(header, sizeof header, "%*zu", FRAME_HEADER, body);
    memcpy(request->bytes + request->start, header, FRAME_HEADER);
}

void request_free(struct request *request)
{
    free(request->bytes);
    *request = (struct request){0};
}
