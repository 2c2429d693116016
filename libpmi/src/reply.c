#include "reply.h"

#include <stdlib.h>
#include <string.h>

#include "codes.h"

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_frame(const char *bytes)
{
    return bytes[0] == ' ' || is_digit(bytes[0]);
}

/* Reads a frame's header, which may be padded on either side. */
static long measure_frame(const char *bytes, size_t length)
{
    if (length < FRAME_HEADER)
        return 0;
    int at = 0;
    long body = 0;
    while (at < FRAME_HEADER && bytes[at] == ' ')
        at++;
    for (; at < FRAME_HEADER && is_digit(bytes[at]); at++)
        body = body * 10 + (bytes[at] - '0');
    while (at < FRAME_HEADER && bytes[at] == ' ')
        at++;
    if (at < FRAME_HEADER || body == 0)
        return -1;
    return length < (size_t)(FRAME_HEADER + body) ? 0 : FRAME_HEADER + body;
}

static long measure_line(const char *bytes, size_t length)
{
    static const char start[] = "cmd=";
    if (memcmp(bytes, start, length < sizeof start - 1 ? length : sizeof start - 1) != 0)
        return -1;
    const char *feed = memchr(bytes, '\n', length < REPLY_MAX ? length : REPLY_MAX);
    if (feed)
        return feed - bytes + 1;
    return length < REPLY_MAX ? 0 : -1;
}

long reply_measure(const char *bytes, size_t length)
{
    if (length == 0)
        return 0;
    return is_frame(bytes) ? measure_frame(bytes, length) : measure_line(bytes, length);
}

static bool add_field(struct reply *reply, const char *key, const char *value)
{
    if (!reply->cmd) {
        reply->cmd = value;
        return same(key, "cmd");
    }
    if (reply->count == REPLY_MAX_FIELDS)
        return false;
    reply->fields[reply->count].key = key;
    reply->fields[reply->count].value = value;
    reply->count++;
    return true;
}

/* Ends a frame's value with a NUL and halves its doubled semicolons. Returns what follows, or NULL if it has no end. */
static char *end_framed_value(char *value)
{
    for (char *from = value, *to = value; *from; from++, to++) {
        if (*from == ';') {
            from++;
            if (*from != ';') {
                *to = '\0';
                return from;
            }
        }
        *to = *from;
    }
    return NULL;
}

static bool parse_frame(struct reply *reply, char *rest)
{
    while (*rest) {
        char *key = rest, *equals = rest + strcspn(rest, "=;");
        if (*equals != '=')
            return false;
        *equals = '\0';
        rest = end_framed_value(equals + 1);
        if (!rest || !add_field(reply, key, equals + 1))
            return false;
    }
    return true;
}

/* Older Hydras put further words between a result and its rc, so only a result after the rc runs to the line's end. */
static bool is_free_text(const struct reply *reply, const char *key)
{
    return (same(key, "value") || same(key, "val") || same(key, "port")) && reply_field(reply, "rc");
}

static void drop_suffix(char *string, const char *suffix)
{
    size_t length = strlen(string), suffix_length = strlen(suffix);
    if (length >= suffix_length && same(string + length - suffix_length, suffix))
        string[length - suffix_length] = '\0';
}

static bool parse_line(struct reply *reply, char *rest, bool verbatim)
{
    while (*rest) {
        char *word = rest;
        char *end = word + strcspn(word, " ");
        char *equals = memchr(word, '=', (size_t)(end - word));
        rest = *end ? end + 1 : end;
        if (!equals)
            continue;
        *equals = '\0';
        if (is_free_text(reply, word)) {
            if (!verbatim)
                drop_suffix(equals + 1, " found=TRUE"); /* Hydra 5 ends a get_result so. */
            return add_field(reply, word, equals + 1);
        }
        *end = '\0';
        if (!add_field(reply, word, equals + 1))
            return false;
    }
    return true;
}

int reply_parse(struct reply *reply, const char *bytes, size_t length, bool verbatim)
{
    *reply = (struct reply){0};
    if (memchr(bytes, '\0', length))
        return PMI_FAIL;
    bool framed = is_frame(bytes);
    reply->storage = framed ? strndup(bytes + FRAME_HEADER, length - FRAME_HEADER) : strndup(bytes, length - 1);
    if (!reply->storage)
        return PMI_ERR_NOMEM;
    bool parsed = framed ? parse_frame(reply, reply->storage) : parse_line(reply, reply->storage, verbatim);
    if (parsed && reply->cmd)
        return PMI_SUCCESS;
    reply_free(reply);
    return PMI_FAIL;
}

void reply_free(struct reply *reply)
{
    free(reply->storage);
    *reply = (struct reply){0};
}

const char *reply_field(const struct reply *reply, const char *key)
{
    for (int i = 0; i < reply->count; i++)
        if (same(reply->fields[i].key, key))
            return reply->fields[i].value;
    return NULL;
}

bool reply_int(const struct reply *reply, const char *key, int *number)
{
    return parse_int(reply_field(reply, key), number);
}

/* Older servers leave rc out of a success. Slurm's name service has none at all, and says info=fail. */
bool reply_is_refusal(const struct reply *reply)
{
    const char *rc = reply_field(reply, "rc");
    return rc ? !same(rc, "0") : same(reply_field(reply, "info"), "fail");
}

struct text reply_take(struct reply *reply, const char *key)
{
    struct text text = text_borrow(reply_field(reply, key));
    if (text.bytes) {
        text.owner = reply->storage;
        *reply = (struct reply){0};
    }
    return text;
}
