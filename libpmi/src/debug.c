#include "debug.h"

#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "text.h"

void print_without_sigpipe(const char *line)
{
    sigset_t sigpipe, pending, before;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
    sigpending(&pending);
    fprintf(stderr, "%s\n", line);
    if (!sigismember(&pending, SIGPIPE))
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int explain(int status, const char *format, ...)
{
    const char *debug = getenv("PMI_DEBUG");
    if (!debug || !*debug || same(debug, "0"))
        return status;
    char line[512] = "libpmi: ";
    size_t used = sizeof "libpmi: " - 1;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + used, sizeof line - used, format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++) /* The line may quote the server, or another rank. */
        if (*at < ' ' || *at > '~')
            *at = '?';
    print_without_sigpipe(line);
    return status;
}
