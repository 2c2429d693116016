/* This is the interface of libpmi. Each function adapts its arguments to the core. */
#include <string.h>

#include "barrier.h"
#include "call.h"
#include "clique.h"
#include "codes.h"
#include "lifecycle.h"
#include "names.h"
#include "phase.h"
#include "session.h"
#include "space.h"
#include "spawn.h"

static int store_int(int *destination, int number)
{
    if (!destination)
        return PMI_ERR_INVALID_ARG;
    *destination = number;
    return PMI_SUCCESS;
}

static int ask_int(const char *cmd, const char *reply, const char *key, int when_alone, int *destination)
{
    if (!destination || session->server == ALONE)
        return store_int(destination, when_alone);
    struct call call;
    call_begin_as(&call, LINE, cmd, reply);
    return call_finish_with_int(&call, key, destination);
}

static int copy_space_name(char *buffer, int size)
{
    return buffer ? text_copy(text_borrow(session->space), buffer, size) : PMI_ERR_INVALID_ARG;
}

int PMI_Init(int *spawned)
{
    int status = spawned ? lifecycle_init(false) : PMI_ERR_INVALID_ARG;
    return status ? status : WHILE_OPEN(store_int(spawned, session->spawned));
}

int PMI_Initialized(PMI_BOOL *initialized)
{
    return store_int(initialized, lifecycle_is_open());
}

int PMI_Finalize(void)
{
    return lifecycle_finalize();
}

int PMI_Abort(int exit_code, const char error_msg[])
{
    lifecycle_abort(exit_code, true, error_msg);
}

int PMI_Get_rank(int *rank)
{
    return WHILE_OPEN(store_int(rank, session->rank));
}

int PMI_Get_size(int *size)
{
    return WHILE_OPEN(store_int(size, session->size));
}

int PMI_Get_universe_size(int *size)
{
    return WHILE_OPEN(ask_int("get_universe_size", "universe_size", "size", 1, size));
}

int PMI_Get_appnum(int *appnum)
{
    return WHILE_OPEN(ask_int("get_appnum", "appnum", "appnum", 0, appnum));
}

int PMI_Get_id(char id_str[], int length)
{
    return WHILE_OPEN(copy_space_name(id_str, length));
}

int PMI_Get_kvs_domain_id(char id_str[], int length)
{
    return WHILE_OPEN(copy_space_name(id_str, length));
}

int PMI_Get_id_length_max(int *length)
{
    return WHILE_OPEN(store_int(length, SPACE_NAME_SIZE));
}

int PMI_Get_clique_size(int *size)
{
    return WHILE_OPEN(clique_size(size));
}

int PMI_Get_clique_ranks(int ranks[], int length)
{
    return WHILE_OPEN(clique_ranks(ranks, length));
}

int PMI_Barrier(void)
{
    return WHILE_OPEN(barrier_of_all());
}

int PMI_Barrier_group(const int *group, int count, const char *stringtag)
{
    return WHILE_OPEN(barrier_of_group(group, count, stringtag));
}

int PMI_KVS_Get_my_name(char kvsname[], int length)
{
    return WHILE_OPEN(copy_space_name(kvsname, length));
}

int PMI_KVS_Get_name_length_max(int *length)
{
    return WHILE_OPEN(store_int(length, SPACE_NAME_SIZE));
}

int PMI_KVS_Get_key_length_max(int *length)
{
    return WHILE_OPEN(store_int(length, session->key_size));
}

int PMI_KVS_Get_value_length_max(int *length)
{
    return WHILE_OPEN(store_int(length, session->value_size));
}

int PMI_KVS_Put(const char kvsname[], const char key[], const char value[])
{
    return WHILE_OPEN(space_put(kvsname, key, value));
}

int PMI_KVS_Commit(const char kvsname[])
{
    return WHILE_OPEN(kvsname ? space_commit(kvsname) : PMI_ERR_INVALID_ARG);
}

static int get(const char *space, const char *key, char *buffer, int size)
{
    struct text value;
    int status = space_get(space, key, &value);
    if (!status)
        status = text_copy(value, buffer, size);
    text_free(&value);
    return status;
}

int PMI_KVS_Get(const char kvsname[], const char key[], char value[], int length)
{
    return WHILE_OPEN(value ? get(kvsname, key, value, length) : PMI_ERR_INVALID_VAL);
}

