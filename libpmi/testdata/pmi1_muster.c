/* Scenes for libpmi that need Muster, or no server at all. */
#include <sys/resource.h>

#include "pmi1.h"

static void any_text(void)
{
    const char *values[] = {"two words", "back\\slash", "", " edges ", "a found=TRUE", "x rc=1 key=k"};
    char *key = strdup(repeated((char)('a' + rank), KEY_MAX));
    PUT(key, repeated('v', VALUE_MAX));
    for (int i = 0; i < COUNT(values); i++)
        PUT(format("k=%d\\%d", i, rank), values[i]);
    MUST(PMI_Barrier());
    memset(key, 'a' + next_rank(), KEY_MAX);
    HAS(key, repeated('v', VALUE_MAX));
    for (int i = 0; i < COUNT(values); i++)
        HAS(format("k=%d\\%d", i, next_rank()), values[i]);
    free(key);
}

static void overwrite(void)
{
    for (int round = 0; round < 40; round++) {
        if (rank == round % size) {
            PUT("shared", "overwritten before it is sent");
            PUT("shared", format("%d", round));
            HAS("shared", format("%d", round));
            MUST(PMI_KVS_Commit(space));
            HAS("shared", format("%d", round));
        }
        PUT(format("filler%d-%d", round, rank), repeated('f', 4000 / (round + 1))); /* so that segments pile up */
        MUST(PMI_Barrier());
        HAS("shared", format("%d", round));
        HAS(format("filler0-%d", next_rank()), repeated('f', 4000));
        MUST(PMI_Barrier());
    }
}

/* Puts far more than a socket holds, in requests and in replies. */
static void large_batch(void)
{
    enum { SMALL = 20000, LARGE = 40 };
    for (int i = 0; i < SMALL + LARGE; i++)
        PUT(format("k%d-%d", rank, i), i < SMALL ? format("%d", i) : repeated('v', VALUE_MAX));
    MUST(PMI_Barrier());
    for (int i = 0; i < SMALL + LARGE; i += i < SMALL ? 100 : 1)
        HAS(format("k%d-%d", next_rank(), i), i < SMALL ? format("%d", i) : repeated('v', VALUE_MAX));
}

static void spaces(void)
{
    char name[256], key[8], value[8];
    SAME(PMI_KVS_Create(name, 2), PMI_ERR_INVALID_LENGTH);
    MUST(PMI_KVS_Create(name, sizeof name));
    MUST(PMI_KVS_Iter_first(name, key, sizeof key, value, sizeof value));
    SAME_TEXT(key, "");
    MUST(PMI_KVS_Put(name, "a", "1 2"));
    MUST(PMI_KVS_Put(name, "bb", ""));
    MUST(PMI_KVS_Commit(name));
    HAS_IN(name, "a", "1 2");
    SAME(PMI_KVS_Get(space, "a", value, sizeof value), PMI_FAIL);
    for (int pass = 0; pass < 2; pass++) {
        SAME(PMI_KVS_Iter_first(name, key, sizeof key, value, 3), PMI_ERR_INVALID_VAL_LENGTH);
        MUST(PMI_KVS_Iter_first(name, key, sizeof key, value, 4));
        SAME_TEXT(format("%s=%s", key, value), "a=1 2");
        SAME(PMI_KVS_Iter_next(name, key, 2, value, sizeof value), PMI_ERR_INVALID_KEY_LENGTH);
        MUST(PMI_KVS_Iter_next(name, key, 3, value, sizeof value));
        SAME_TEXT(format("%s=%s", key, value), "bb=");
        MUST(PMI_KVS_Iter_next(name, key, sizeof key, value, sizeof value));
        SAME_TEXT(key, "");
    }
    MUST(PMI_KVS_Destroy(name));
    SAME(PMI_KVS_Destroy(name), PMI_ERR_INVALID_KVS);
    SAME(PMI_KVS_Destroy(space), PMI_ERR_INVALID_KVS);
    SAME(PMI_KVS_Put(name, "a", "1"), PMI_ERR_INVALID_KVS);
    SAME(PMI_KVS_Get(name, "a", value, sizeof value), PMI_ERR_INVALID_KVS);
    SAME(PMI_KVS_Iter_first(name, key, sizeof key, value, sizeof value), PMI_ERR_INVALID_KVS);

    PUT("own", "batched");
    MUST(PMI_KVS_Iter_first(space, key, sizeof key, value, sizeof value));
    SAME_TEXT(key, "own");
}

static void again(void)
{
    for (int round = 0; round < 3; round++) {
        PUT(format("k%d", rank), format("%d", round));
        MUST(PMI_Barrier());
        HAS(format("k%d", next_rank()), format("%d", round));
        MUST(PMI_Barrier());
        MUST(PMI_Finalize());
        join();
    }
}

