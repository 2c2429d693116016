/* PMI-1: how the ranks of a parallel job find each other. This is Muster's libpmi.so.0; link with -lpmi.
 *
 * Every function returns PMI_SUCCESS or an error code, and may be called from any thread. A buffer's length counts the
 * closing NUL, and a buffer that is too short is an error. */
#ifndef PMI_H_INCLUDED
#define PMI_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

#define PMI_VERSION 1
#define PMI_SUBVERSION 2

#define PMI_SUCCESS 0
#define PMI_FAIL (-1)                /* not found, refused, not served here, or the server is lost */
#define PMI_ERR_INIT 1               /* before PMI_Init or after PMI_Finalize */
#define PMI_ERR_NOMEM 2              /* here or in the server's store */
#define PMI_ERR_INVALID_ARG 3
#define PMI_ERR_INVALID_KEY 4
#define PMI_ERR_INVALID_KEY_LENGTH 5
#define PMI_ERR_INVALID_VAL 6
#define PMI_ERR_INVALID_VAL_LENGTH 7
#define PMI_ERR_INVALID_LENGTH 8     /* the caller's buffer is too short */
#define PMI_ERR_INVALID_NUM_ARGS 9
#define PMI_ERR_INVALID_ARGS 10
#define PMI_ERR_INVALID_NUM_PARSED 11
#define PMI_ERR_INVALID_KEYVALP 12
#define PMI_ERR_INVALID_SIZE 13
#define PMI_ERR_INVALID_KVS 14

typedef int PMI_BOOL;
#define PMI_FALSE 0
#define PMI_TRUE 1

typedef struct PMI_keyval_t {
    const char *key;
    const char *val;
} PMI_keyval_t;

/* Joining and leaving */

/* Finds the server by PMI_FD or PMI_PORT, and with neither runs alone. A second call does no harm. */
int PMI_Init(int *spawned);
int PMI_Initialized(PMI_BOOL *initialized);
/* Waits for the calls of other threads, and leaves. To exit without it counts as a failure of the job. */
int PMI_Finalize(void);
/* Ends the whole job, and does not return. The message may be NULL. */
int PMI_Abort(int exit_code, const char error_msg[]);

/* The group: the ranks that were started together with this one */

int PMI_Get_rank(int *rank);
int PMI_Get_size(int *size);
/* Gives the number of ranks that the job has room for, or -1. */
int PMI_Get_universe_size(int *size);
/* Gives the number, from 0, of the program that this rank runs in its group, or -1. */
int PMI_Get_appnum(int *appnum);
/* Both ids are the name of the group's space. */
int PMI_Get_id(char id_str[], int length);
int PMI_Get_kvs_domain_id(char id_str[], int length);
int PMI_Get_id_length_max(int *length);
/* These give the ranks on this node, in rising order. Under a server that has no node map, the first call is a
 * collective. */
int PMI_Get_clique_size(int *size);
int PMI_Get_clique_ranks(int ranks[], int length);

/* Barriers. Each commits first, and afterwards its members can get what the others put. */

int PMI_Barrier(void);

#define PMI_GROUP_WORLD ((int *)0)
#define PMI_GROUP_SELF ((int *)1)
#define PMI_GROUP_NODE ((int *)2)

/* The group is one of those constants, or a list of ranks that is the same in each member. Barriers that are open at once
 * in one process need different tags, and NULL is PMI_Barrier's tag.
 * Under a server without PMI 1.2 the call fails, even for PMI_GROUP_SELF. */
int PMI_Barrier_group(const int *group, int count, const char *stringtag);

/* Key-value spaces */

int PMI_KVS_Get_my_name(char kvsname[], int length);
/* These give sizes for buffers. Muster also takes longer keys and values. */
int PMI_KVS_Get_name_length_max(int *length);
int PMI_KVS_Get_key_length_max(int *length);
int PMI_KVS_Get_value_length_max(int *length);

int PMI_KVS_Put(const char kvsname[], const char key[], const char value[]);
/* Sends the puts that are held back. It fails if the server refuses any. */
int PMI_KVS_Commit(const char kvsname[]);
/* Never waits for a key: a missing one is PMI_FAIL. */
int PMI_KVS_Get(const char kvsname[], const char key[], char value[], int length);

/* These four work under Muster and alone. An empty key ends an iteration. */
int PMI_KVS_Create(char kvsname[], int length);
int PMI_KVS_Destroy(const char kvsname[]);
int PMI_KVS_Iter_first(const char kvsname[], char key[], int key_len, char val[], int val_len);
int PMI_KVS_Iter_next(const char kvsname[], char key[], int key_len, char val[], int val_len);

/* Names, which all groups of the job share */

#define PMI_MAX_PORT_NAME 1024

int PMI_Publish_name(const char service_name[], const char port[]);
int PMI_Unpublish_name(const char service_name[]);
/* Writes at most PMI_MAX_PORT_NAME bytes. */
int PMI_Lookup_name(const char service_name[], char port[]);

/* Starts a group that runs maxprocs[i] ranks of each cmds[i], and whose space begins with the preput pairs.
 * Each argvs[i] lacks the program's name and ends with NULL. argvs, any of its lists, the info and errors may be NULL.
 * errors receives one code for each command. */
int PMI_Spawn_multiple(int count, const char *cmds[], const char **argvs[], const int maxprocs[],
                       const int info_keyval_sizesp[], const PMI_keyval_t *info_keyval_vectors[],
                       int preput_keyval_size, const PMI_keyval_t preput_keyval_vector[], int errors[]);

/* The library's own command-line options. It has none, so these take no argument away and return empty lists. */

int PMI_Parse_option(int num_args, char *args[], int *num_parsed, PMI_keyval_t **keyvalp, int *size);
int PMI_Args_to_keyval(int *argcp, char *(*argvp)[], PMI_keyval_t **keyvalp, int *size);
int PMI_Free_keyvals(PMI_keyval_t keyvalp[], int size);
int PMI_Get_options(char *str, int *length);

#ifdef __cplusplus
}
#endif

#endif
