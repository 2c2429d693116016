/* The bridge between Go and a libpmix that is loaded at run time. Go can neither call a C function pointer nor reach
 * into a union, so all of that is here. */
#include <pmix.h>
#include <pmix_server.h>
#include <stdlib.h>

/* Returns NULL, or why the library is of no use. */
const char *load_library(const char *path);

pmix_status_t start_server(pmix_info_t *info, size_t count);
pmix_status_t register_namespace(const char *name, int local_ranks, pmix_info_t *info, size_t count);
void deregister_namespace(const char *name);
pmix_status_t register_client(const pmix_proc_t *proc);
pmix_status_t client_environment(const pmix_proc_t *proc, char ***environment);
pmix_status_t fetch_data(const pmix_proc_t *proc, uintptr_t handle); /* onFetched follows */
/* Tells all clients. If it succeeds, onReleased follows. */
pmix_status_t notify_death(const pmix_proc_t *source, pmix_info_t *info, size_t count, uintptr_t memory);
/* Takes a list of CPUs such as hwloc:0-3. Returns a string to free, or NULL. */
char *locality_of(const char *cpus);
const char *status_text(pmix_status_t status);

/* These answer an upcall. */
void end_operation(pmix_op_cbfunc_t callback, pmix_status_t status, void *context);
void end_finalize(pmix_op_cbfunc_t callback, void *context);
void end_fence(pmix_modex_cbfunc_t callback, pmix_status_t status, char *allocated, size_t size, void *context);
void end_lookup(pmix_lookup_cbfunc_t callback, pmix_status_t status, pmix_pdata_t *found, size_t count, void *context);
void end_spawn(pmix_spawn_cbfunc_t callback, pmix_status_t status, char *name, void *context);
void end_group(pmix_info_cbfunc_t callback, pmix_status_t status, pmix_info_t *info, size_t count, void *context, uintptr_t memory);

/* A value borrows what these are given. */
void set_number(pmix_value_t *value, pmix_data_type_t type, uint32_t number);
void set_pointer(pmix_value_t *value, pmix_data_type_t type, void *pointer, size_t size);

/* Returns the bytes of a string or a byte object, or NULL. */
char *bytes_of(const pmix_value_t *value, size_t *size);
/* Returns a flag, a persistence or a count of seconds, or 0. */
int number_of(const pmix_value_t *value);
