/* A process's time with its server, from init to finalize. Each library has a session of its own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "codes.h"

enum server {
    ALONE,
    MUSTER,
    FOREIGN, /* Hydra, Slurm or any other: it gets only what all of them are known to take */
};

enum { SPACE_NAME_SIZE = 256 };

/* What the greeting found out. It does not change afterwards. */
struct session {
    enum server server;
    bool pmi2; /* on the wire */
    int fd;
    bool dialed; /* or else fd is only borrowed, and stays open for whoever inits next */
    int rank, size;
    int appnum; /* only libpmi2 learns it at the start */
    bool spawned;
    bool has_group_barriers;
    char space[SPACE_NAME_SIZE];
    int key_size, value_size; /* to advertise, and the limits of a foreign server; they count a NUL */
    size_t line_max;          /* of a request, or 0 */
};

extern struct session session;

/* These four take the lock themselves. */
int session_init(bool pmi2);
bool session_is_open(void);
int session_finalize(void);
_Noreturn void session_abort(int code, bool whole_job, const char *message);

/* These go around every other call of the interface. If session_enter succeeds it has taken the lock, and session_leave,
 * which returns its argument, must follow. */
bool session_enter(void);
int session_leave(int status);

/* Reports whether a finalize is waiting for the calls that are under way. */
bool session_is_closing(void);

/* Returns status, after a line on stderr if PMI_DEBUG is set. A code alone seldom tells a user what to mend. */
int explain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define WITHIN_SESSION(call) (session_enter() ? session_leave(call) : PMI_ERR_INIT)
