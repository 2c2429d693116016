#include "clique.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "attributes.h"
#include "codes.h"
#include "lock.h"
#include "nodemap.h"
#include "session.h"
#include "share.h"

/* Rank r is on this node if nodes[r] equals this rank's entry. The array is NULL until somebody asks. */
static unsigned *nodes;
static bool finding_turn;

static bool read_map(unsigned found[])
{
    /* Muster serves its own key even when the other is too long for MPI libraries. */
    const char *key = session->server == MUSTER ? "PMI_muster_mapping" : "PMI_process_mapping";
    struct text map;
    int status = attribute_of_job(key, &map);
    bool usable = !status && map.bytes && nodemap_parse(map.bytes, found, session->size);
    text_free(&map);
    return usable;
}

static int compare_hosts(unsigned found[])
{
    struct utsname system = {0};
    uname(&system);
    /* The name goes in hexadecimal and is never empty, so that any server takes it. */
    char own[2 * sizeof system.nodename + 2] = "h";
    for (size_t i = 0; system.nodename[i]; i++)
        snprintf(own + 1 + 2 * i, 3, "%02x", (unsigned char)system.nodename[i]);

    unsigned round;
    int status = share_put(own, &round);
    for (int rank = 0; rank < session->size && !status; rank++) {
        struct text host;
        status = share_get(round, rank, &host);
        if (!status)
            found[rank] = host.length == strlen(own) && memcmp(host.bytes, own, host.length) == 0;
        text_free(&host);
    }
    return status;
}

static int find_nodes(void)
{
    unsigned *found = calloc((size_t)session->size, sizeof *found);
    if (!found)
        return PMI_ERR_NOMEM;
    int status = session->size == 1 || read_map(found) ? PMI_SUCCESS : compare_hosts(found);
    if (status)
        free(found);
    else
        nodes = found;
    return status;
}

int clique_size(int *size)
{
    if (!size)
        return PMI_ERR_INVALID_ARG;
    turn_take(&finding_turn);
    int status = nodes ? PMI_SUCCESS : find_nodes();
    turn_end(&finding_turn);
    if (status)
        return status;
    *size = 0;
    for (int rank = 0; rank < session->size; rank++)
        *size += nodes[rank] == nodes[session->rank];
    return PMI_SUCCESS;
}

int clique_ranks(int ranks[], int length)
{
    int size;
    int status = ranks ? clique_size(&size) : PMI_ERR_INVALID_ARG;
    if (status)
        return status;
    if (length < size)
        return PMI_ERR_INVALID_LENGTH;
    for (int rank = 0; rank < session->size; rank++)
        if (nodes[rank] == nodes[session->rank])
            *ranks++ = rank;
    return PMI_SUCCESS;
}

void clique_reset(void)
{
    free(nodes);
    nodes = NULL;
}
