/* Scenes for libpmi2. */
#include <pmi2.h>
#include <signal.h>

#include "scene.h"

static int appnum;
static char job[256];

#define HAS_IN(jobid, key, want) do { \
        char value_[VALUE_MAX + 1]; \
        int length_; \
        MUST(PMI2_KVS_Get(jobid, PMI2_ID_NULL, key, value_, sizeof value_, &length_)); \
        SAME_TEXT(value_, want); \
        SAME(length_, (long)strlen(want)); \
    } while (0)
#define HAS(key, want) HAS_IN(NULL, key, want)
#define PUT(key, value) MUST(PMI2_KVS_Put(key, value))

static void join(void)
{
    MUST(PMI2_Init(&spawned, &size, &rank, &appnum));
    MUST(PMI2_Job_GetId(job, sizeof job));
}

static void exchange(void)
{
    for (int round = 0; round < 5; round++) {
        PUT(format("k%d-%d", round, rank), format("v%d=%d", round, rank));
        HAS(format("k%d-%d", round, rank), format("v%d=%d", round, rank));
        MUST(PMI2_KVS_Fence());
        for (int other = 0; other < size; other++)
            HAS_IN(job, format("k%d-%d", round, other), format("v%d=%d", round, other));
    }
    char value[8];
    int length;
    SAME(PMI2_KVS_Get(job, PMI2_ID_NULL, "missing", value, sizeof value, &length), PMI2_ERR_OTHER);
}

/* Text either comes back as it was put, or is refused. */
static void awkward(void)
{
    const char *values[] = {"a;b", ";", "", " edges ", "back\\slash", "line\nfeed", "rc=1", repeated('v', PMI2_MAX_VALLEN - 1)};
    int statuses[COUNT(values)];
    for (int i = 0; i < COUNT(values); i++)
        statuses[i] = PMI2_KVS_Put(format("k%d-%d", i, rank), values[i]);
    MUST(PMI2_KVS_Fence());
    for (int i = 0; i < COUNT(values); i++) {
        if (statuses[i])
            SAME(statuses[i], PMI2_ERR_INVALID_VAL);
        else
            HAS(format("k%d-%d", i, next_rank()), values[i]);
    }
}

static void ring(void)
{
    char left[16], right[16];
    int place, places;
    for (int round = 0; round < 3; round++) {
        MUST(PMIX_Ring(format("%d-%d", round, rank), &place, &places, left, right, sizeof left));
        SAME(place, rank);
        SAME(places, size);
        SAME_TEXT(left, format("%d-%d", round, (rank + size - 1) % size));
        SAME_TEXT(right, format("%d-%d", round, next_rank()));
    }
    SAME(PMIX_Ring("four", &place, &places, left, right, 4), PMI2_ERR_INVALID_LENGTH);
}

/* Rank 1 is killed after one ring, and its successor must not be given that ring's values. */
static void ring_after_restart(void)
{
    char left[16], right[16];
    int place, places;
    if (strcmp(getenv("MUSTER_RESTART_COUNT"), "0") == 0) {
        MUST(PMIX_Ring("first", &place, &places, left, right, sizeof left));
        if (rank == 1)
            raise(SIGKILL);
    }
    SAME(PMIX_Ring("second", &place, &places, left, right, sizeof left), PMI2_ERR_OTHER);
}

static void attributes(void)
{
    char value[PMI2_MAX_ATTRVALUE];
    int found, numbers[3], count;
    MUST(PMI2_Info_PutNodeAttr(format("word%d", rank), "a b"));
    MUST(PMI2_Info_PutNodeAttr(format("list%d", rank), "4,-5,6"));
    MUST(PMI2_Info_GetNodeAttr(format("word%d", rank), value, sizeof value, &found, 1));
    SAME_TEXT(found ? value : "", "a b");
    SAME(PMI2_Info_GetNodeAttr(format("word%d", rank), value, 3, &found, 0), PMI2_ERR_INVALID_LENGTH);
    MUST(PMI2_Info_GetNodeAttrIntArray(format("list%d", rank), numbers, 3, &count, &found));
    SAME_TEXT(format("%d: %d %d %d", count, numbers[0], numbers[1], numbers[2]), "3: 4 -5 6");
    SAME(PMI2_Info_GetNodeAttrIntArray(format("list%d", rank), numbers, 2, &count, &found), PMI2_ERR_INVALID_LENGTH);
    SAME(PMI2_Info_GetNodeAttrIntArray(format("word%d", rank), numbers, 3, &count, &found), PMI2_ERR_INVALID_VAL);
    MUST(PMI2_Info_GetNodeAttr("missing", value, sizeof value, &found, 0));
    SAME(found, 0);
    MUST(PMI2_Info_GetJobAttr("PMI_process_mapping", value, sizeof value, &found));
    SAME(found && strncmp(value, "(vector,", 8) == 0, 1);
    MUST(PMI2_Info_GetJobAttrIntArray("ABSENT", numbers, 3, &count, &found)); /* Slurm knows every lower-case name */
    SAME(found, 0);
}

static void names(void)
{
    char port[16];
    MUST(PMI2_Nameserv_publish(format("service%d", rank), NULL, format("port#%d", rank)));
    MUST(PMI2_KVS_Fence());
    SAME(PMI2_Nameserv_lookup(format("service%d", next_rank()), NULL, port, 6), PMI2_ERR_INVALID_LENGTH);
    MUST(PMI2_Nameserv_lookup(format("service%d", next_rank()), NULL, port, 7));
    SAME_TEXT(port, format("port#%d", next_rank()));
    MUST(PMI2_KVS_Fence());
    MUST(PMI2_Nameserv_unpublish(format("service%d", rank), NULL));
    SAME(PMI2_Nameserv_lookup(format("service%d", rank), NULL, port, sizeof port), PMI2_ERR_OTHER);
}

