/* The session is what the greeting has learnt about the server and about this rank. Each library has its own.
 *
 * Only the greeting fills it in, and it then stays the same until finalize. All other files read it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum server {
    ALONE,   /* There is no server. */
    MUSTER,
    FOREIGN, /* Hydra, Slurm or any other server gets only what all of them are known to take. */
};

enum { SPACE_NAME_SIZE = 256 };

struct session {
    enum server server;
    bool pmi2; /* whether the protocol on the wire is PMI-2 */
    int rank, size;
    int appnum; /* known only to libpmi2; libpmi asks the server each time */
    bool spawned;
    bool has_group_barriers;
    char space[SPACE_NAME_SIZE]; /* the name of the group's space, the wire's kvsname */
    int key_size, value_size;    /* the buffer sizes to advertise, NUL included, and the limits of a foreign server */
    size_t line_max;             /* the longest request line that the server reads, or 0 for no limit */
};

extern const struct session *const session;

/* Zeroes the session, and returns the only pointer through which it can be changed. */
struct session *session_reset(void);