static void *meet_under_tag(void *tag)
{
    MUST(PMI_Barrier_group(PMI_GROUP_WORLD, 0, tag));
    return NULL;
}

/* This scene needs three ranks. */
static void groups(void)
{
    MUST(PMI_Barrier());
    MUST(PMI_Barrier_group(PMI_GROUP_SELF, 0, NULL));
    SAME(PMI_Barrier_group((int[]){rank, 3}, 2, NULL), PMI_ERR_INVALID_ARG);
    SAME(PMI_Barrier_group((int[]){next_rank()}, 1, NULL), PMI_ERR_INVALID_ARG);
    SAME(PMI_Barrier_group((int[]){rank}, -1, NULL), PMI_ERR_INVALID_ARG);
    for (int round = 0; round < 3 && rank != 1; round++) {
        PUT(format("k%d", rank), format("%d", round));
        MUST(PMI_Barrier_group((int[]){0, 2}, 2, "ends"));
        HAS(format("k%d", rank), format("%d", round));
        HAS(format("k%d", 2 - rank), format("%d", round));
        MUST(PMI_Barrier_group((int[]){0, 2}, 2, NULL));
    }

    int neighbours[3], count;
    PUT(format("node%d", rank), "here");
    MUST(PMI_Barrier_group(PMI_GROUP_NODE, 0, "node"));
    MUST(PMI_Get_clique_size(&count));
    MUST(PMI_Get_clique_ranks(neighbours, count));
    for (int i = 0; i < count; i++)
        HAS(format("node%d", neighbours[i]), "here");

    /* Rank 0 must have both open, since the others take them in the opposite order. */
    if (rank == 0) {
        pthread_t thread = start(meet_under_tag, (long)"second");
        meet_under_tag("first");
        MUST(pthread_join(thread, NULL));
    } else {
        meet_under_tag("second");
        meet_under_tag("first");
    }
}

static int count_mapped_segments(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512];
    int count = 0;
    while (fgets(line, sizeof line, maps))
        count += strstr(line, " r--p ") && strstr(line, "/memfd:");
    fclose(maps);
    return count;
}

/* While its connection is closed, a rank can still put, and get what the snapshot has. */
static void cut_off(void)
{
    PUT(format("k%d", rank), "v");
    MUST(PMI_Barrier());
    SAME(count_mapped_segments(), 1);
    int fd = atoi(getenv("PMI_FD")), kept = dup(fd);
    MUST(close(fd));
    HAS(format("k%d", next_rank()), "v");
    PUT(format("k%d", rank), "shadow");
    HAS(format("k%d", rank), "shadow");
    SAME(dup2(kept, fd), fd);
    MUST(PMI_Finalize());
    SAME(count_mapped_segments(), 0);
    join();
}

static void no_descriptors(void)
{
    struct rlimit limit;
    PUT(format("k%d", rank), "old");
    MUST(PMI_Barrier());
    MUST(PMI_Barrier());
    MUST(getrlimit(RLIMIT_NOFILE, &limit));
    MUST(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
    PUT(format("k%d", rank), "new");
    MUST(PMI_Barrier());
    MUST(setrlimit(RLIMIT_NOFILE, &limit));
    SAME(count_mapped_segments(), 0);
    HAS(format("k%d", next_rank()), "new");
    MUST(PMI_Barrier());
    HAS(format("k%d", next_rank()), "new");
}

static void failed_spawn(void)
{
    int error = 0;
    SAME(PMI_Spawn_multiple(1, (const char *[]){"/no/such/program"}, NULL, (int[]){1}, NULL, NULL, 0, NULL, &error), PMI_FAIL);
    SAME(error, PMI_FAIL);
}

static void *wait_in_barrier(void *unused)
{
    PMI_Barrier();
    return unused;
}

/* Rank 1 never joins the barrier. It only sees the put that goes out when rank 0's thread does. */
static void abort_in_barrier(void)
{
    char value[8];
    if (rank == 0) {
        PUT("entering", "yes");
        start(wait_in_barrier, 0);
        while (access(args[2], F_OK) != 0)
            sched_yield();
        PMI_Abort(7, "out of cheese");
    }
    while (PMI_KVS_Get(space, "entering", value, sizeof value) != PMI_SUCCESS)
        sched_yield();
    fclose(fopen(args[2], "w"));
    pause();
}

int main(int argc, char **argv)
{
    const struct scene scenes[] = {
        {"any-text", any_text}, {"overwrite", overwrite}, {"large-batch", large_batch}, {"spaces", spaces}, {"again", again},
        {"groups", groups}, {"cut-off", cut_off}, {"no-descriptors", no_descriptors}, {"failed-spawn", failed_spawn},
        {"abort-in-barrier", abort_in_barrier},
    };
    return argc < 2 ? 2 : run(argv, scenes, COUNT(scenes));
}
