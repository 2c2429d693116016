#include "greeting.h"

#include <stdlib.h>
#include <string.h>

#include "alone.h"
#include "call.h"
#include "codes.h"
#include "connection.h"
#include "debug.h"

static const char *nonempty_env(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int env_number(const char *name, int *number)
{
    return parse_int(getenv(name), number) ? PMI_SUCCESS : explain(PMI_FAIL, "%s should be a number", name);
}

/* Gives PMI_ID to the server at PMI_PORT. The answer is followed by three lines, which set size, rank and debug. */
static int present_ticket(struct session *learned, int id)
{
    struct call call;
    call_begin_as(&call, LINE, "initack", "initack");
    request_int(&call.request, "pmiid", id);
    int status = call_finish(&call);
    for (int i = 0; i < 3 && !status; i++) {
        status = connection_expect_line(&call, "set");
        reply_int(&call.reply, "size", &learned->size);
        reply_int(&call.reply, "rank", &learned->rank);
        call_free(&call);
    }
    return status;
}

static int agree_on_version(struct session *learned)
{
    int wanted = learned->pmi2 ? 2 : 1;
    struct call call;
    call_begin_as(&call, LINE, "init", "response_to_init");
    request_int(&call.request, "pmi_version", wanted);
    request_int(&call.request, "pmi_subversion", learned->pmi2 ? 0 : 1); /* Slurm refuses 1.2, and others offer it unasked. */
    int status = call_make(&call);
    int version = wanted, subversion = 0, muster = 0;
    reply_int(&call.reply, "pmi_version", &version);
    reply_int(&call.reply, "pmi_subversion", &subversion);
    reply_int(&call.reply, "muster", &muster);
    call_free(&call);
    if (!status && version != wanted)
        status = explain(PMI_FAIL, "the server speaks PMI-%d", version);
    learned->server = muster >= 1 ? MUSTER : FOREIGN;
    learned->has_group_barriers = !learned->pmi2 && subversion >= 2;
    return status;
}

static int learn_limits(struct session *learned)
{
    struct call call;
    call_begin_as(&call, LINE, "get_maxes", "maxes");
    int status = call_make(&call);
    bool has_both = reply_int(&call.reply, "keylen_max", &learned->key_size) &&
                    reply_int(&call.reply, "vallen_max", &learned->value_size);
    if (!status && (!has_both || learned->key_size <= 1 || learned->value_size <= 1))
        status = explain(PMI_FAIL, "the server's limits make no sense");
    call_free(&call);
    return status;
}

/* Slurm offers values of 1 KiB in PMI-1, but reads no more than that of a whole line, and then never answers. */
static void allow_for_slurm(struct session *learned)
{
    if (!same(nonempty_env("PMI_JOBID"), learned->space) || !nonempty_env("SLURM_STEP_ID"))
        return;
    learned->line_max = 1024;
    long room = (long)(learned->line_max - strlen("cmd=put kvsname= key= value=\n") - strlen(learned->space)) - learned->key_size;
    if (room > 1 && room < learned->value_size)
        learned->value_size = (int)room;
}

static int learn_space(struct session *learned)
{
    struct call call;
    struct text name = {0};
    call_begin(&call, "get_my_kvsname", "my_kvsname", "job-getid");
    int status = call_finish_with_text(&call, learned->pmi2 ? "jobid" : "kvsname", &name);
    if (!status && (name.length == 0 || text_copy(name, learned->space, sizeof learned->space)))
        status = explain(PMI_FAIL, "the server's name for the group is empty or too long");
    text_free(&name);
    return status;
}

/* Under Muster this takes two requests, since its limits are known and the rest can wait until somebody asks. */
static int greet_in_pmi1(struct session *learned, int id)
{
    learned->spawned = same(getenv("PMI_SPAWNED"), "1");
    learned->rank = id;
    int status = connection_is_dialed() ? present_ticket(learned, id) : env_number("PMI_SIZE", &learned->size);
    if (!status)
        status = agree_on_version(learned);
    if (!status && learned->server == FOREIGN)
        status = learn_limits(learned);
    if (!status)
        status = learn_space(learned);
    if (!status && learned->server == FOREIGN)
        allow_for_slurm(learned);
    return status;
}

static int greet_in_pmi2(struct session *learned, int id)
{
    int status = agree_on_version(learned);
    if (status)
        return status;
    struct call call;
    call_begin_as(&call, FRAME, "fullinit", "fullinit");
    if (learned->server == FOREIGN && nonempty_env("PMI_JOBID")) /* Slurm insists on it. */
        request_text(&call.request, "pmijobid", nonempty_env("PMI_JOBID"));
    request_int(&call.request, "pmirank", id);
    request_text(&call.request, "threaded", learned->server == MUSTER ? "TRUE" : "FALSE");
    status = call_make(&call);
    learned->rank = -1;
    learned->appnum = -1;
    reply_int(&call.reply, "rank", &learned->rank);
    reply_int(&call.reply, "size", &learned->size);
    reply_int(&call.reply, "appnum", &learned->appnum);
    learned->spawned = reply_field(&call.reply, "spawner-jobid");
    call_free(&call);
    return status ? status : learn_space(learned);
}

/* Intel's Hydra agrees to PMI-2 and dies of the first frame, so libpmi2 speaks PMI-1 to it. The variable that gives it
 * away is also inherited by a Muster that runs inside its job. */
static int greet_for_libpmi2(struct session *learned, int id)
{
    if (!nonempty_env("I_MPI_HYDRA_UUID"))
        return greet_in_pmi2(learned, id);
    learned->pmi2 = false;
    int status = greet_in_pmi1(learned, id);
    if (status)
        return status;
    if (learned->server == MUSTER) {
        learned->pmi2 = true;
        return greet_in_pmi2(learned, id);
    }
    struct call call;
    call_begin_as(&call, LINE, "get_appnum", "appnum");
    return call_finish_with_int(&call, "appnum", &learned->appnum);
}

/* Makes the session that of rank 0 of 1. */
static int begin_alone(struct session *learned)
{
    const char *name = alone_create();
    if (!name)
        return PMI_ERR_NOMEM;
    learned->server = ALONE;
    learned->size = 1;
    learned->has_group_barriers = true;
    return text_copy(text_borrow(name), learned->space, sizeof learned->space);
}

/* Opens the connection that the environment names, and reads the id by which the server knows this process. */
static int open_connection(int *id)
{
    if (!nonempty_env("PMI_FD")) {
        int status = env_number("PMI_ID", id);
        return status ? status : connection_dial(nonempty_env("PMI_PORT"));
    }
    int fd;
    int status = env_number("PMI_FD", &fd);
    if (status)
        return status;
    connection_borrow(fd);
    return env_number("PMI_RANK", id);
}

int greet(struct session *learned, bool pmi2)
{
    learned->server = FOREIGN; /* This is the safe guess until the server says that it is Muster. */
    learned->pmi2 = pmi2;
    learned->key_size = PMI2_MAX_KEYLEN;
    learned->value_size = PMI2_MAX_VALLEN;
    if (!nonempty_env("PMI_FD") && !nonempty_env("PMI_PORT"))
        return begin_alone(learned);

    int id;
    int status = open_connection(&id);
    if (!status)
        status = pmi2 ? greet_for_libpmi2(learned, id) : greet_in_pmi1(learned, id);
    if (!status && (learned->rank < 0 || learned->rank >= learned->size))
        status = explain(PMI_FAIL, "there is no rank %d in a group of %d", learned->rank, learned->size);
    return status;
}
