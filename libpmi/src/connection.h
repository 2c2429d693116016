/* Carries the calls of many threads on one socket.
 *
 * The library has no thread of its own: one of the threads that await a reply reads for them all. Under Muster any
 * number of calls may be open. Other servers get one at a time, because given two requests in one read, the Hydra of
 * MPICH 3 forgets the second, and Intel's takes it for part of the first. */
#pragma once

#include "call.h"

/* Sends a finished request, and awaits all its replies. */
int connection_exchange(struct call *call);

/* Awaits a line that the server sends unasked. Only for the greeting, when no other call can be open. */
int connection_expect_line(struct call *call, const char *expected);

/* Sends a message that has no reply, even while calls are open, unless another thread's sending outlasts the patience. */
bool connection_post(const struct request *request, int patience_seconds);

bool connection_is_lost(void);
void connection_reset(void);
