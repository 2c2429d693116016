/* The input is what a server sends. */
#include "target.h"

#include "../src/reply.h"
#include "../src/request.h"

/* Only the end of an allocation shows the sanitizer a read past the bytes that have come. */
static long measure_exactly(const char *bytes, size_t length)
{
    char *copy = memcpy(malloc(length), bytes, length);
    long measured = reply_measure(copy, length);
    free(copy);
    return measured;
}

static void check_survives_a_frame(const struct reply *reply)
{
    struct request frame = {0};
    request_begin(&frame, FRAME, "c");
    for (int i = 0; i < reply->count; i++)
        request_text(&frame, "k", reply->fields[i].value);
    request_end(&frame);
    if (!frame.status) {
        struct reply again;
        assert(reply_measure(frame.bytes, frame.length) == (long)frame.length);
        assert(reply_parse(&again, frame.bytes, frame.length, true) == 0 && again.count == reply->count);
        for (int i = 0; i < reply->count; i++)
            assert(same(again.fields[i].value, reply->fields[i].value));
        reply_free(&again);
    }
    request_free(&frame);
}

static void check_message(const char *bytes, size_t length, bool verbatim)
{
    struct reply reply;
    if (reply_parse(&reply, bytes, length, verbatim)) {
        assert(!reply.storage);
        return;
    }
    size_t kept = strlen(reply.cmd);
    for (int i = 0; i < reply.count; i++) {
        const char *key = reply.fields[i].key, *value = reply.fields[i].value, *first = reply_field(&reply, key);
        int number;
        assert(first && (!reply_int(&reply, key, &number) || number == strtoll(first, NULL, 10)));
        assert(bytes[0] != 'c' || (memmem(bytes, length, value, strlen(value)) && !strchr(value, '\n')));
        kept += strlen(key) + strlen(value);
    }
    assert(kept < length);
    assert(!same(reply_field(&reply, "rc"), "0") || !reply_is_refusal(&reply));
    check_survives_a_frame(&reply);
    struct text value = reply_take(&reply, "value");
    assert(!value.bytes == !!reply.storage);
    text_free(&value);
    reply_free(&reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    const char *bytes = (const char *)data;
    for (long first = reply_measure(bytes, length); first > 0; first = reply_measure(bytes, length)) {
        size_t whole = (size_t)first;
        assert(whole <= length && measure_exactly(bytes, whole) == first);
        for (size_t part = whole - 1; part > 0; part /= 2)
            assert(measure_exactly(bytes, part) == 0);
        check_message(bytes, whole, true);
        check_message(bytes, whole, false);
        bytes += whole;
        length -= whole;
    }
    return 0;
}
