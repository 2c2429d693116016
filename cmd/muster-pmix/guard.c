//go:build pmix

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "_cgo_export.h"

/* libpmix listens on loopback, where any user can connect, and it serves no rank while it waits for a caller's first
 * words. It has no upcall for this, so the program's accept takes the place of the C library's. A stranger's connection
 * is dissolved and then handed over, since a failed accept can make libpmix stop listening. */
int accept(int listener, struct sockaddr *restrict address, socklen_t *restrict size)
{
    static const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    int caller = syscall(SYS_accept4, listener, address, size, 0);
    if (caller >= 0 && !isOwnUser(caller))
        connect(caller, &nowhere, sizeof nowhere);
    return caller;
}
