/* One lock guards all the state of the library. Every function of the core is called with it held, and lets go of it only
 * to wait: for the socket, or for another thread. So a get from the snapshot takes no system call. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* These take and release the lock at the library's edge. Between them the thread cannot be cancelled, since others may
 * point into its stack. */
void lock_enter(void);
void lock_leave(void);

/* These release the lock around a system call that may block. The second takes what the first returned. */
int lock_release(void);
void lock_retake(int cancel_state);

/* Waits for lock_announce, which follows any change that a thread may be waiting for. */
void lock_wait(void);
/* Does the same, but returns false once the deadline, on CLOCK_REALTIME, has passed. */
bool lock_wait_until(const struct timespec *deadline);
/* Wakes every thread that waits. */
void lock_announce(void);

/* A turn keeps other threads out of a task during which the lock is released. */
void turn_take(bool *taken);
void turn_end(bool *taken);
