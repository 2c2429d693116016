#include "session.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "alone.h"
#include "attributes.h"
#include "call.h"
#include "clique.h"
#include "connection.h"
#include "greeting.h"
#include "lock.h"
#include "names.h"
#include "puts.h"
#include "snapshot.h"
#include "socket.h"
#include "space.h"

struct session session;

static enum { CLOSED, OPENING, OPEN, CLOSING, ABORTED } phase;
static int calls_under_way;

static void await_steady_phase(void)
{
    while (phase == OPENING || phase == CLOSING)
        lock_wait();
}

static void release_everything(void)
{
    alone_reset();
    attributes_reset();
    clique_reset();
    connection_reset();
    names_reset();
    puts_reset();
    snapshot_reset();
    space_reset();
    if (session.dialed)
        socket_hang_up(session.fd);
    session = (struct session){0};
    phase = CLOSED;
}

int session_init(bool pmi2)
{
    int status = PMI_SUCCESS;
    lock_enter();
    await_steady_phase();
    if (phase == CLOSED) {
        phase = OPENING;
        if ((status = greet(pmi2)))
            release_everything();
        else
            phase = OPEN;
        lock_announce();
    }
    lock_leave();
    return status;
}

bool session_is_open(void)
{
    lock_enter();
    bool open = phase == OPEN;
    lock_leave();
    return open;
}

bool session_is_closing(void)
{
    return phase == CLOSING;
}

bool session_enter(void)
{
    lock_enter();
    if (phase != OPEN) {
        lock_leave();
        return false;
    }
    calls_under_way++;
    return true;
}

int session_leave(int status)
{
    if (--calls_under_way == 0 && phase == CLOSING)
        lock_announce();
    lock_leave();
    return status;
}

static int take_leave(void)
{
    int flushed = puts_flush();
    struct call call;
    call_begin(&call, "finalize", "finalize_ack", "finalize");
    return first_failure(flushed, call_finish(&call));
}

int session_finalize(void)
{
    int status = PMI_ERR_INIT;
    lock_enter();
    await_steady_phase();
    if (phase == OPEN) {
        phase = CLOSING;
        lock_announce();
        while (calls_under_way > 0)
            lock_wait();
        status = session.server == ALONE ? PMI_SUCCESS : take_leave();
        release_everything();
        lock_announce();
    }
    lock_leave();
    return status;
}

/* The stream may be a pipe that nobody reads any more. */
static void print_without_sigpipe(const char *line)
{
    sigset_t sigpipe, pending, before;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
    sigpending(&pending);
    fprintf(stderr, "%s\n", line);
    if (!sigismember(&pending, SIGPIPE))
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int explain(int status, const char *format, ...)
{
    const char *debug = getenv("PMI_DEBUG");
    if (!debug || !*debug || same(debug, "0"))
        return status;
    char line[512] = "libpmi: ";
    size_t used = sizeof "libpmi: " - 1;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + used, sizeof line - used, format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++) /* it may quote the server, or another rank */
        if (*at < ' ' || *at > '~')
            *at = '?';
    print_without_sigpipe(line);
    return status;
}

enum { ABORT_MESSAGE_SIZE = 4096, ABORT_PATIENCE_SECONDS = 2 };

/* Muster prints the message. Others drop it or stumble over it, so they get none. */
static bool send_abort(int code, bool whole_job, const char *message)
{
    struct request request = {0};
    request_begin(&request, session.pmi2 ? FRAME : LINE, "abort");
    request_int(&request, "exitcode", code);
    if (session.pmi2)
        request_text(&request, "isworld", whole_job ? "TRUE" : "FALSE");
    if (session.server == MUSTER && *message)
        request_text(&request, "message", message);
    request_end(&request);
    bool sent = connection_post(&request, ABORT_PATIENCE_SECONDS);
    request_free(&request);
    return sent;
}

void session_abort(int code, bool whole_job, const char *message)
{
    char text[ABORT_MESSAGE_SIZE], report[ABORT_MESSAGE_SIZE + 64];
    if (snprintf(text, sizeof text, "%s", message ? message : "") >= (int)sizeof text)
        snprintf(text + sizeof text - sizeof "...", sizeof "...", "...");
    for (char *at = text; *at; at++)
        if (*at == '\n')
            *at = ' ';

    lock_enter();
    snprintf(report, sizeof report, "rank %d aborted with code %d%s%s", session.rank, code, *text ? ": " : "", text);
    bool connected = (phase == OPEN || phase == CLOSING) && session.server != ALONE;
    bool server_reports = connected && session.server == MUSTER;
    int fd = session.fd;
    if (!server_reports)
        print_without_sigpipe(report);
    bool sent = connected && send_abort(code, whole_job, text);
    int cancel_state = lock_release();

    /* An exit before the server has acted could be taken for the job's first failure. */
    if (sent)
        socket_await_end(fd, 1000 * ABORT_PATIENCE_SECONDS);
    else if (server_reports)
        print_without_sigpipe(report);

    /* MPICH finalizes in an exit handler, which must not wait for a reply now. */
    lock_retake(cancel_state);
    phase = ABORTED;
    lock_announce();
    lock_release();
    exit(code != 0 && code % 256 == 0 ? 1 : code); /* or it would pass for a success */
}
