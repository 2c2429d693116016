/* These are the system calls on the socket. They keep no state and need no lock. They ride out signals and O_NONBLOCK,
 * change no flag of the descriptor, which a script may share, and never raise SIGPIPE. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { MAX_SEGMENTS = 32 };

/* These descriptors came with the bytes of one read. */
struct passed_fds {
    int fds[MAX_SEGMENTS];
    int count;
    bool incomplete; /* whether the kernel dropped some */
};

/* Connects to "host:port", and returns the socket or -1. */
int socket_dial(const char *address);
/* Sends all the bytes, or fails and sets errno. */
bool socket_send(int fd, const char *bytes, size_t length);
/* Waits for input, and returns the number of bytes read, or 0 if the connection has ended. */
size_t socket_receive(int fd, char *buffer, size_t room, struct passed_fds *passed);
/* Returns when the server has closed the connection, or the time is up. */
void socket_await_end(int fd, int milliseconds);
/* Closes a dialed socket, after waiting up to a second for the server to close first. A ticket is good for one live
 * connection, so an init that came before the server had seen this one end would be turned away. */
void socket_hang_up(int fd);
