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
static struct call *open_calls; /* oldest first */

/* A lost connection stays lost: after a reply that makes no sense, there is no telling whose the next one is. */
static bool lost;

/* One thread sends at a time, and one reads. A call to a foreign server holds lockstep_turn from request to reply. */
static bool sending_turn, reading_turn, lockstep_turn;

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

static void mark_lost(const char *why)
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
    if (call->replies_due == 0 || thrid != call->thrid)
        return false;
    if (reply_int(reply, "tag", &tag) && tag != call->barrier_tag)
        return false;
    return has_expected_command(call, reply);
}

static struct call *find_call(const struct reply *reply)
{
    for (struct call *call = open_calls; call; call = call->next)
        if (answers(reply, call))
            return call;
    /* A server may refuse under any name. */
    for (struct call *call = open_calls; call && reply_is_refusal(reply); call = call->next)
        if (call->replies_due > 0)
            return call;
    return NULL;
}

/* Parses one reply, and hands it to the call that awaits it. */
static void deliver(const char *bytes, size_t length)
{
    struct reply reply;
    if (reply_parse(&reply, bytes, length, session->server == MUSTER)) {
        mark_lost("cannot read the server's reply");
        return;
    }
    struct call *call = find_call(&reply);
    if (!call) {
        explain(PMI_FAIL, "unexpected reply %.60s", reply.cmd);
        mark_lost("the server's reply fits no request");
        reply_free(&reply);
        return;
    }
    if (call->is_barrier)
        snapshot_update(&reply);
    call->replies_due--;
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
        if (call->replies_due > 0)
            return true;
    return false;
}

/* Delivers the whole replies in the input, and reports whether there were any. What nobody awaits yet stays there. */
static bool deliver_input(void)
{
    size_t used = 0;
    while (!lost && used < input.length && any_reply_is_due()) {
        long length = reply_measure(input.bytes + used, input.length - used);
        if (length < 0)
            mark_lost("what the server sends is not PMI");
        if (length <= 0)
            break;
        deliver(input.bytes + used, (size_t)length);
        used += (size_t)length;
    }
    if (used == 0)
        return false;
    input.length -= used;
    memmove(input.bytes, input.bytes + used, input.length);
    return true;
}

static void read_input(void)
{
    enum { LEAST_READ = 4096 };
    if (input.room - input.length < LEAST_READ) {
        size_t room = 2 * (input.length + LEAST_READ);
        char *larger = realloc(input.bytes, room);
        if (!larger) {
            mark_lost("no memory for the server's reply");
            return;
        }
        input.bytes = larger;
        input.room = room;
    }
    struct passed_fds passed;
    int cancel_state = lock_release();
    size_t got = socket_receive(server_fd, input.bytes + input.length, input.room - input.length, &passed);
    lock_retake(cancel_state);
    snapshot_receive(&passed);
    input.length += got;
    if (got == 0)
        mark_lost("the server has closed the connection");
}

static void add_open_call(struct call *call)
{
    struct call **end = &open_calls;
    while (*end)
        end = &(*end)->next;
    *end = call;
}

static void remove_open_call(struct call *call)
{
    struct call **link = &open_calls;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    lock_announce(); /* Its barrier tag is free again. */
}

static int await_replies(struct call *call)
{
    while (call->replies_due > 0 && !lost) {
        if (reading_turn) {
            lock_wait();
            continue;
        }
        turn_take(&reading_turn);
        bool delivered = deliver_input();
        if (!delivered && !lost) {
            read_input();
            deliver_input();
        }
        turn_end(&reading_turn);
    }
    remove_open_call(call);
    return call->replies_due > 0 ? PMI_FAIL : PMI_SUCCESS;
}

/* Writes a request to the socket. The caller holds sending_turn. */
static bool transmit(const struct request *request)
{
    int cancel_state = lock_release();
    bool sent = socket_send(server_fd, request->bytes, request->length);
    int error = errno;
    lock_retake(cancel_state);
    if (!sent)
        mark_lost(error == EBADF || error == ENOTSOCK ? "PMI_FD is not an open socket; did a wrapper close it?"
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
        turn_take(&lockstep_turn);
    while (tag_is_in_use(call->barrier_tag) || sending_turn)
        lock_wait();
    turn_take(&sending_turn);
    add_open_call(call);
    if (!lost)
        transmit(&call->request);
    turn_end(&sending_turn);
    int status = await_replies(call);
    if (exclusive)
        turn_end(&lockstep_turn);
    return status;
}

int connection_expect_line(struct call *call, const char *expected)
{
    *call = (struct call){.expected = expected, .thrid = NO_TAG, .barrier_tag = NO_TAG, .replies_due = 1};
    add_open_call(call);
    return await_replies(call);
}

bool connection_post(const struct request *request, int timeout_seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += timeout_seconds;
    while (sending_turn)
        if (!lock_wait_until(&deadline))
            return false;
    turn_take(&sending_turn);
    bool sent = !request->status && transmit(request);
    turn_end(&sending_turn);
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
    input.length = 0;
    input.room = 0;
    lost = false;
}
