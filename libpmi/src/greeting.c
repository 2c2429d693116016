#include "greeting.h"

#include <stdlib.h>
#include <string.h>

#include "alone.h"
#include "call.h"
#include "connection.h"
#include "lock.h"
#include "session.h"
#include "socket.h"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static int number_variable(const char *name, int *number)
{
    return parse_int(getenv(name), number) ? PMI_SUCCESS : explain(PMI_FAIL, "%s should be a number", name);
}

static int dial(const char *address)
{
    int cancel_state = lock_release();
    int fd = socket_dial(address);
    lock_retake(cancel_state);
    if (fd < 0)
        return explain(PMI_FAIL, "cannot connect to PMI_PORT, %.300s", address);
    session.fd = fd;
    session.dialed = true;
    return PMI_SUCCESS;
}

/* The answer is followed by three lines, which set size, rank and debug. */
static int present_ticket(int id)
{
    struct call call;
    call_begin_as(&call, LINE, "initack", "initack");
    request_int(&call.request, "pmiid", id);
    int status = call_finish(&call);
    for (int i = 0; i < 3 && !status; i++) {
        status = connection_expect_line(&call, "set");
        reply_int(&call.reply, "size", &session.size);
        reply_int(&call.reply, "rank", &session.rank);
        call_free(&call);
    }
    return status;
}

static int agree_on_version(void)
{
    struct call call;
    call_begin_as(&call, LINE, "init", "response_to_init");
    request_int(&call.request, "pmi_version", session.pmi2 ? 2 : 1);
    request_int(&call.request, "pmi_subversion", session.pmi2 ? 0 : 1); /* Slurm refuses 1.2, and others offer it unasked */
    int status = call_make(&call), version = session.pmi2 ? 2 : 1, subversion = 0, muster = 0;
    reply_int(&call.reply, "pmi_version", &version);
    reply_int(&call.reply, "pmi_subversion", &subversion);
    reply_int(&call.reply, "muster", &muster);
    call_free(&call);
    if (!status && version != (session.pmi2 ? 2 : 1))
        status = explain(PMI_FAIL, "the server speaks PMI-%d", version);
    session.server = muster >= 1 ? MUSTER : FOREIGN;
    session.has_group_barriers = !session.pmi2 && subversion >= 2;
    return status;
}

static int learn_limits(void)
{
    struct call call;
    call_begin_as(&call, LINE, "get_maxes", "maxes");
    int status = call_make(&call);
    if (!status && !(reply_int(&call.reply, "keylen_max", &session.key_size) && session.key_size > 1 &&
                     reply_int(&call.reply, "vallen_max", &session.value_size) && session.value_size > 1))
        status = explain(PMI_FAIL, "the server's limits make no sense");
    call_free(&call);
    return status;
}

/* Slurm offers values of 1 KiB in PMI-1, but reads no more than that of a whole line, and then never answers. */
static void allow_for_slurm(void)
{
    if (!same(variable("PMI_JOBID"), session.space) || !variable("SLURM_STEP_ID"))
        return;
    session.line_max = 1024;
    long room = (long)(session.line_max - strlen("cmd=put kvsname= key= value=\n") - strlen(session.space)) - session.key_size;
    if (room > 1 && room < session.value_size)
        session.value_size = (int)room;
}

static int learn_space(void)
{
    struct call call;
    struct text name = {0};
    call_begin(&call, "get_my_kvsname", "my_kvsname", "job-getid");
    int status = call_finish_with_text(&call, session.pmi2 ? "jobid" : "kvsname", &name);
    if (!status && (name.length == 0 || text_copy(name, session.space, sizeof session.space)))
        status = explain(PMI_FAIL, "the server's name for the group is empty or too long");
    text_free(&name);
    return status;
}

/* Under Muster this takes two requests, since its limits are known and the rest can wait until somebody asks. */
static int greet_in_pmi1(int id)
{
    session.spawned = same(getenv("PMI_SPAWNED"), "1");
    session.rank = id;
    int status = session.dialed ? present_ticket(id) : number_variable("PMI_SIZE", &session.size);
    if (status || (status = agree_on_version()) || (session.server == FOREIGN && (status = learn_limits())) ||
        (status = learn_space()))
        return status;
    if (session.server == FOREIGN)
        allow_for_slurm();
    return PMI_SUCCESS;
}

static int greet_in_pmi2(int id)
{
    int status = agree_on_version();
    if (status)
        return status;
    struct call call;
    call_begin_as(&call, FRAME, "fullinit", "fullinit");
    if (session.server == FOREIGN && variable("PMI_JOBID")) /* Slurm insists */
        request_text(&call.request, "pmijobid", variable("PMI_JOBID"));
    request_int(&call.request, "pmirank", id);
    request_text(&call.request, "threaded", session.server == MUSTER ? "TRUE" : "FALSE");
    status = call_make(&call);
    session.rank = session.appnum = -1;
    reply_int(&call.reply, "rank", &session.rank);
    reply_int(&call.reply, "size", &session.size);
    reply_int(&call.reply, "appnum", &session.appnum);
    session.spawned = reply_field(&call.reply, "spawner-jobid");
    call_free(&call);
    return status ? status : learn_space();
}

/* Intel's Hydra agrees to PMI-2 and dies of the first frame, so libpmi2 speaks PMI-1 to it. The variable that gives it
 * away is also inherited by a Muster that runs inside its job. */
static int greet_for_libpmi2(int id)
{
    if (!variable("I_MPI_HYDRA_UUID"))
        return greet_in_pmi2(id);
    session.pmi2 = false;
    int status = greet_in_pmi1(id);
    if (status)
        return status;
    if (session.server == MUSTER) {
        session.pmi2 = true;
        return greet_in_pmi2(id);
    }
    struct call call;
    call_begin_as(&call, LINE, "get_appnum", "appnum");
    return call_finish_with_int(&call, "appnum", &session.appnum);
}

int greet(bool pmi2)
{
    session = (struct session){.server = FOREIGN, .pmi2 = pmi2, .key_size = PMI2_MAX_KEYLEN, .value_size = PMI2_MAX_VALLEN};
    int status, id;
    if (variable("PMI_FD")) {
        if (!(status = number_variable("PMI_FD", &session.fd)))
            status = number_variable("PMI_RANK", &id);
    } else if (variable("PMI_PORT")) {
        if (!(status = number_variable("PMI_ID", &id)))
            status = dial(variable("PMI_PORT"));
    } else {
        return alone_begin();
    }
    if (status || (status = pmi2 ? greet_for_libpmi2(id) : greet_in_pmi1(id)))
        return status;
    if (session.rank < 0 || session.rank >= session.size)
        return explain(PMI_FAIL, "there is no rank %d in a group of %d", session.rank, session.size);
    return PMI_SUCCESS;
}
