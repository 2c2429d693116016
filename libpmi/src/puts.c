#include "puts.h"

#include "call.h"
#include "codes.h"
#include "connection.h"
#include "lock.h"
#include "session.h"
#include "table.h"

/* An entry's note is one of these, or else the number of the piece in which it was sent. */
#define UNSENT UINT64_MAX
#define REFUSED 0

/* The replies to a piece fit in the socket. So the server never stops reading while this side is still writing. */
enum { PIECE_PUTS = 256, PIECE_BYTES = 64 << 10 };

static struct table own;
static size_t first_unsent; /* no entry before it is */
static uint64_t pieces_sent, pieces_covered;
static bool flushing;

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
    bool batched = session->server == MUSTER;
    int status = batched ? (connection_is_lost() ? PMI_FAIL : PMI_SUCCESS) : put_now(session->space, key, value);
    if (status)
        return status;
    struct entry *entry = table_set(&own, key, value);
    if (!entry)
        return PMI_ERR_NOMEM;
    entry->note = batched ? UNSENT : ++pieces_sent;
    if ((size_t)(entry - own.entries) < first_unsent)
        first_unsent = (size_t)(entry - own.entries);
    return PMI_SUCCESS;
}

struct text puts_get(const char *key)
{
    const struct entry *entry = table_find(&own, key);
    return text_borrow(entry && entry->note > pieces_covered ? entry->value : NULL);
}

/* Sends a piece that starts with the entry at *next, and moves *next past it. */
static int send_piece(size_t *next, size_t end)
{
    size_t start = *next;
    uint64_t piece = pieces_sent + 1;
    struct call call;
    call_begin(&call, "put", "put_result", "kvs-put");
    for (; *next < end && call.due < PIECE_PUTS && call.request.length < PIECE_BYTES; ++*next) {
        struct entry *entry = &own.entries[*next];
        if (entry->note != UNSENT)
            continue;
        if (*next > start)
            call_begin_another(&call, "put", "kvs-put");
        write_pair(&call, session->space, entry->key, entry->value);
        entry->note = piece;
    }
    int status = call_finish(&call);
    pieces_sent = piece;
    /* A get must not show what was not stored. Any of these that were will show after the next barrier. */
    for (size_t i = start; status && i < *next; i++)
        if (own.entries[i].note == piece)
            own.entries[i].note = REFUSED;
    return status;
}

int puts_flush(void)
{
    int status = PMI_SUCCESS;
    turn_take(&flushing);
    size_t next = first_unsent, end = own.count; /* what other threads add meanwhile is for the next flush */
    first_unsent = end;
    while (next < end) {
        if (own.entries[next].note == UNSENT)
            status = first_failure(status, send_piece(&next, end));
        else
            next++;
    }
    turn_end(&flushing);
    return status;
}

uint64_t puts_mark(void)
{
    return pieces_sent;
}

void puts_forget_up_to(uint64_t mark)
{
    if (mark > pieces_covered)
        pieces_covered = mark;
    if (!flushing && first_unsent == own.count && pieces_covered == pieces_sent)
        puts_reset();
}

void puts_reset(void)
{
    table_clear(&own);
    first_unsent = 0;
}
