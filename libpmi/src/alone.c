#include "alone.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "codes.h"
#include "text.h"

static struct space {
    char name[64];
    struct table pairs;
    struct space *next;
} *spaces;

/* Returns the link that points to the named space, or the NULL link at the end of the list. */
static struct space **link_to(const char *name)
{
    struct space **link = &spaces;
    while (*link && !same((*link)->name, name))
        link = &(*link)->next;
    return link;
}

/* Names are unique on the host, because MPI libraries name shared memory after them. */
const char *alone_create(void)
{
    static unsigned created;
    struct space *space = calloc(1, sizeof *space);
    if (!space)
        return NULL;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(space->name, sizeof space->name, "alone_%ld_%lx_%u", (long)getpid(), (unsigned long)now.tv_nsec, created++);
    space->next = spaces;
    spaces = space;
    return space->name;
}

struct table *alone_space(const char *name)
{
    struct space *space = *link_to(name);
    return space ? &space->pairs : NULL;
}

int alone_destroy(const char *name)
{
    struct space **link = link_to(name);
    struct space *space = *link;
    if (!space)
        return PMI_ERR_INVALID_KVS;
    *link = space->next;
    table_clear(&space->pairs);
    free(space);
    return PMI_SUCCESS;
}

void alone_reset(void)
{
    while (spaces)
        alone_destroy(spaces->name);
}
