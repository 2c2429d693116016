/* The segments that Muster shares after a barrier, mapped into this process. Whatever goes wrong with them, the
 * snapshot is dropped for good, and gets go to the server. */
#pragma once

#include "reply.h"
#include "socket.h"

bool snapshot_wanted(void);
/* Takes over descriptors until the reply that they came with is complete. */
void snapshot_receive(const struct passed *passed);
/* Must see the replies to barriers in the order in which they came, since each builds on the last. */
void snapshot_update(const struct reply *barrier_reply);
struct text snapshot_get(const char *key);
void snapshot_reset(void);
