#include "share.h"

#include <stdio.h>
#include <stdlib.h>

#include "barrier.h"
#include "codes.h"
#include "debug.h"
#include "session.h"
#include "space.h"

enum { KEY_SIZE = sizeof "muster-share-4294967295--2147483648" };

static void write_key(char key[KEY_SIZE], unsigned round, int rank)
{
    snprintf(key, KEY_SIZE, "muster-share-%u-%d", round, rank);
}

/* Muster lets a rank be several processes in turn, so there its count of rounds is kept in the space, beside the number of
 * its restarts. A process cannot go on from one that was killed: nothing tells whether the program means to repeat that
 * process's last exchange, an earlier one or the next. */
static int next_stored_round(unsigned *round)
{
    int restarts = 0;
    parse_int(getenv("MUSTER_RESTART_COUNT"), &restarts);
    char key[KEY_SIZE], record[sizeof "-2147483648.4294967295"];
    snprintf(key, sizeof key, "muster-share-rounds-%d", session->rank);

    *round = 0;
    struct text stored = {0};
    int status = space_get(session->space, key, &stored);
    if (!status)
        status = text_copy(stored, record, sizeof record);
    text_free(&stored);
    /* PMI_FAIL is taken for a missing key. If it means a lost server, the barrier will fail too. */
    if (status && status != PMI_FAIL)
        return status;
    if (!status) {
        int restarts_then;
        int parsed = sscanf(record, "%d.%u", &restarts_then, round);
        if (parsed != 2 || restarts_then != restarts)
            return explain(PMI_FAIL, "this rank has been restarted since its last exchange, and is out of step with the others");
    }

    snprintf(record, sizeof record, "%d.%u", restarts, *round + 1);
    return space_put(session->space, key, record);
}

/* No round comes twice, even after another init: a slower rank may still be reading its keys. */
static int next_round(unsigned *round)
{
    static unsigned rounds;
    if (session->server == MUSTER)
        return next_stored_round(round);
    *round = rounds++;
    return PMI_SUCCESS;
}

int share_put(const char *value, unsigned *round)
{
    int status = next_round(round);
    if (!status) {
        char key[KEY_SIZE];
        write_key(key, *round, session->rank);
        status = space_put(session->space, key, value);
    }
    return first_failure(status, barrier_of_all());
}

int share_get(unsigned round, int rank, struct text *value)
{
    char key[KEY_SIZE];
    write_key(key, round, rank);
    return space_get(session->space, key, value);
}
