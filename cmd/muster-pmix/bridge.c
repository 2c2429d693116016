//go:build pmix

#include "bridge.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "_cgo_export.h"

#define EACH_FUNCTION(X)             \
    X(PMIx_server_init)              \
    X(PMIx_server_register_nspace)   \
    X(PMIx_server_deregister_nspace) \
    X(PMIx_server_register_client)   \
    X(PMIx_server_deregister_client) \
    X(PMIx_server_setup_fork)        \
    X(PMIx_server_dmodex_request)    \
    X(PMIx_Notify_event)             \
    X(PMIx_Error_string)

/* libpmix 3 lacks these. */
#define EACH_NEWER_FUNCTION(X)  \
    X(PMIx_Parse_cpuset_string) \
    X(PMIx_server_generate_locality_string)

#define DECLARE(name) __typeof__(name) *name;
static struct {
    EACH_FUNCTION(DECLARE)
    EACH_NEWER_FUNCTION(DECLARE)
} library;

const char *load_library(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL); /* its plug-ins need its symbols */
#define LOAD(name) || !(library.name = dlsym(handle, #name))
    if (!handle EACH_FUNCTION(LOAD))
        return dlerror();
#define LOAD_IF_THERE(name) library.name = dlsym(handle, #name);
    EACH_NEWER_FUNCTION(LOAD_IF_THERE)
    return NULL;
}

/* Without this upcall, libpmix does not remove the files that a killed rank has registered with it. */
static pmix_status_t refuse_job_control(const pmix_proc_t *from, const pmix_proc_t targets[], size_t target_count,
                                        const pmix_info_t info[], size_t count, pmix_info_cbfunc_t callback, void *context)
{
    (void) from, (void) targets, (void) target_count, (void) info, (void) count, (void) callback, (void) context;
    return PMIX_ERR_NOT_SUPPORTED;
}

pmix_status_t start_server(pmix_info_t *info, size_t count)
{
    /* A later libpmix copies a longer table. The casts only add const, which cgo cannot write. */
    static union {
        pmix_server_module_t upcalls;
        void *room[128];
    } table;
    table.upcalls = (pmix_server_module_t){
        .client_connected = (pmix_server_client_connected_fn_t) onConnected,
        .client_finalized = (pmix_server_client_finalized_fn_t) onFinalized,
        .abort = (pmix_server_abort_fn_t) onAbort,
        .fence_nb = (pmix_server_fencenb_fn_t) onFence,
        .direct_modex = (pmix_server_dmodex_req_fn_t) onDirectModex,
        .publish = (pmix_server_publish_fn_t) onPublish,
        .lookup = (pmix_server_lookup_fn_t) onLookup,
        .unpublish = (pmix_server_unpublish_fn_t) onUnpublish,
        .spawn = (pmix_server_spawn_fn_t) onSpawn,
        .connect = (pmix_server_connect_fn_t) onConnect,
        .disconnect = (pmix_server_disconnect_fn_t) onDisconnect,
        .log = (pmix_server_log_fn_t) onLog,
        .group = (pmix_server_grp_fn_t) onGroup,
        .job_control = refuse_job_control,
    };
    return library.PMIx_server_init(&table.upcalls, info, count);
}

pmix_status_t register_namespace(const char *name, int local_ranks, pmix_info_t *info, size_t count)
{
    pmix_nspace_t padded = {0};
    strncpy(padded, name, PMIX_MAX_NSLEN);
    return library.PMIx_server_register_nspace(padded, local_ranks, info, count, NULL, NULL);
}

void deregister_namespace(const char *name)
{
    pmix_nspace_t padded = {0};
    strncpy(padded, name, PMIX_MAX_NSLEN);
    library.PMIx_server_deregister_nspace(padded, NULL, NULL);
}

pmix_status_t register_client(const pmix_proc_t *proc)
{
    return library.PMIx_server_register_client(proc, geteuid(), getegid(), NULL, NULL, NULL);
}

pmix_status_t client_environment(const pmix_proc_t *proc, char ***environment)
{
    return library.PMIx_server_setup_fork(proc, environment);
}

static void fetched(pmix_status_t status, char *data, size_t size, void *handle)
{
    onFetched(status, data, size, (uintptr_t) handle);
}

