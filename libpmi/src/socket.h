/* The system calls on the connection. They ride out signals and O_NONBLOCK, change no flag of the descriptor, which a
 * script may share, and never raise SIGPIPE. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { MAX_SEGMENTS = 32 };

/* The descriptors that came with some bytes. */
struct passed {
    int fds[MAX_SEGMENTS];
    int count;
    bool incomplete; /* the kernel dropped some */
};

/* Connects to "host:port", or returns -1. */
int socket_dial(const char *address);
bool socket_send(int fd, const char *bytes, size_t length);
/* Returns at least one byte, or 0 if the connection has ended. */
size_t socket_receive(int fd, char *buffer, size_t room, struct passed *passed);
/* Returns when the server has closed the connection, or the time is up. */
void socket_await_end(int fd, int milliseconds);
void socket_hang_up(int fd);
