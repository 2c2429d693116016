/* PMI-2: how the ranks of a parallel job find each other. This is Muster's libpmi2.so.0; link with -lpmi2.
 * Where the interfaces of Slurm and MPICH differ, it has Slurm's.
 *
 * Every function but PMI2_Initialized returns PMI2_SUCCESS or an error code, and all may be called from any thread.
 * A buffer's length counts the closing NUL, and a buffer that is too short is an error. */
#ifndef PMI2_H_INCLUDED
#define PMI2_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

/* These are sizes for buffers. Muster also takes longer keys and values. */
#define PMI2_MAX_KEYLEN 64
#define PMI2_MAX_VALLEN 1024
#define PMI2_MAX_ATTRVALUE 1024

#define PMI2_ID_NULL (-1)

#define PMI2_SUCCESS 0
#define PMI2_FAIL (-1)
#define PMI2_ERR_INIT 1               /* before PMI2_Init or after PMI2_Finalize */
#define PMI2_ERR_NOMEM 2              /* here or in the server's store */
#define PMI2_ERR_INVALID_ARG 3
#define PMI2_ERR_INVALID_KEY 4
#define PMI2_ERR_INVALID_KEY_LENGTH 5
#define PMI2_ERR_INVALID_VAL 6
#define PMI2_ERR_INVALID_VAL_LENGTH 7
#define PMI2_ERR_INVALID_LENGTH 8     /* the caller's buffer is too short */
#define PMI2_ERR_INVALID_NUM_ARGS 9
#define PMI2_ERR_INVALID_ARGS 10
#define PMI2_ERR_INVALID_NUM_PARSED 11
#define PMI2_ERR_INVALID_KEYVALP 12
#define PMI2_ERR_INVALID_SIZE 13
#define PMI2_ERR_OTHER 14             /* not found, refused, not served here, or the server is lost */

/* This is a key-value pair. Only key and value are read; the rest keeps the layout that compiled programs have. */
typedef struct MPID_Info {
    int handle;
    int pobj_mutex;
    int ref_count;
    struct MPID_Info *next;
    char *key;
    char *value;
} MPID_Info;
#define PMI2U_Info MPID_Info

typedef struct PMI2_Connect_comm {
    int (*read)(void *buf, int maxlen, void *ctx);
    int (*write)(const void *buf, int len, void *ctx);
    void *ctx;
    int isMaster;
} PMI2_Connect_comm_t;

/* Joining and leaving */

/* Finds the server by PMI_FD or PMI_PORT, and with neither runs alone. A second call does no harm. */
int PMI2_Init(int *spawned, int *size, int *rank, int *appnum);
/* Returns 1 between init and finalize, and otherwise 0. */
int PMI2_Initialized(void);
/* Waits for the calls of other threads, and leaves. To exit without it counts as a failure of the job. */
int PMI2_Finalize(void);
/* Exits with the flag as its status, as Slurm's library does. A nonzero flag asks for the end of the whole job;
 * Muster ends it either way. */
int PMI2_Abort(int flag, const char msg[]);

/* Jobs. In PMI-2 a job is a group of ranks that were started together. */

int PMI2_Job_GetId(char jobid[], int jobid_size);
int PMI2_Job_GetRank(int *rank);
/* Gives the number of ranks on this node. Under a server that has no node map, the first call is a collective. */
int PMI2_Info_GetSize(int *size);

/* Starts a job that runs maxprocs[i] ranks of each cmds[i], and whose space begins with the preput pairs.
 * info_keyval_vectors[i] is an array of pairs, while preput_keyval_vector is an array of pointers to one pair each.
 * argcs, the info, jobId and errors may be NULL. errors receives one code for each command. */
int PMI2_Job_Spawn(int count, const char *cmds[], int argcs[], const char **argvs[], const int maxprocs[],
                   const int info_keyval_sizes[], const struct MPID_Info *info_keyval_vectors[],
                   int preput_keyval_size, const struct MPID_Info *preput_keyval_vector[],
                   char jobId[], int jobIdSize, int errors[]);

/* No known server serves these two, so they fail. Under Muster, PMI2_KVS_Get reads another job's space without them. */
int PMI2_Job_Connect(const char jobid[], PMI2_Connect_comm_t *conn);
int PMI2_Job_Disconnect(const char jobid[]);

/* The key-value space */

int PMI2_KVS_Put(const char key[], const char value[]);
/* Waits for all ranks of the job. Afterwards each rank can get what the others put. */
int PMI2_KVS_Fence(void);
/* A NULL or empty jobid is this job's. vallen receives the value's length, negated if the buffer is too short. */
int PMI2_KVS_Get(const char *jobid, int src_pmi_id, const char key[], char value[], int maxvalue, int *vallen);

/* This collective gives each rank the values of the ranks before and after it. It is also a fence. */
#define HAVE_PMIX_RING 1
int PMIX_Ring(const char value[], int *rank, int *ranks, char left[], char right[], int maxvalue);

/* Attributes. A missing one is no error, but sets found to 0. An int array is a value such as "4,5,6". */

/* Puts an attribute, which the job's ranks on this node see at once. */
int PMI2_Info_PutNodeAttr(const char name[], const char value[]);
int PMI2_Info_GetNodeAttr(const char name[], char value[], int valuelen, int *found, int waitfor);
int PMI2_Info_GetNodeAttrIntArray(const char name[], int array[], int arraylen, int *outlen, int *found);
int PMI2_Info_GetJobAttr(const char name[], char value[], int valuelen, int *found);
int PMI2_Info_GetJobAttrIntArray(const char name[], int array[], int arraylen, int *outlen, int *found);

/* Names, which all jobs of a server share. The info is ignored. */

int PMI2_Nameserv_publish(const char service_name[], const struct MPID_Info *info_ptr, const char port[]);
int PMI2_Nameserv_lookup(const char service_name[], const struct MPID_Info *info_ptr, char port[], int portLen);
int PMI2_Nameserv_unpublish(const char service_name[], const struct MPID_Info *info_ptr);

#ifdef __cplusplus
}
#endif

#endif
