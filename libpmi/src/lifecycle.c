#include "lifecycle.h"

#include <stdio.h>
#include <stdlib.h>

#include "alone.h"
#include "attributes.h"
#include "call.h"
#include "clique.h"
#include "codes.h"
#include "connection.h"
#include "debug.h"
#include "greeting.h"
#include "lock.h"
#include "names.h"
#include "phase.h"
#include "puts.h"
#include "session.h"
#include "snapshot.h"
#include "socket.h"
#include "space.h"

static void release_everything(void)
{
    alone_reset();
    attributes_reset();
    clique_reset();
    names_reset();
    puts_reset();
    snapshot_reset();
    space_reset();
    connection_close();
    session_reset();
}

int lifecycle_init(bool pmi2)
{
    int status = PMI_SUCCESS;
    lock_enter();
    if (phase_await_steady() == CLOSED) {
        phase_set(OPENING);
        status = greet(session_reset(), pmi2);
        if (status)
            release_everything();
        phase_set(status ? CLOSED : OPEN);
    }
    lock_leave();
    return status;
}

bool lifecycle_is_open(void)
{
    lock_enter();
    bool open = phase_now() == OPEN;
    lock_leave();
    return open;
}

static int send_finalize(void)
{
    int flushed = puts_flush();
    struct call call;
    call_begin(&call, "finalize", "finalize_ack", "finalize");
    return first_failure(flushed, call_finish(&call));
}

int lifecycle_finalize(void)
{
    int status = PMI_ERR_INIT;
    lock_enter();
    if (phase_await_steady() == OPEN) {
        phase_set(CLOSING);
        phase_await_empty();
        status = session->server == ALONE ? PMI_SUCCESS : send_finalize();
        release_everything();
        phase_set(CLOSED);
    }
    lock_leave();
    return status;
}

enum { ABORT_MESSAGE_SIZE = 4096, ABORT_TIMEOUT_SECONDS = 2 };

/* Muster prints the message. Others drop it or stumble over it, so they get none. */
static bool send_abort(int code, bool whole_job, const char *message)
{
    struct request request = {0};
    request_begin(&request, session->pmi2 ? FRAME : LINE, "abort");
    request_int(&request, "exitcode", code);
    if (session->pmi2)
        request_text(&request, "isworld", whole_job ? "TRUE" : "FALSE");
    if (session->server == MUSTER && *message)
        request_text(&request, "message", message);
    request_end(&request);
    bool sent = connection_post(&request, ABORT_TIMEOUT_SECONDS);
    request_free(&request);
    return sent;
}

void lifecycle_abort(int code, bool whole_job, const char *message)
{
    char text[ABORT_MESSAGE_SIZE], report[ABORT_MESSAGE_SIZE + 64];
    if (snprintf(text, sizeof text, "%s", message ? message : "") >= (int)sizeof text)
        snprintf(text + sizeof text - sizeof "...", sizeof "...", "...");
    for (char *at = text; *at; at++)
        if (*at == '\n')
            *at = ' ';

    lock_enter();
    snprintf(report, sizeof report, "rank %d aborted with code %d%s%s", session->rank, code, *text ? ": " : "", text);
    bool connected = (phase_now() == OPEN || phase_now() == CLOSING) && session->server != ALONE;
    bool server_reports = connected && session->server == MUSTER;
    int fd = connection_fd();
    if (!server_reports)
        print_without_sigpipe(report);
    bool sent = connected && send_abort(code, whole_job, text);
    int cancel_state = lock_release();

    /* An exit before the server has acted could be taken for the job's first failure. */
    if (sent)
        socket_await_end(fd, 1000 * ABORT_TIMEOUT_SECONDS);
    else if (server_reports)
        print_without_sigpipe(report);

    /* MPICH finalizes in an exit handler, which must not wait for a reply now. */
    lock_retake(cancel_state);
    phase_set(ABORTED);
    lock_release();
    exit(code != 0 && code % 256 == 0 ? 1 : code); /* The exit status has 8 bits, and must not pass for a success. */
}
