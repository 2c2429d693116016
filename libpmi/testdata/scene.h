/* Every test rank includes this. "PROGRAM SCENE ARGS..." plays one scene, and prints "passed" or ends with status 99. */
#pragma once

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank, size, spawned;
__attribute__((unused)) static char **args; /* the program, the scene, and what follows */

#define FAIL(...) (fprintf(stderr, "%s:%d: rank %d: ", __FILE__, __LINE__, rank), fprintf(stderr, __VA_ARGS__), _exit(99))
#define SAME(got, want) do { long got_ = (got); if (got_ != (want)) FAIL("%s is %ld, want %s\n", #got, got_, #want); } while (0)
#define SAME_TEXT(got, want) do { if (strcmp(got, want)) FAIL("got \"%.200s\", want \"%.200s\"\n", got, want); } while (0)
#define MUST(call) SAME(call, 0)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { KEY_MAX = 1 << 10, VALUE_MAX = 64 << 10 }; /* Muster's limits */

/* The result lasts for three more calls in the same thread. */
__attribute__((format(printf, 1, 2))) static inline const char *format(const char *pattern, ...)
{
    static _Thread_local char results[4][256];
    static _Thread_local unsigned calls;
    char *result = results[calls++ % 4];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(result, sizeof *results, pattern, arguments);
    va_end(arguments);
    return result;
}

/* The result lasts until the next call. */
static inline const char *repeated(char byte, int count)
{
    static char text[VALUE_MAX + 2];
    memset(text, byte, (size_t)count);
    text[count] = '\0';
    return text;
}

static inline int next_rank(void)
{
    return (rank + 1) % size;
}

static inline pthread_t start(void *(*work)(void *), long argument)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, work, (void *)argument));
    return thread;
}

struct scene {
    const char *name;
    void (*play)(void);
};

static inline void play(const struct scene scenes[], int count)
{
    for (int i = 0; i < count; i++) {
        if (strcmp(scenes[i].name, args[1]) == 0) {
            scenes[i].play();
            return;
        }
    }
    FAIL("no scene %s\n", args[1]);
}
