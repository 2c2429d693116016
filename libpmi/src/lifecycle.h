/* These functions open, close and abort the session. Unlike the rest of the core, they take the lock themselves. */
#pragma once

#include <stdbool.h>

/* Greets the server. It succeeds at once if the session is already open. */
int lifecycle_init(bool pmi2);
bool lifecycle_is_open(void);
/* Waits for the other threads to leave the library, tells the server, and frees the state of every file. */
int lifecycle_finalize(void);
/* Asks the server to end the job, and exits. The message may be NULL. */
_Noreturn void lifecycle_abort(int code, bool whole_job, const char *message);
