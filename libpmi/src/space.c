#include "space.h"

#include <limits.h>
#include <string.h>

#include "alone.h"
#include "call.h"
#include "codes.h"
#include "debug.h"
#include "dialect.h"
#include "lock.h"
#include "puts.h"
#include "session.h"
#include "snapshot.h"

/* Each space that is being iterated has an entry, whose value is the last key given and whose user_data is the next index. */
static struct table cursors;
static bool iterating_turn;

int space_put(const char *space, const char *key, const char *value)
{
    int status = check_space_name(space);
    if (!status)
        status = check_key(key);
    if (!status)
        status = check_value(value);
    if (status)
        return status;
    if (session->server == ALONE) {
        struct table *pairs = alone_space(space);
        if (!pairs)
            return PMI_ERR_INVALID_KVS;
        return table_set(pairs, key, value) ? PMI_SUCCESS : PMI_ERR_NOMEM;
    }
    return same(space, session->space) ? puts_add(key, value) : put_now(space, key, value);
}

int space_commit(const char *space)
{
    int status = check_space_name(space);
    if (status)
        return status;
    return same(space, session->space) ? puts_flush() : PMI_SUCCESS;
}

static int get_alone(const char *space, const char *key, struct text *value)
{
    const struct table *pairs = alone_space(space);
    if (!pairs)
        return PMI_ERR_INVALID_KVS;
    const struct entry *entry = table_find(pairs, key);
    if (entry)
        *value = text_borrow(entry->value);
    else if (same(space, session->space) && same(key, "PMI_process_mapping"))
        *value = text_borrow(ALONE_MAPPING);
    return value->bytes ? PMI_SUCCESS : PMI_FAIL;
}

int space_get(const char *space, const char *key, struct text *value)
{
    *value = (struct text){0};
    int status = first_failure(check_space_name(space), check_key(key));
    if (status)
        return status;
    if (session->server == ALONE)
        return get_alone(space, key, value);
    if (same(space, session->space)) {
        *value = puts_get(key);
        if (!value->bytes)
            *value = snapshot_get(key);
        if (value->bytes)
            return PMI_SUCCESS;
    }

    struct call call;
    call_begin(&call, "get", "get_result", "kvs-get");
    request_text(&call.request, session->pmi2 ? "jobid" : "kvsname", space);
    if (session->pmi2)
        request_int(&call.request, "srcid", PMI2_ID_NULL);
    request_text(&call.request, "key", key);
    return call_finish_with_text(&call, "value", value);
}

/* Fails under a foreign server. Asked about a named space, Hydra would end the job, and Slurm would never answer. */
static int require_named_spaces(void)
{
    return session->server == FOREIGN ? explain(PMI_FAIL, "only Muster can create, destroy and list spaces") : PMI_SUCCESS;
}

int space_create(char *name, int size)
{
    if (!name)
        return PMI_ERR_INVALID_ARG;
    int status = require_named_spaces();
    if (status)
        return status;
    struct text created = {0};
    if (session->server == ALONE) {
        created = text_borrow(alone_create());
        status = created.bytes ? PMI_SUCCESS : PMI_ERR_NOMEM;
    } else {
        struct call call;
        call_begin_as(&call, LINE, "create_kvs", "newkvs");
        status = call_finish_with_text(&call, "kvsname", &created);
    }
    if (!status) {
        status = text_copy(created, name, size);
        if (status)
            space_destroy(created.bytes); /* Without its name, the caller could never destroy it. */
    }
    text_free(&created);
    return status;
}

int space_destroy(const char *space)
{
    int status = first_failure(require_named_spaces(), check_space_name(space));
    if (status)
        return status;
    if (same(space, session->space))
        return PMI_ERR_INVALID_KVS;
    if (session->server == ALONE)
        return alone_destroy(space);
    struct call call;
    call_begin_as(&call, LINE, "destroy_kvs", "kvs_destroyed");
    request_text(&call.request, "kvsname", space);
    return call_finish(&call);
}

/* Gives the pair at an index, or two empty texts past the last one. The value may borrow from the key's storage. */
static int pair_at(const char *space, int index, struct text *key, struct text *value)
{
    *key = text_borrow("");
    *value = text_borrow("");
    if (session->server == ALONE) {
        const struct table *pairs = alone_space(space);
        if (pairs && (size_t)index < pairs->count) {
            *key = text_borrow(pairs->entries[index].key);
            *value = text_borrow(pairs->entries[index].value);
        }
        return pairs ? PMI_SUCCESS : PMI_ERR_INVALID_KVS;
    }
    struct call call;
    call_begin_as(&call, LINE, "getbyidx", "getbyidx_results");
    request_text(&call.request, "kvsname", space);
    request_int(&call.request, "idx", index);
    int status = call_exchange(&call);
    if (!status && !reply_is_refusal(&call.reply)) {
        *value = text_borrow(reply_field(&call.reply, "val"));
        *key = reply_take(&call.reply, "key");
        status = key->bytes && value->bytes ? PMI_SUCCESS : PMI_FAIL;
    } else if (!status) {
        const char *reason = reply_field(&call.reply, "reason");
        if (!same(reason, "no_more_keyvals"))
            status = reason && strstr(reason, "_not_found") ? PMI_ERR_INVALID_KVS : PMI_FAIL;
    }
    call_free(&call);
    return status;
}

/* Gives the pair at *index, but skips the server's keys up to last_key. Muster lists keys in byte order, so a new one moves
 * those behind it, and they would come twice. This also skips the empty key that MPICH 4 puts, which would pass for the end. */
static int next_pair(const char *space, int *index, const char *last_key, struct text *key, struct text *value)
{
    for (; *index < INT_MAX; ++*index) {
        int status = pair_at(space, *index, key, value);
        bool is_from_server = key->owner;
        if (status || !is_from_server || strcmp(key->bytes, last_key) > 0)
            return status;
        text_free(key);
    }
    return PMI_FAIL;
}

static int advance_cursor(const char *space, bool restart, char *key, int key_size, char *value, int value_size)
{
    struct entry *cursor = restart ? NULL : table_find(&cursors, space);
    if (!cursor) {
        cursor = table_set(&cursors, space, "");
        if (!cursor)
            return PMI_ERR_NOMEM;
        cursor->user_data = 0;
    }
    int index = (int)cursor->user_data;
    struct text next_key = {0}, next_value = {0};
    int status = next_pair(space, &index, cursor->value, &next_key, &next_value);
    if (!status && text_copy(next_key, key, key_size))
        status = PMI_ERR_INVALID_KEY_LENGTH;
    if (!status && text_copy(next_value, value, value_size))
        status = PMI_ERR_INVALID_VAL_LENGTH;
    if (!status && next_key.length > 0) {
        cursor = table_set(&cursors, space, key);
        if (cursor)
            cursor->user_data = (uint64_t)index + 1;
        else
            status = PMI_ERR_NOMEM;
    }
    text_free(&next_key);
    return status;
}

int space_iterate(const char *space, bool restart, char *key, int key_size, char *value, int value_size)
{
    if (!key || !value)
        return key ? PMI_ERR_INVALID_VAL : PMI_ERR_INVALID_KEY;
    int status = require_named_spaces();
    if (!status)
        status = space_commit(space);
    if (status)
        return status;
    turn_take(&iterating_turn);
    status = advance_cursor(space, restart, key, key_size, value, value_size);
    turn_end(&iterating_turn);
    return status;
}

void space_reset(void)
{
    table_clear(&cursors);
}
