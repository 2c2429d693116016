/* The snapshot is the segments that Muster shares after a barrier, mapped into this process. If anything goes wrong with
 * them, the snapshot is dropped until finalize, and gets go to the server. */
#pragma once

#include "reply.h"
#include "socket.h"

/* Reports whether a barrier should ask for the snapshot. */
bool snapshot_wanted(void);
/* Takes over descriptors until the reply that they came with is complete. */
void snapshot_receive(const struct passed_fds *passed);
/* Maps the segments that a barrier's reply announces. It must see the replies in order, since each builds on the last. */
void snapshot_update(const struct reply *barrier_reply);
/* Returns the value of key, which is borrowed, or a text with no bytes. */
struct text snapshot_get(const char *key);
void snapshot_reset(void);
