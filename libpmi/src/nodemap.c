#include "nodemap.h"

#include <ctype.h>
#include <string.h>

#include "text.h"

/* It places ranks as it reads, and drops the places beyond size. So large numbers cost no time. */
struct parser {
    const char *rest;
    unsigned *nodes;
    int size, placed;
    int restart; /* the rank from which places are handed out again if they run out, or -1 */
};

static bool take(struct parser *p, const char *token)
{
    p->rest += strspn(p->rest, " \t");
    if (strncmp(p->rest, token, strlen(token)) != 0)
        return false;
    p->rest += strlen(token);
    return true;
}

static bool take_number(struct parser *p, int least, int *number)
{
    p->rest += strspn(p->rest, " \t");
    bool is_octal = p->rest[0] == '0' && isdigit((unsigned char)p->rest[1]); /* to MPICH */
    return *p->rest != '-' && !is_octal && scan_int(&p->rest, number) && *number >= least;
}

static bool take_block(struct parser *p)
{
    int first, node_count = 1, per_node = 1;
    bool triple = take(p, "(");
    if (!take_number(p, 0, &first))
        return false;
    if (triple && !(take(p, ",") && take_number(p, 1, &node_count) && take(p, ",") && take_number(p, 1, &per_node) &&
                    take(p, ")")))
        return false;
    if (first == 0 && p->restart < 0)
        p->restart = p->placed;
    for (int node = 0; node < node_count && p->placed < p->size; node++)
        for (int i = 0; i < per_node && p->placed < p->size; i++)
            p->nodes[p->placed++] = (unsigned)first + (unsigned)node;
    return true;
}

/* Places further ranks like those from start on, up to so many times over. */
static void repeat(struct parser *p, int start, int times)
{
    for (long long left = (long long)(p->placed - start) * times; left > 0 && p->placed < p->size; left--)
        p->nodes[p->placed++] = p->nodes[start++];
}

static bool take_item(struct parser *p)
{
    if (!take(p, "["))
        return take_block(p);
    int start = p->placed, times;
    do {
        if (!take_block(p))
            return false;
    } while (take(p, ","));
    if (!take(p, "]x") || !take_number(p, 1, &times))
        return false;
    repeat(p, start, times - 1);
    return true;
}

bool nodemap_parse(const char *mapping, unsigned nodes[], int size)
{
    struct parser p = {.rest = mapping, .nodes = nodes, .size = size, .restart = -1};
    if (!take(&p, "(") || !take(&p, "vector"))
        return false;
    while (take(&p, ","))
        if (!take_item(&p))
            return false;
    if (!take(&p, ")") || p.rest[strspn(p.rest, " \t")])
        return false;
    if (p.restart >= 0)
        repeat(&p, p.restart, size);
    return p.placed == size;
}
