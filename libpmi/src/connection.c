#include "connection.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "codes.h"
#include "debug.h"
#include "lock.h"
#include "session.h"
#include "snapshot.h"
#include "socket.h"

static int server_fd = -1;
static bool dialed;
static struct call *open_calls; /* in the order of their sending */
static bool lost; /* for good: after a reply that makes no sense, there is no telling whose the next one is */
static bool sending, reading, in_lockstep;

static struct {
    char *bytes;
    size_t length, room;
} input;

void connection_borrow(int fd)
{
    server_fd = fd;
}

int connection_dial(const char *address)
{
    int cancel_state = lock_release();
    int fd = socket_dial(address);
    lock_retake(cancel_state);
    if (fd < 0)
        return explain(PMI_FAIL, "cannot connect to PMI_PORT, %.300s", address);
    server_fd = fd;
    dialed = true;
    return PMI_SUCCESS;
}

bool connection_is_dialed(void)
{
    return dialed;
}

int connection_fd(void)
{
    return server_fd;
}

static void lose(const char *why)
{
    if (!lost)
        explain(PMI_FAIL, "%s", why);
    lost = true;
    lock_announce();
}

static bool has_expected_command(const struct call *call, const struct reply *reply)
{
    size_t length = strlen(call->expected);
    return strncmp(reply->cmd, call->expected, length) == 0 &&
           same(reply->cmd + length, call->request.framing == FRAME ? "-response" : "");
}

static bool answers(const struct reply *reply, const struct call *call)
{
    int thrid = NO_TAG, tag;
    reply_int(reply, "thrid", &thrid);
    if (call->due == 0 || thrid != call->thrid)
        return false;
    if (reply_int(reply, "tag", &tag) && tag != call->barrier_tag)
        return false;
    return has_expected_command(call, reply);
}

static struct call *find_caller(const struct reply *reply)
{
    for (struct call *call = open_calls; call; call = call->next)
        if (answers(reply, call))
            return call;
    /* A server may refuse under any name. */
    for (struct call *call = open_calls; call && reply_is_refusal(reply); call = call->next)
        if (call->due > 0)
            return call;
    return NULL;
}

static void deliver(const char *bytes, size_t length)
{
    struct reply reply;
    if (reply_parse(&reply, bytes, length, session->server == MUSTER)) {
        lose("cannot read the server's reply");
        return;
    }
    struct call *call = find_caller(&reply);
    if (!call) {
        explain(PMI_FAIL, "unexpected reply %.60s", reply.cmd);
        lose("the server's reply fits no request");
        reply_free(&reply);
        return;
    }
    if (call->is_barrier)
        snapshot_update(&reply);
    call->due--;
    if (reply_is_refusal(&call->reply)) {
        reply_free(&reply);
    } else {
        reply_free(&call->reply);
        call->reply = reply;
    }
}

static bool any_reply_is_due(void)
{
    for (const struct call *call = open_calls; call; call = call->next)
        if (call->due > 0)
            return true;
    return false;
}

/* Returns whether the input held a whole reply. What nobody awaits yet stays there. */
static bool deliver_input(void)
{
    size_t used = 0;
    while (!lost && used < input.length && any_reply_is_due()) {
        long length = reply_measure(input.bytes + used, input.length - used);
        if (length < 0)
            lose("what the server sends is not PMI");
        if (length <= 0)
            break;
        deliver(input.bytes + used, (size_t)length);
        used += (size_t)length;
    }
    if (used > 0)
        memmove(input.bytes, input.bytes + used, input.length -= used);
    return used > 0;
}

static void read_input(void)
{
    enum { LEAST_READ = 4096 };
    if (input.room - input.length < LEAST_READ) {
        size_t room = 2 * (input.length + LEAST_READ);
        char *larger = realloc(input.bytes, room);
        if (!larger) {
            lose("no memory for the server's reply");
            return;
        }
        input.bytes = larger;
        input.room = room;
    }
    struct passed passed;
    int cancel_state = lock_release();
    size_t got = socket_receive(server_fd, input.bytes + input.length, input.room - input.length, &passed);
    lock_retake(cancel_state);
    snapshot_receive(&passed);
    input.length += got;
    if (got == 0)
        lose("the server has closed the connection");
}

static void enlist(struct call *call)
{
    struct call **end = &open_calls;
    while (*end)
        end = &(*end)->next;
    *end = call;
}

static int await_replies(struct call *call)
{
    while (call->due > 0 && !lost) {
        if (reading) {
            lock_wait();
            continue;
        }
        turn_take(&reading);
        if (!deliver_input() && !lost) {
            read_input();
            deliver_input();
        }
        turn_end(&reading);
    }
    struct call **link = &open_calls;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    lock_announce();
    return call->due > 0 ? PMI_FAIL : PMI_SUCCESS;
}

/* The caller has the turn to send. */
static bool transmit(const struct request *request)
{
    int cancel_state = lock_release();
    bool sent = socket_send(server_fd, request->bytes, request->length);
    int error = errno;
    lock_retake(cancel_state);
    if (!sent)
        lose(error == EBADF || error == ENOTSOCK ? "PMI_FD is not an open socket; did a wrapper close it?"
                                                 : "the server has closed the connection");
    return sent;
}

/* The reply to a PMI-1 barrier names only its tag, so two with the same one must not be open at once. */
static bool tag_is_in_use(int tag)
{
    for (const struct call *call = open_calls; call && tag != NO_TAG; call = call->next)
        if (call->barrier_tag == tag)
            return true;
    return false;
}

int connection_exchange(struct call *call)
{
    bool exclusive = session->server != MUSTER && !call->overlaps;
    if (exclusive)
        turn_take(&in_lockstep);
    while (tag_is_in_use(call->barrier_tag) || sending)
        lock_wait();
    turn_take(&sending);
    enlist(call);
    if (!lost)
        transmit(&call->request);
    turn_end(&sending);
    int status = await_replies(call);
    if (exclusive)
        turn_end(&in_lockstep);
    return status;
}

int connection_expect_line(struct call *call, const char *expected)
{
    *call = (struct call){.expected = expected, .thrid = NO_TAG, .barrier_tag = NO_TAG, .due = 1};
    enlist(call);
    return await_replies(call);
}

bool connection_post(const struct request *request, int patience_seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += patience_seconds;
    while (sending)
        if (!lock_wait_until(&deadline))
            return false;
    turn_take(&sending);
    bool sent = !request->status && transmit(request);
    turn_end(&sending);
    return sent;
}

bool connection_is_lost(void)
{
    return lost;
}

void connection_close(void)
{
    if (dialed)
        socket_hang_up(server_fd);
    server_fd = -1;
    dialed = false;
    free(input.bytes);
    input.bytes = NULL;
    input.length = input.room = 0;
    lost = false;
}
