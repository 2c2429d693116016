/* The input is a line that replies to a barrier, and then the segment that comes with it. The reply's field "key" is
 * what is looked up. */
#include "target.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../src/segment.h"
#include "../src/snapshot.h"

/* A mapping is beyond the sanitizer's sight, so the input itself is read first. */
static struct text get_in_place(const char *bytes, size_t length, const char *key)
{
    struct segment segment;
    if (!segment_open(&segment, bytes, length))
        return (struct text){0};
    struct text value = segment_get(&segment, key);
    if (value.bytes) {
        assert(value.bytes >= bytes + strlen(key) && value.length <= (size_t)(bytes + length - value.bytes));
        assert(memcmp(value.bytes - strlen(key), key, strlen(key)) == 0);
    }
    return value;
}

static int sealed(const char *bytes, size_t length)
{
    int fd = memfd_create("segment", MFD_ALLOW_SEALING);
    assert(write(fd, bytes, length) == (ssize_t)length && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    return fd;
}

static void check_barriers(const struct reply *reply, const char *bytes, size_t length, const char *key)
{
    struct text wanted = get_in_place(bytes, length, key);
    bool is_valid = same(reply_field(reply, "kept"), "0") && same(reply_field(reply, "added"), "1");
    struct reply first = {.count = 2, .fields = {{"kept", "0"}, {"added", "1"}}}; /* It leaves a segment to keep. */
    int fds[3];
    for (int i = 0; i < 3; i++) {
        fds[i] = sealed(bytes, length);
        snapshot_receive(&(struct passed_fds){.fds = {fds[i]}, .count = 1});
        snapshot_update(i == 0 ? &first : reply);
        struct text got = snapshot_get(key);
        if (got.bytes)
            assert(wanted.bytes && got.length == wanted.length && memcmp(got.bytes, wanted.bytes, got.length) == 0);
        else
            assert(!wanted.bytes || (i > 0 && !is_valid));
    }
    snapshot_reset();
    for (int i = 0; i < 3; i++)
        assert(fcntl(fds[i], F_GETFD) < 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    const char *bytes = (const char *)data;
    long line = reply_measure(bytes, length);
    struct reply reply;
    if (line <= 0 || reply_parse(&reply, bytes, (size_t)line, true))
        return 0;
    const char *key = reply_field(&reply, "key");
    check_barriers(&reply, bytes + line, length - (size_t)line, key ? key : "");
    reply_free(&reply);
    return 0;
}
