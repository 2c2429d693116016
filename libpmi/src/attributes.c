#include "attributes.h"

#include "call.h"
#include "codes.h"
#include "debug.h"
#include "dialect.h"
#include "lock.h"
#include "phase.h"
#include "session.h"
#include "table.h"

/* Those of a process that runs alone. */
static struct table node_attributes;

/* Hydra 5 reports a missing attribute as a refusal, so none counts as a failure. */
static int finish_query(struct call *call, struct text *value)
{
    int status = call_exchange(call);
    if (!status && !reply_is_refusal(&call->reply) && !same(reply_field(&call->reply, "found"), "FALSE") &&
        !(*value = reply_take(&call->reply, "value")).bytes)
        status = explain(PMI_FAIL, "the server's reply lacks the attribute's value");
    call_free(call);
    return status;
}

static int check_node_attribute(const char *name)
{
    return session->pmi2 ? check_key(name) : explain(PMI_FAIL, "this server has no node attributes");
}

int attribute_of_job(const char *name, struct text *value)
{
    *value = (struct text){0};
    int status = check_key(name);
    if (status)
        return status;
    if (session->server == ALONE) {
        *value = text_borrow(same(name, "PMI_process_mapping") ? "(vector,(0,1,1))" : same(name, "universeSize") ? "1" : NULL);
        return PMI_SUCCESS;
    }
    struct call call;
    call_begin(&call, "get", "get_result", "info-getjobattr");
    if (!session->pmi2) /* where the server's keys are in the group's space */
        request_text(&call.request, "kvsname", session->space);
    request_text(&call.request, "key", name);
    return finish_query(&call, value);
}

int attribute_of_node(const char *name, bool wait, struct text *value)
{
    *value = (struct text){0};
    int status = check_node_attribute(name);
    if (status)
        return status;
    if (session->server == ALONE) {
        const struct entry *entry;
        while (!(entry = table_find(&node_attributes, name)) && wait && phase_now() != CLOSING)
            lock_wait(); /* for another thread */
        *value = text_borrow(entry ? entry->value : NULL);
    } else {
        struct call call;
        call_begin_as(&call, FRAME, "info-getnodeattr", "info-getnodeattr");
        request_text(&call.request, "key", name);
        request_text(&call.request, "wait", wait ? "TRUE" : "FALSE");
        status = finish_query(&call, value);
    }
    return !status && wait && !value->bytes ? explain(PMI_FAIL, "nobody is left to put the attribute %.100s", name) : status;
}

int attribute_put(const char *name, const char *value)
{
    int status;
    if ((status = check_node_attribute(name)) || (status = check_value(value)))
        return status;
    if (session->server == ALONE) {
        lock_announce();
        return table_set(&node_attributes, name, value) ? PMI_SUCCESS : PMI_ERR_NOMEM;
    }
    struct call call;
    call_begin_as(&call, FRAME, "info-putnodeattr", "info-putnodeattr");
    request_text(&call.request, "key", name);
    request_text(&call.request, "value", value);
    return call_finish(&call);
}

void attributes_reset(void)
{
    table_clear(&node_attributes);
}
