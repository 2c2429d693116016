#include "nodemap.h"

#include <ctype.h>
#include <string.h>

#include "text.h"

/* A parser places ranks as it reads, and drops the places beyond size. So large numbers cost no time. */
struct parser {
    const char *rest;
    unsigned *nodes;
    int size, placed;
    int wrap_start; /* the rank from which places are handed out again if they run out, or -1 */
};

static bool accept_token(struct parser *p, const char *token)
{
    p->rest += strspn(p->rest, " \t");
    if (strncmp(p->rest, token, strlen(token)) != 0)
        return false;
    p->rest += strlen(token);
    return true;
}

static bool parse_number(struct parser *p, int least, int *number)
{
    p->rest += strspn(p->rest, " \t");
    bool is_octal = p->rest[0] == '0' && isdigit((unsigned char)p->rest[1]); /* MPICH would read it so. */
    return *p->rest != '-' && !is_octal && scan_int(&p->rest, number) && *number >= least;
}

static bool parse_block(struct parser *p)
{
    int first, node_count = 1, per_node = 1;
    bool triple = accept_token(p, "(");
    if (!parse_number(p, 0, &first))
        return false;
    if (triple && !(accept_token(p, ",") && parse_number(p, 1, &node_count) &&
                    accept_token(p, ",") && parse_number(p, 1, &per_node) && accept_token(p, ")")))
        return false;
    if (first == 0 && p->wrap_start < 0)
        p->wrap_start = p->placed;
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

static bool parse_item(struct parser *p)
{
    if (!accept_token(p, "["))
        return parse_block(p);
    int start = p->placed, times;
    do {
        if (!parse_block(p))
            return false;
    } while (accept_token(p, ","));
    if (!accept_token(p, "]x") || !parse_number(p, 1, &times))
        return false;
    repeat(p, start, times - 1);
    return true;
}

bool nodemap_parse(const char *mapping, unsigned nodes[], int size)
{
    struct parser p = {.rest = mapping, .nodes = nodes, .size = size, .wrap_start = -1};
    if (!accept_token(&p, "(") || !accept_token(&p, "vector"))
        return false;
    while (accept_token(&p, ","))
        if (!parse_item(&p))
            return false;
    if (!accept_token(&p, ")") || p.rest[strspn(p.rest, " \t")])
        return false;
    if (p.wrap_start >= 0)
        repeat(&p, p.wrap_start, size);
    return p.placed == size;
}