/* facts APPNUM RANKS-ON-THE-NODE */
static void facts(void)
{
    int number;
    SAME(appnum, atoi(args[2]));
    MUST(PMI2_Info_GetSize(&number));
    SAME(number, atoi(args[3]));
    MUST(PMI2_Job_GetRank(&number));
    SAME(number, rank);
    SAME(spawned, 0);
}

static void abort_job(void)
{
    if (rank == size - 1)
        PMI2_Abort(atoi(args[2]), "out of\ncheese");
    PMI2_KVS_Fence();
    pause();
}

/* The scenes from here on need Muster, or no server. */

static void any_text(void)
{
    PUT(format("k; =\n%d", rank), ";a;;b\n;");
    PUT(format("long%d", rank), repeated(';', VALUE_MAX));
    MUST(PMI2_KVS_Fence());
    HAS(format("k; =\n%d", next_rank()), ";a;;b\n;");
    HAS(format("long%d", next_rank()), repeated(';', VALUE_MAX));
}

static void *await_attribute(void *number)
{
    char value[16];
    int found;
    MUST(PMI2_Info_GetNodeAttr(format("late%d-%ld", rank, (long)number), value, sizeof value, &found, 1));
    SAME_TEXT(value, format("%ld", (long)number));
    return NULL;
}

/* Each waiting thread is released by this one, which must therefore get past them all. */
static void waiting_threads(void)
{
    pthread_t threads[8];
    for (long i = 0; i < COUNT(threads); i++)
        threads[i] = start(await_attribute, i);
    exchange();
    for (int i = COUNT(threads) - 1; i >= 0; i--) {
        MUST(PMI2_Info_PutNodeAttr(format("late%d-%d", rank, i), format("%d", i)));
        MUST(pthread_join(threads[i], NULL));
    }
}

static void *fence(void *unused)
{
    MUST(PMI2_KVS_Fence());
    return unused;
}

/* This needs two ranks on a node. Rank 1 joins the fence only after rank 0 has worked while its thread was in it. */
static void work_during_fence(void)
{
    char value[16];
    int number;
    if (rank == 0) {
        PUT("entering", "yes");
        pthread_t thread = start(fence, 0);
        MUST(PMI2_Info_GetNodeAttr("seen", value, sizeof value, &number, 1));
        PUT("during", "fence");
        SAME(PMI2_KVS_Get(NULL, PMI2_ID_NULL, "missing", value, sizeof value, &number), PMI2_ERR_OTHER);
        MUST(PMI2_Info_PutNodeAttr("worked", "yes"));
        MUST(pthread_join(thread, NULL));
        HAS("during", "fence");
    } else {
        while (PMI2_KVS_Get(NULL, PMI2_ID_NULL, "entering", value, sizeof value, &number) != PMI2_SUCCESS)
            sched_yield();
        MUST(PMI2_Info_PutNodeAttr("seen", "yes"));
        MUST(PMI2_Info_GetNodeAttr("worked", value, sizeof value, &number, 1));
        fence(NULL);
    }
    fence(NULL);
    HAS("during", "fence");
}

static void again(void)
{
    for (int round = 0; round < 3; round++) {
        ring();
        MUST(PMI2_Finalize());
        join();
    }
}

/* spawn FOLDER: the children must run there. They read this job's space. */
static void spawn(void)
{
    PUT("greeting", "hello");
    fence(NULL);
    if (rank == 0) {
        const char *programs[] = {args[0], args[0]}, *words[] = {"child", "a;b c", args[2]}, **arguments[] = {words, words};
        const MPID_Info folder = {.key = "wdir", .value = args[2]}, *info[] = {&folder, &folder};
        const MPID_Info parent = {.key = "parent", .value = job}, *preput[] = {&parent};
        char id[256] = "";
        int errors[] = {-1, -1};
        MUST(PMI2_Job_Spawn(2, programs, (int[]){3, 3}, arguments, (int[]){2, 1}, (int[]){1, 1}, info, 1, preput, id, sizeof id, errors));
        SAME(errors[0] | errors[1], 0);
        SAME(*id && strcmp(id, job) != 0, 1);
    }
}

static void child(void)
{
    char parent[256], folder[4096];
    int length;
    SAME(spawned, 1);
    SAME(appnum, rank / 2);
    SAME_TEXT(args[2], "a;b c");
    SAME_TEXT(getcwd(folder, sizeof folder) ? folder : "", args[3]);
    MUST(PMI2_KVS_Get(NULL, PMI2_ID_NULL, "parent", parent, sizeof parent, &length));
    HAS_IN(parent, "greeting", "hello");
}

int main(int argc, char **argv)
{
    const struct scene scenes[] = {
        {"exchange", exchange}, {"awkward", awkward}, {"ring", ring}, {"attributes", attributes}, {"names", names},
        {"facts", facts}, {"abort", abort_job}, {"any-text", any_text}, {"waiting-threads", waiting_threads},
        {"work-during-fence", work_during_fence}, {"again", again}, {"spawn", spawn}, {"child", child},
        {"ring-after-restart", ring_after_restart},
    };
    if (argc < 2)
        return 2;
    args = argv;
    join();
    play(scenes, COUNT(scenes));
    MUST(PMI2_Finalize());
    puts("passed");
    return 0;
}
