#include "attributes.h"

#include "alone.h"
#include "call.h"
#include "codes.h"
#include "debug.h"
#include "dialect.h"
#include "lock.h"
#include "phase.h"
#include "session.h"
#include "table.h"

/* Only a process that runs alone keeps its node attributes here. */
static struct table node_attributes;

/* Makes the call and takes the value from its reply. A refusal is no failure, because that is how Hydra 5 reports a
 * missing attribute. */
static int finish_query(struct call *call, struct text *value)
{
    int status = call_exchange(call);
    if (!status && !reply_is_refusal(&call->reply) && !same(reply_field(&call->reply, "found"), "FALSE")) {
        *value = reply_take(&call->reply, "value");
        if (!value->bytes)
            status = explain(PMI_FAIL, "the server's reply lacks the attribute's value");
    }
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
        if (same(name, "PMI_process_mapping"))
            *value = text_borrow(ALONE_MAPPING);
        else if (same(name, "universeSize"))
            *value = text_borrow("1");
        return PMI_SUCCESS;
    }
    struct call call;
    call_begin(&call, "get", "get_result", "info-getjobattr");
    if (!session->pmi2) /* PMI-1 has the job's attributes among the keys of the group's space. */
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
        while (wait && !table_find(&node_attributes, name) && phase_now() != CLOSING)
            lock_wait(); /* Another thread may yet put it. */
        const struct entry *entry = table_find(&node_attributes, name);
        *value = text_borrow(entry ? entry->value : NULL);
    } else {
        struct call call;
        call_begin_as(&call, FRAME, "info-getnodeattr", "info-getnodeattr");
        request_text(&call.request, "key", name);
        request_text(&call.request, "wait", wait ? "TRUE" : "FALSE");
        status = finish_query(&call, value);
    }
    if (!status && wait && !value->bytes)
        return explain(PMI_FAIL, "nobody is left to put the attribute %.100s", name);
    return status;
}

int attribute_put(const char *name, const char *value)
{
    int status = first_failure(check_node_attribute(name), check_value(value));
    if (status)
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
