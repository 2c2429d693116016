/* This is the interface of libpmi2. Each function adapts its arguments to the core, and the core's code to PMI-2. */
#include <string.h>

#include "attributes.h"
#include "barrier.h"
#include "clique.h"
#include "codes.h"
#include "debug.h"
#include "lifecycle.h"
#include "names.h"
#include "phase.h"
#include "session.h"
#include "share.h"
#include "space.h"
#include "spawn.h"

/* The interfaces number their codes alike, except that programs know a general failure of PMI-2 as PMI2_ERR_OTHER. */
static int as_pmi2(int status)
{
    return status == PMI_FAIL || status == PMI_ERR_INVALID_KVS ? PMI2_ERR_OTHER : status;
}

#define WHILE_OPEN_PMI2(expression) as_pmi2(WHILE_OPEN(expression))

static int describe(int *spawned, int *size, int *rank, int *appnum)
{
    *spawned = session->spawned;
    *size = session->size;
    *rank = session->rank;
    *appnum = session->appnum;
    return PMI_SUCCESS;
}

int PMI2_Init(int *spawned, int *size, int *rank, int *appnum)
{
    int status = spawned && size && rank && appnum ? lifecycle_init(true) : PMI_ERR_INVALID_ARG;
    return status ? as_pmi2(status) : WHILE_OPEN_PMI2(describe(spawned, size, rank, appnum));
}

int PMI2_Initialized(void)
{
    return lifecycle_is_open();
}

int PMI2_Finalize(void)
{
    return as_pmi2(lifecycle_finalize());
}

int PMI2_Abort(int flag, const char msg[])
{
    lifecycle_abort(flag, flag != 0, msg);
}

int PMI2_Job_GetId(char jobid[], int jobid_size)
{
    return WHILE_OPEN_PMI2(jobid ? text_copy(text_borrow(session->space), jobid, jobid_size) : PMI_ERR_INVALID_ARG);
}

int PMI2_Job_GetRank(int *rank)
{
    int unused;
    return WHILE_OPEN_PMI2(rank ? describe(&unused, &unused, rank, &unused) : PMI_ERR_INVALID_ARG);
}

int PMI2_Info_GetSize(int *size)
{
    return WHILE_OPEN_PMI2(clique_size(size));
}

static PMI_keyval_t info_at(const void *info, int program, int index)
{
    const MPID_Info *pairs = ((const MPID_Info *const *)info)[program];
    return pairs ? (PMI_keyval_t){pairs[index].key, pairs[index].value} : (PMI_keyval_t){0};
}

static PMI_keyval_t preput_at(const void *preput, int index)
{
    const MPID_Info *pair = ((const MPID_Info *const *)preput)[index];
    return pair ? (PMI_keyval_t){pair->key, pair->value} : (PMI_keyval_t){0};
}

int PMI2_Job_Spawn(int count, const char *cmds[], int argcs[], const char **argvs[], const int maxprocs[],
                   const int info_keyval_sizes[], const struct MPID_Info *info_keyval_vectors[],
                   int preput_keyval_size, const struct MPID_Info *preput_keyval_vector[],
                   char jobId[], int jobIdSize, int errors[])
{
    struct spawn spawn = {
        .count = count, .programs = cmds, .ranks = maxprocs, .arguments = argvs, .argument_counts = argcs,
        .info_counts = info_keyval_sizes, .info = info_keyval_vectors, .info_at = info_at,
        .preput_count = preput_keyval_size, .preput = preput_keyval_vector, .preput_at = preput_at,
        .job_id = jobIdSize ? jobId : NULL, .job_id_size = jobIdSize,
    };
    int status = WHILE_OPEN_PMI2(spawn_group(&spawn));
    bool only_the_id_is_lost = status == PMI2_ERR_INVALID_LENGTH;
    for (int i = 0; errors && i < count; i++)
        errors[i] = only_the_id_is_lost ? PMI2_SUCCESS : status;
    return status;
}

/* The request is not sent, because Slurm would never answer it. */
static int refuse_to_connect(void)
{
    return explain(PMI_FAIL, "no known server connects jobs");
}

int PMI2_Job_Connect(const char jobid[], PMI2_Connect_comm_t *conn)
{
    return WHILE_OPEN_PMI2(jobid && conn ? refuse_to_connect() : PMI_ERR_INVALID_ARG);
}

int PMI2_Job_Disconnect(const char jobid[])
{
    return WHILE_OPEN_PMI2(jobid ? refuse_to_connect() : PMI_ERR_INVALID_ARG);
}

int PMI2_KVS_Put(const char key[], const char value[])
{
    return WHILE_OPEN_PMI2(space_put(session->space, key, value));
}

int PMI2_KVS_Fence(void)
{
    return WHILE_OPEN_PMI2(barrier_of_all());
}

