#include "call.h"

#include <limits.h>

#include "codes.h"
#include "connection.h"
#include "debug.h"
#include "session.h"

static int last_thrid;

static void begin_message(struct call *call, enum framing framing, const char *cmd)
{
    request_begin(&call->request, framing, cmd);
    if (call->thrid != NO_TAG)
        request_int(&call->request, "thrid", call->thrid);
    call->replies_due++;
}

void call_begin_as(struct call *call, enum framing framing, const char *cmd, const char *expected)
{
    *call = (struct call){.expected = expected, .thrid = NO_TAG, .barrier_tag = NO_TAG};
    if (framing == FRAME && session->server == MUSTER) {
        last_thrid = last_thrid % INT_MAX + 1;
        call->thrid = last_thrid;
    }
    begin_message(call, framing, cmd);
}

void call_begin(struct call *call, const char *pmi1_cmd, const char *pmi1_reply, const char *pmi2_cmd)
{
    if (session->pmi2)
        call_begin_as(call, FRAME, pmi2_cmd, pmi2_cmd);
    else
        call_begin_as(call, LINE, pmi1_cmd, pmi1_reply);
}

void call_begin_another(struct call *call, const char *pmi1_cmd, const char *pmi2_cmd)
{
    request_end(&call->request);
    begin_message(call, call->request.framing, session->pmi2 ? pmi2_cmd : pmi1_cmd);
}

int call_exchange(struct call *call)
{
    request_end(&call->request);
    if (call->request.status)
        return call->request.status;
    if (call->request.framing == LINE && session->line_max && call->request.length > session->line_max)
        return explain(PMI_ERR_INVALID_ARG, "this server takes no request above %zu bytes", session->line_max);
    return connection_exchange(call);
}

static int code_of_refusal(const char *why)
{
    if (same(why, "store_full"))
        return PMI_ERR_NOMEM;
    return same(why, "kvs_not_found") ? PMI_ERR_INVALID_KVS : PMI_FAIL;
}

int call_make(struct call *call)
{
    int status = call_exchange(call);
    if (status || !reply_is_refusal(&call->reply))
        return status;
    const char *why = reply_field(&call->reply, session->pmi2 ? "errmsg" : "msg");
    return explain(code_of_refusal(why), "the server refuses in %.60s: %.300s", call->reply.cmd, why ? why : "no reason");
}

void call_free(struct call *call)
{
    request_free(&call->request);
    reply_free(&call->reply);
}

int call_finish(struct call *call)
{
    int status = call_make(call);
    call_free(call);
    return status;
}

int call_finish_with_int(struct call *call, const char *key, int *number)
{
    int status = call_make(call);
    if (!status && !reply_int(&call->reply, key, number))
        status = explain(PMI_FAIL, "the server's reply has no number for %s", key);
    call_free(call);
    return status;
}

int call_finish_with_text(struct call *call, const char *key, struct text *text)
{
    int status = call_make(call);
    if (!status) {
        *text = reply_take(&call->reply, key);
        status = text->bytes ? PMI_SUCCESS : PMI_FAIL;
    }
    call_free(call);
    return status;
}
