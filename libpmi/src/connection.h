/* The connection owns the socket, and carries the calls of many threads on it.
 *
 * The library has no thread of its own: one of the threads that await a reply reads for them all. Under Muster any
 * number of calls may be open. Other servers get one at a time, because given two requests in one read, the Hydra of
 * MPICH 3 forgets the second, and Intel's takes it for part of the first. */
#pragma once

#include "reply.h"
#include "request.h"

enum { NO_TAG = -1 };

struct call {
    struct request request; /* one message, or several whose replies are alike */
    const char *expected;   /* the command of the reply; in PMI-2, less its "-response" */
    int thrid;              /* the number that pairs a PMI-2 reply with its request, or NO_TAG */
    int barrier_tag;        /* the tag of a PMI-1 barrier, or NO_TAG */
    bool is_barrier;        /* whether the reply may bring a snapshot */
    bool overlaps;          /* whether even a foreign server takes other requests meanwhile */
    int replies_due;
    struct reply reply;     /* the first refusal, or else the last reply */
    struct call *next;
};

/* Uses an inherited socket, which stays open afterwards for whoever inits next. */
void connection_borrow(int fd);
/* Connects to "host:port", and returns a PMI code. */
int connection_dial(const char *address);
bool connection_is_dialed(void);
/* Returns the socket, or -1 if there is none. */
int connection_fd(void);

/* Sends a finished request, and awaits all its replies. */
int connection_exchange(struct call *call);

/* Awaits a line that the server sends unasked. Only the greeting may use it, since no other call can be open then. */
int connection_expect_line(struct call *call, const char *expected);

/* Sends a message that has no reply, even while calls are open. It gives up if another thread is still sending after
 * timeout_seconds. */
bool connection_post(const struct request *request, int timeout_seconds);

bool connection_is_lost(void);
/* Closes the socket if it was dialed, and forgets all else. No call may be open. */
void connection_close(void);