static int get(const char *job, const char *key, char *buffer, int size, int *length)
{
    if (!buffer || !length)
        return buffer ? PMI_ERR_INVALID_ARG : PMI_ERR_INVALID_VAL;
    struct text value;
    int status = space_get(job && *job ? job : session->space, key, &value);
    if (!status) {
        status = text_copy(value, buffer, size);
        *length = status ? -(int)value.length : (int)value.length;
    }
    text_free(&value);
    return status;
}

int PMI2_KVS_Get(const char *jobid, int src_pmi_id, const char key[], char value[], int maxvalue, int *vallen)
{
    (void)src_pmi_id; /* No known server uses this hint. */
    return WHILE_OPEN_PMI2(get(jobid, key, value, maxvalue, vallen));
}

static int get_neighbour(unsigned round, int rank, char *buffer, int size)
{
    struct text value;
    int status = share_get(round, rank, &value);
    if (!status)
        status = text_copy(value, buffer, size);
    text_free(&value);
    return status;
}

static int ring(const char *value, int *rank, int *ranks, char *left, char *right, int size)
{
    if (!value || !rank || !ranks || !left || !right)
        return PMI_ERR_INVALID_ARG;
    *rank = session->rank;
    *ranks = session->size;
    unsigned round;
    int status = share_put(value, &round);
    if (!status)
        status = get_neighbour(round, (session->rank > 0 ? session->rank : session->size) - 1, left, size);
    return status ? status : get_neighbour(round, (session->rank + 1) % session->size, right, size);
}

int PMIX_Ring(const char value[], int *rank, int *ranks, char left[], char right[], int maxvalue)
{
    return WHILE_OPEN_PMI2(ring(value, rank, ranks, left, right, maxvalue));
}

int PMI2_Info_PutNodeAttr(const char name[], const char value[])
{
    return WHILE_OPEN_PMI2(attribute_put(name, value));
}

enum scope { OF_JOB, OF_NODE, OF_NODE_WHEN_PUT };

static int find_attribute(enum scope scope, const char *name, struct text *value, int *found)
{
    int status = scope == OF_JOB ? attribute_of_job(name, value) : attribute_of_node(name, scope == OF_NODE_WHEN_PUT, value);
    *found = value->bytes != NULL;
    return status;
}

static int get_attribute(enum scope scope, const char *name, char *buffer, int size, int *found)
{
    if (!buffer || !found)
        return PMI_ERR_INVALID_ARG;
    struct text value;
    int status = find_attribute(scope, name, &value, found);
    if (*found)
        status = text_copy(value, buffer, size);
    text_free(&value);
    return status;
}

static int parse_ints(const char *list, int array[], int length, int *count)
{
    for (*count = 0; *list; ++*count) {
        if (*count >= length)
            return PMI_ERR_INVALID_LENGTH;
        if (*count > 0) {
            if (*list != ',')
                return PMI_ERR_INVALID_VAL;
            list++;
        }
        list += strspn(list, " ");
        if (!scan_int(&list, &array[*count]))
            return PMI_ERR_INVALID_VAL;
    }
    return PMI_SUCCESS;
}

static int get_ints(enum scope scope, const char *name, int array[], int length, int *count, int *found)
{
    if (!array || !count || !found)
        return PMI_ERR_INVALID_ARG;
    struct text value;
    int status = find_attribute(scope, name, &value, found);
    if (!status)
        status = parse_ints(*found ? value.bytes : "", array, length, count);
    text_free(&value);
    return status;
}

int PMI2_Info_GetNodeAttr(const char name[], char value[], int valuelen, int *found, int waitfor)
{
    return WHILE_OPEN_PMI2(get_attribute(waitfor ? OF_NODE_WHEN_PUT : OF_NODE, name, value, valuelen, found));
}

int PMI2_Info_GetNodeAttrIntArray(const char name[], int array[], int arraylen, int *outlen, int *found)
{
    return WHILE_OPEN_PMI2(get_ints(OF_NODE, name, array, arraylen, outlen, found));
}

int PMI2_Info_GetJobAttr(const char name[], char value[], int valuelen, int *found)
{
    return WHILE_OPEN_PMI2(get_attribute(OF_JOB, name, value, valuelen, found));
}

int PMI2_Info_GetJobAttrIntArray(const char name[], int array[], int arraylen, int *outlen, int *found)
{
    return WHILE_OPEN_PMI2(get_ints(OF_JOB, name, array, arraylen, outlen, found));
}

int PMI2_Nameserv_publish(const char service_name[], const struct MPID_Info *info_ptr, const char port[])
{
    (void)info_ptr;
    return WHILE_OPEN_PMI2(name_publish(service_name, port));
}

int PMI2_Nameserv_lookup(const char service_name[], const struct MPID_Info *info_ptr, char port[], int portLen)
{
    (void)info_ptr;
    return WHILE_OPEN_PMI2(name_lookup(service_name, port, portLen));
}

int PMI2_Nameserv_unpublish(const char service_name[], const struct MPID_Info *info_ptr)
{
    (void)info_ptr;
    return WHILE_OPEN_PMI2(name_unpublish(service_name));
}
