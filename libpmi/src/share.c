#include "share.h"

#include <stdio.h>

#include "barrier.h"
#include "session.h"
#include "space.h"

enum { KEY_SIZE = sizeof "muster-share-4294967295--2147483648" };

static void write_key(char key[KEY_SIZE], unsigned round, int rank)
{
    snprintf(key, KEY_SIZE, "muster-share-%u-%d", round, rank);
}

int share_put(const char *value, unsigned *round)
{
    /* No key is used twice, even after another init: a slower rank may still be reading it. */
    static unsigned rounds;
    char key[KEY_SIZE];
    write_key(key, *round = rounds++, session.rank);
    int put = space_put(session.space, key, value);
    return first_failure(put, barrier_of_all());
}

int share_get(unsigned round, int rank, struct text *value)
{
    char key[KEY_SIZE];
    write_key(key, round, rank);
    return space_get(session.space, key, value);
}
