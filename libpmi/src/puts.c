#include "puts.h"

#include "call.h"
#include "codes.h"
#include "connection.h"
#include "lock.h"
#include "session.h"
#include "table.h"

/* An entry's user_data is one of these, or else the number of the batch in which it was sent. */
#define UNSENT UINT64_MAX
#define REFUSED 0

/* The replies to a batch fit in the socket. So the server never stops reading while this side is still writing. */
enum { BATCH_PUTS = 256, BATCH_BYTES = 64 << 10 };

static struct table own;
static size_t first_unsent; /* All entries before this index have been sent. */
static uint64_t batches_sent, batches_covered;
static bool flushing_turn;

static void write_pair(struct call *call, const char *space, const char *key, const char *value)
{
    if (!session->pmi2)
        request_text(&call->request, "kvsname", space);
    request_text(&call->request, "key", key);
    request_text(&call->request, "value", value);
}

int put_now(const char *space, const char *key, const char *value)
{
    struct call call;
    call_begin(&call, "put", "put_result", "kvs-put");
    write_pair(&call, space, key, value);
    return call_finish(&call);
}

int puts_add(const char *key, const char *value)
{
    bool held = session->server == MUSTER;
    if (held && connection_is_lost())
        return PMI_FAIL;
    int status = held ? PMI_SUCCESS : put_now(session->space, key, value);
    if (status)
        return status;
    struct entry *entry = table_set(&own, key, value);
    if (!entry)
        return PMI_ERR_NOMEM;
    if (!held)
        batches_sent++; /* A put that was sent at once is a batch of its own. */
    entry->user_data = held ? UNSENT : batches_sent;
    size_t index = (size_t)(entry - own.entries);
    if (index < first_unsent)
        first_unsent = index;
    return PMI_SUCCESS;
}

struct text puts_get(const char *key)
{
    const struct entry *entry = table_find(&own, key);
    return text_borrow(entry && entry->user_data > batches_covered ? entry->value : NULL);
}

/* Sends a batch that starts with the entry at *next, and moves *next past it. */
static int send_batch(size_t *next, size_t end)
{
    size_t start = *next;
    uint64_t batch = batches_sent + 1;
    struct call call;
    call_begin(&call, "put", "put_result", "kvs-put");
    for (; *next < end && call.replies_due < BATCH_PUTS && call.request.length < BATCH_BYTES; ++*next) {
        struct entry *entry = &own.entries[*next];
        if (entry->user_data != UNSENT)
            continue;
        if (*next > start)
            call_begin_another(&call, "put", "kvs-put");
        write_pair(&call, session->space, entry->key, entry->value);
        entry->user_data = batch;
    }
    int status = call_finish(&call);
    batches_sent = batch;
    /* A get must not show what was not stored. Those puts of the batch that were stored will show after the next barrier. */
    for (size_t i = start; status && i < *next; i++)
        if (own.entries[i].user_data == batch)
            own.entries[i].user_data = REFUSED;
    return status;
}

int puts_flush(void)
{
    int status = PMI_SUCCESS;
    turn_take(&flushing_turn);
    size_t next = first_unsent, end = own.count; /* What other threads add meanwhile is for the next flush. */
    first_unsent = end;
    while (next < end) {
        if (own.entries[next].user_data == UNSENT)
            status = first_failure(status, send_batch(&next, end));
        else
            next++;
    }
    turn_end(&flushing_turn);
    return status;
}

uint64_t puts_mark(void)
{
    return batches_sent;
}

void puts_forget_up_to(uint64_t mark)
{
    if (mark > batches_covered)
        batches_covered = mark;
    if (!flushing_turn && first_unsent == own.count && batches_covered == batches_sent)
        puts_reset();
}

void puts_reset(void)
{
    table_clear(&own);
    first_unsent = 0;
}
