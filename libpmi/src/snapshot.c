#include "snapshot.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "segment.h"

#ifndef F_GET_SEALS /* glibc before 2.27 lacks these. */
#define F_GET_SEALS 1034
#define F_SEAL_SHRINK 2
#endif

static struct segment segments[MAX_SEGMENTS]; /* oldest first */
static int segment_count;

/* One read may end a reply and begin the next, so there is room for the descriptors of two. */
static int waiting[2 * MAX_SEGMENTS];
static int waiting_count;

static bool given_up;

/* Unmaps all but the oldest count segments. */
static void keep_segments(int count)
{
    for (; segment_count > count; segment_count--)
        munmap((void *)segments[segment_count - 1].bytes, segments[segment_count - 1].length);
}

static void close_waiting(int count)
{
    for (int i = 0; i < count; i++)
        close(waiting[i]);
    waiting_count -= count;
    memmove(waiting, waiting + count, (size_t)waiting_count * sizeof *waiting);
}

static void give_up(void)
{
    snapshot_reset();
    given_up = true;
}

static bool add_segment(int fd)
{
    /* A file that can shrink could kill its reader with SIGBUS. */
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat file;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) != 0)
        return false;
    size_t length = (size_t)file.st_size;
    /* Linux before 6.7 refuses a shared mapping of a write-sealed memfd. Nothing is written, so nothing is copied. */
    char *bytes = mmap(NULL, length, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    if (!segment_open(&segments[segment_count], bytes, length)) {
        munmap(bytes, length);
        return false;
    }
    segment_count++;
    return true;
}

bool snapshot_wanted(void)
{
    return !given_up;
}

void snapshot_receive(const struct passed_fds *passed)
{
    if (passed->incomplete || waiting_count + passed->count > 2 * MAX_SEGMENTS)
        give_up();
    for (int i = 0; i < passed->count; i++) {
        if (given_up)
            close(passed->fds[i]);
        else
            waiting[waiting_count++] = passed->fds[i];
    }
}

void snapshot_update(const struct reply *barrier_reply)
{
    if (given_up || !reply_field(barrier_reply, "kept")) {
        keep_segments(0);
        return;
    }
    int kept, added;
    bool has_both = reply_int(barrier_reply, "kept", &kept) && reply_int(barrier_reply, "added", &added);
    if (!has_both || kept < 0 || kept > segment_count || added < 0 || added > waiting_count || kept + added > MAX_SEGMENTS) {
        give_up();
        return;
    }
    keep_segments(kept);
    for (int i = 0; i < added; i++) {
        if (!add_segment(waiting[i])) {
            give_up();
            return;
        }
    }
    close_waiting(added);
}

struct text snapshot_get(const char *key)
{
    struct text value = {0};
    for (int i = segment_count - 1; i >= 0 && !value.bytes; i--)
        value = segment_get(&segments[i], key);
    return value;
}

void snapshot_reset(void)
{
    keep_segments(0);
    close_waiting(waiting_count);
    given_up = false;
}