int PMI_KVS_Create(char kvsname[], int length)
{
    return WHILE_OPEN(space_create(kvsname, length));
}

int PMI_KVS_Destroy(const char kvsname[])
{
    return WHILE_OPEN(kvsname ? space_destroy(kvsname) : PMI_ERR_INVALID_ARG);
}

int PMI_KVS_Iter_first(const char kvsname[], char key[], int key_len, char val[], int val_len)
{
    return WHILE_OPEN(space_iterate(kvsname, true, key, key_len, val, val_len));
}

int PMI_KVS_Iter_next(const char kvsname[], char key[], int key_len, char val[], int val_len)
{
    return WHILE_OPEN(space_iterate(kvsname, false, key, key_len, val, val_len));
}

int PMI_Publish_name(const char service_name[], const char port[])
{
    bool can_be_looked_up = port && strnlen(port, PMI_MAX_PORT_NAME) < PMI_MAX_PORT_NAME;
    return WHILE_OPEN(can_be_looked_up ? name_publish(service_name, port) : PMI_ERR_INVALID_ARG);
}

int PMI_Unpublish_name(const char service_name[])
{
    return WHILE_OPEN(name_unpublish(service_name));
}

int PMI_Lookup_name(const char service_name[], char port[])
{
    return WHILE_OPEN(name_lookup(service_name, port, PMI_MAX_PORT_NAME));
}

static PMI_keyval_t info_at(const void *info, int program, int index)
{
    const PMI_keyval_t *pairs = ((const PMI_keyval_t *const *)info)[program];
    return pairs ? pairs[index] : (PMI_keyval_t){0};
}

static PMI_keyval_t preput_at(const void *preput, int index)
{
    return ((const PMI_keyval_t *)preput)[index];
}

int PMI_Spawn_multiple(int count, const char *cmds[], const char **argvs[], const int maxprocs[],
                       const int info_keyval_sizesp[], const PMI_keyval_t *info_keyval_vectors[],
                       int preput_keyval_size, const PMI_keyval_t preput_keyval_vector[], int errors[])
{
    struct spawn spawn = {
        .count = count, .programs = cmds, .ranks = maxprocs, .arguments = argvs,
        .info_counts = info_keyval_sizesp, .info = info_keyval_vectors, .info_at = info_at,
        .preput_count = preput_keyval_size, .preput = preput_keyval_vector, .preput_at = preput_at,
    };
    int status = WHILE_OPEN(spawn_group(&spawn));
    for (int i = 0; errors && i < count; i++)
        errors[i] = status;
    return status;
}

int PMI_Parse_option(int num_args, char *args[], int *num_parsed, PMI_keyval_t **keyvalp, int *size)
{
    if (num_args < 1)
        return PMI_ERR_INVALID_NUM_ARGS;
    if (!args)
        return PMI_ERR_INVALID_ARGS;
    if (!num_parsed)
        return PMI_ERR_INVALID_NUM_PARSED;
    if (!keyvalp)
        return PMI_ERR_INVALID_KEYVALP;
    if (!size)
        return PMI_ERR_INVALID_SIZE;
    *keyvalp = NULL;
    *num_parsed = 0;
    *size = 0;
    return PMI_SUCCESS;
}

int PMI_Args_to_keyval(int *argcp, char *(*argvp)[], PMI_keyval_t **keyvalp, int *size)
{
    if (!argcp || !argvp || !keyvalp || !size)
        return PMI_ERR_INVALID_ARG;
    *keyvalp = NULL;
    *size = 0;
    return PMI_SUCCESS;
}

/* The only list that the two above give out is the empty one. */
int PMI_Free_keyvals(PMI_keyval_t keyvalp[], int size)
{
    (void)keyvalp;
    return size == 0 ? PMI_SUCCESS : PMI_ERR_INVALID_ARG;
}

int PMI_Get_options(char *str, int *length)
{
    if (!str || !length)
        return PMI_ERR_INVALID_ARG;
    int room = *length;
    *length = 1;
    if (room < 1)
        return room < 0 ? PMI_ERR_INVALID_LENGTH : PMI_ERR_NOMEM;
    *str = '\0';
    return PMI_SUCCESS;
}
