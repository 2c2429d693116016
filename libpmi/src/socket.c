#include "socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static bool await(int fd, short events)
{
    struct pollfd watched = {.fd = fd, .events = events};
    while (poll(&watched, 1, -1) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

/* Reports whether the call that has just failed is worth another try. */
static bool may_retry(int fd, short events)
{
    return errno == EINTR || (errno == EAGAIN && await(fd, events));
}

static bool connect_to(int fd, const struct addrinfo *address)
{
    if (connect(fd, address->ai_addr, address->ai_addrlen) == 0)
        return true;
    /* An interrupted connect goes on by itself. */
    int error;
    socklen_t size = sizeof error;
    return errno == EINTR && await(fd, POLLOUT) && getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0;
}

int socket_dial(const char *address)
{
    char host[256] = "";
    const char *colon = strrchr(address, ':');
    if (!colon || (size_t)(colon - address) >= sizeof host)
        return -1;
    size_t bracket = address[0] == '[' && colon[-1] == ']';
    memcpy(host, address + bracket, (size_t)(colon - address) - 2 * bracket);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *choices;
    int failure;
    do
        failure = getaddrinfo(host, colon + 1, &hints, &choices);
    while (failure == EAI_SYSTEM && errno == EINTR);
    if (failure)
        return -1;
    int fd = -1;
    for (const struct addrinfo *choice = choices; choice && fd < 0; choice = choice->ai_next) {
        fd = socket(choice->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd >= 0 && !connect_to(fd, choice)) {
            close(fd);
            fd = -1;
        }
    }
    freeaddrinfo(choices);
    if (fd >= 0)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

bool socket_send(int fd, const char *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t sent = send(fd, bytes + done, length - done, MSG_NOSIGNAL);
        if (sent >= 0)
            done += (size_t)sent;
        else if (!may_retry(fd, POLLOUT))
            return false;
    }
    return true;
}

size_t socket_receive(int fd, char *buffer, size_t room, struct passed_fds *passed)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof passed->fds)];
    } control;
    struct iovec data = {buffer, room};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    *passed = (struct passed_fds){0};

    ssize_t got;
    do
        got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    while (got < 0 && may_retry(fd, POLLIN));
    if (got < 0)
        return 0;
    const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
        size_t size = header->cmsg_len - CMSG_LEN(0);
        memcpy(passed->fds, control.space + CMSG_LEN(0), size);
        passed->count = (int)(size / sizeof(int));
    }
    passed->incomplete = message.msg_flags & MSG_CTRUNC;
    return (size_t)got;
}

static long long now_in_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

void socket_await_end(int fd, int milliseconds)
{
    struct pollfd watched = {.fd = fd, .events = POLLRDHUP};
    long long deadline = now_in_milliseconds() + milliseconds;
    while (milliseconds > 0 && poll(&watched, 1, milliseconds) < 0 && errno == EINTR)
        milliseconds = (int)(deadline - now_in_milliseconds());
}

void socket_hang_up(int fd)
{
    if (shutdown(fd, SHUT_WR) == 0)
        socket_await_end(fd, 1000);
    close(fd);
}