pmix_status_t fetch_data(const pmix_proc_t *proc, uintptr_t handle)
{
    return library.PMIx_server_dmodex_request(proc, fetched, (void *) handle);
}

static void notified(pmix_status_t status, void *memory)
{
    (void) status;
    onReleased((uintptr_t) memory);
}

pmix_status_t notify_death(const pmix_proc_t *source, pmix_info_t *info, size_t count, uintptr_t memory)
{
    /* Every Open MPI 5 listens for this code. It gives MPI_ERR_PROC_FAILED, where that of an abort would not. */
    const pmix_status_t ended_without_finalize = -200; /* PMIX_ERR_PROC_TERM_WO_SYNC, which older headers lack */
    return library.PMIx_Notify_event(ended_without_finalize, source, PMIX_RANGE_LOCAL, info, count, notified, (void *) memory);
}

/* The set's few bytes are not freed, since the call for that differs between the library's versions. */
char *locality_of(const char *cpus)
{
    pmix_cpuset_t set = {0};
    char *locality = NULL;
    if (!library.PMIx_Parse_cpuset_string || !library.PMIx_server_generate_locality_string)
        return NULL;
    if (library.PMIx_Parse_cpuset_string(cpus, &set) == PMIX_SUCCESS)
        library.PMIx_server_generate_locality_string(&set, &locality);
    return locality;
}

const char *status_text(pmix_status_t status)
{
    return library.PMIx_Error_string(status);
}

void end_operation(pmix_op_cbfunc_t callback, pmix_status_t status, void *context)
{
    if (callback)
        callback(status, context);
}

/* libpmix 4 answers a rank before it notes that the rank has finalized. Called on another thread than its own, it may see
 * the rank leave in between, and then waits for one rank less in every fence. Taking away a client that it does not
 * have is the way to get a callback onto its thread. */
void end_finalize(pmix_op_cbfunc_t callback, void *context)
{
    const pmix_proc_t nobody = {.nspace = "nobody"};
    library.PMIx_server_deregister_client(&nobody, callback, context);
}

void end_fence(pmix_modex_cbfunc_t callback, pmix_status_t status, char *allocated, size_t size, void *context)
{
    callback(status, allocated, size, context, free, allocated);
}

void end_lookup(pmix_lookup_cbfunc_t callback, pmix_status_t status, pmix_pdata_t *found, size_t count, void *context)
{
    callback(status, found, count, context);
}

void end_spawn(pmix_spawn_cbfunc_t callback, pmix_status_t status, char *name, void *context)
{
    callback(status, name, context);
}

static void release(void *handle)
{
    onReleased((uintptr_t) handle);
}

void end_group(pmix_info_cbfunc_t callback, pmix_status_t status, pmix_info_t *info, size_t count, void *context, uintptr_t memory)
{
    callback(status, info, count, context, release, (void *) memory);
}

void set_number(pmix_value_t *value, pmix_data_type_t type, uint32_t number)
{
    value->type = type;
    if (type == PMIX_BOOL)
        value->data.flag = number != 0;
    else if (type == PMIX_UINT16)
        value->data.uint16 = (uint16_t) number;
    else if (type == PMIX_SIZE)
        value->data.size = number;
    else
        value->data.uint32 = number;
}

void set_pointer(pmix_value_t *value, pmix_data_type_t type, void *pointer, size_t size)
{
    value->type = type;
    if (type == PMIX_BYTE_OBJECT)
        value->data.bo = (pmix_byte_object_t){.bytes = pointer, .size = size};
    else
        value->data.ptr = pointer;
}

char *bytes_of(const pmix_value_t *value, size_t *size)
{
    if (value->type == PMIX_BYTE_OBJECT) {
        *size = value->data.bo.size;
        return value->data.bo.bytes;
    }
    if (value->type != PMIX_STRING || !value->data.string)
        return NULL;
    *size = strlen(value->data.string);
    return value->data.string;
}

int number_of(const pmix_value_t *value)
{
    switch (value->type) {
    case PMIX_UNDEF: /* a flag that is only named */
        return 1;
    case PMIX_BOOL:
        return value->data.flag;
    case PMIX_PERSIST:
        return value->data.persist;
    case PMIX_INT:
    case PMIX_INT32:
    case PMIX_UINT32:
        return value->data.integer;
    default:
        return 0;
    }
}
