/* The input is the value of PMI_process_mapping. */
#include "target.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "../src/nodemap.h"

enum { MOST_RANKS = 40 };

/* The Go package has neither a sign nor a leading zero, which MPICH would read as octal. */
static void check_numbers_are_plain(const char *mapping)
{
    for (const char *at = mapping + 1; *at; at++)
        assert(*at != '-' && !(*at == '0' && !isdigit(at[-1]) && isdigit(at[1])));
}

static void check_survives_as_a_list(const unsigned nodes[], int size)
{
    char list[16 * MOST_RANKS], *end = stpcpy(list, "(vector");
    for (int rank = 0; rank < size; rank++)
        end += sprintf(end, ",%u", nodes[rank] & INT_MAX);
    strcpy(end, ")");
    unsigned again[MOST_RANKS];
    assert(nodemap_parse(list, again, size));
    for (int rank = 0; rank < size; rank++)
        assert(again[rank] == (nodes[rank] & INT_MAX));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t length)
{
    char *mapping = strndup((const char *)data, length);
    unsigned *larger = NULL; /* the last map that could be read */
    for (int size = MOST_RANKS; size > 0; size /= 2) {
        unsigned *nodes = malloc((size_t)size * sizeof *nodes);
        if (!nodemap_parse(mapping, nodes, size)) {
            assert(!larger);
            free(nodes);
            continue;
        }
        assert(!larger || memcmp(nodes, larger, (size_t)size * sizeof *nodes) == 0);
        check_numbers_are_plain(mapping);
        check_survives_as_a_list(nodes, size);
        free(larger);
        larger = nodes;
    }
    free(larger);
    free(mapping);
    return 0;
}
