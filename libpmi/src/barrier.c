#include "barrier.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "call.h"
#include "codes.h"
#include "debug.h"
#include "puts.h"
#include "segment.h"
#include "session.h"
#include "snapshot.h"

/* Hydra answers a PMI-2 fence at once. What it holds until all ranks have come is a get of a missing key. */
static int await_hydras_fence(void)
{
    struct call call;
    call_begin_as(&call, FRAME, "kvs-get", "kvs-get");
    request_text(&call.request, "jobid", session->space);
    request_int(&call.request, "srcid", PMI2_ID_NULL);
    request_text(&call.request, "key", "-NONEXIST-KEY");
    int status = call_exchange(&call);
    call_free(&call);
    return status;
}

/* Joins the barrier of a group, which is spelt as on the wire, or of all ranks if group is NULL. */
static int join(const char *group, int tag)
{
    if (session->server == ALONE)
        return PMI_SUCCESS;
    int flushed = puts_flush();
    uint64_t mark = puts_mark();

    struct call call;
    call_begin(&call, "barrier_in", "barrier_out", "kvs-fence");
    call.is_barrier = true;
    call.barrier_tag = session->pmi2 ? NO_TAG : tag;
    if (group) {
        call.overlaps = true;
        request_text(&call.request, "group", group);
    }
    if (session->server == MUSTER && snapshot_wanted())
        request_int(&call.request, "snapshot", SNAPSHOT_VERSION);
    int status = call_finish(&call);
    if (!status && session->server == FOREIGN && session->pmi2)
        status = await_hydras_fence();
    if (!status)
        puts_forget_up_to(mark);
    return first_failure(flushed, status);
}

int barrier_of_all(void)
{
    return join(NULL, 0);
}

/* Hashes a tag as MPICH's client does, so that ranks with either library can share a barrier. */
static int number_of_tag(const char *tag)
{
    uint32_t hash = tag ? hash_bytes(tag, strlen(tag)) : 0;
    return (int)((hash > INT_MAX ? 0u - hash : hash) & INT_MAX);
}

static bool is_valid_group(const int *ranks, int count)
{
    bool has_caller = false;
    for (int i = 0; i < count; i++) {
        if (ranks[i] < 0 || ranks[i] >= session->size)
            return false;
        has_caller |= ranks[i] == session->rank;
    }
    return has_caller;
}

static int join_listed(const int *ranks, int count, int tag)
{
    enum { NUMBER_SIZE = sizeof "2147483647,", GROUP_MAX = (128 << 10) - 64 }; /* A longer line would end the job. */
    if (!is_valid_group(ranks, count))
        return PMI_ERR_INVALID_ARG;
    char *group = malloc(((size_t)count + 1) * NUMBER_SIZE);
    if (!group)
        return PMI_ERR_NOMEM;
    char *end = group;
    for (int i = 0; i < count; i++)
        end += snprintf(end, NUMBER_SIZE, "%d%c", ranks[i], i + 1 < count ? ',' : ':');
    end += snprintf(end, NUMBER_SIZE, "%d", tag);
    int status = end - group > GROUP_MAX ? PMI_ERR_INVALID_SIZE : join(group, tag);
    free(group);
    return status;
}

int barrier_of_group(const int *group, int count, const char *tag)
{
    if (!session->has_group_barriers)
        return explain(PMI_FAIL, "this server has no group barriers");
    if (group == PMI_GROUP_SELF)
        return puts_flush();
    int number = number_of_tag(tag);
    if (group == PMI_GROUP_WORLD && !tag)
        return barrier_of_all();
    if (group != PMI_GROUP_WORLD && group != PMI_GROUP_NODE)
        return join_listed(group, count, number);
    char name[32];
    snprintf(name, sizeof name, "%s:%d", group == PMI_GROUP_WORLD ? "WORLD" : "NODE", number);
    return join(name, number);
}
