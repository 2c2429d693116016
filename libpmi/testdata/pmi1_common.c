/* Scenes for libpmi that any server must pass. */
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>

#include "pmi1.h"

static void exchange_round(int round)
{
    PUT(format("k%d-%d", round, rank), format("v=%d;%d", round, rank));
    HAS(format("k%d-%d", round, rank), format("v=%d;%d", round, rank));
    MUST(PMI_KVS_Commit(space));
    MUST(PMI_Barrier());
    for (int other = 0; other < size; other++)
        HAS(format("k%d-%d", round, other), format("v=%d;%d", round, other));
}

static void exchange(void)
{
    for (int round = 0; round < 5; round++)
        exchange_round(round);
    HAS(format("k0-%d", next_rank()), format("v=0;%d", next_rank()));
    char value[8];
    SAME(PMI_KVS_Get(space, "missing", value, sizeof value), PMI_FAIL);
}

static void longest(void)
{
    int key_size, value_size;
    MUST(PMI_KVS_Get_key_length_max(&key_size));
    MUST(PMI_KVS_Get_value_length_max(&value_size));
    char *key = strdup(repeated((char)('a' + rank), key_size - 1));
    PUT(key, repeated((char)('A' + rank), value_size - 1));
    MUST(PMI_Barrier());
    memset(key, 'a' + next_rank(), strlen(key));
    HAS(key, repeated((char)('A' + next_rank()), value_size - 1));
    free(key);
}

/* Text either comes back as it was put, or is refused. */
static void awkward(void)
{
    const char *values[] = {"two words", "back\\slash", "", " edges ", "a found=TRUE", "rc=1", "line\nfeed", "tab\there", "é;;"};
    int statuses[COUNT(values)];
    for (int i = 0; i < COUNT(values); i++)
        statuses[i] = PMI_KVS_Put(space, format("k%d-%d", i, rank), values[i]);
    MUST(PMI_Barrier());
    for (int i = 0; i < COUNT(values); i++) {
        if (statuses[i])
            SAME(statuses[i], PMI_ERR_INVALID_VAL);
        else
            HAS(format("k%d-%d", i, next_rank()), values[i]);
    }
}

static void names(void)
{
    char port[PMI_MAX_PORT_NAME];
    MUST(PMI_Publish_name(format("service%d", rank), format("port#%d$", rank)));
    MUST(PMI_Barrier());
    MUST(PMI_Lookup_name(format("service%d", next_rank()), port));
    SAME_TEXT(port, format("port#%d$", next_rank()));
    MUST(PMI_Barrier());
    MUST(PMI_Unpublish_name(format("service%d", rank)));
    SAME(PMI_Lookup_name(format("service%d", rank), port), PMI_FAIL);
}

/* facts APPNUM UNIVERSE NODES, where the ranks are dealt to the nodes in turn. */
static void facts(void)
{
    int number, nodes = atoi(args[4]), ranks[1000], count = 0;
    MUST(PMI_Get_appnum(&number));
    SAME(number, atoi(args[2]));
    MUST(PMI_Get_universe_size(&number));
    SAME(number, atoi(args[3]));
    MUST(PMI_Get_clique_size(&number));
    SAME(PMI_Get_clique_ranks(ranks, number - 1), PMI_ERR_INVALID_LENGTH);
    MUST(PMI_Get_clique_ranks(ranks, number));
    for (int other = rank % nodes; other < size; other += nodes)
        SAME(ranks[count++], other);
    SAME(number, count);

    char id[256];
    MUST(PMI_Get_id(id, sizeof id));
    SAME_TEXT(id, space);
    MUST(PMI_Get_kvs_domain_id(id, sizeof id));
    SAME_TEXT(id, space);
    SAME(spawned, 0);
}

enum { THREADS = 4, PUTS_EACH = 50 };

static void *put_and_get(void *thread)
{
    char value[8];
    for (int i = 0; i < PUTS_EACH; i++) {
        PUT(format("k%d-%ld-%d", rank, (long)thread, i), format("%d", i));
        if (i % 7 == 0)
            MUST(PMI_KVS_Commit(space));
        HAS(format("k%d-%ld-%d", rank, (long)thread, i), format("%d", i));
        SAME(PMI_KVS_Get(space, "missing", value, sizeof value), PMI_FAIL);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t started[THREADS];
    for (long thread = 0; thread < THREADS; thread++)
        started[thread] = start(put_and_get, thread);
    for (int i = 0; i < 10; i++)
        MUST(PMI_Barrier());
    for (int thread = 0; thread < THREADS; thread++)
        MUST(pthread_join(started[thread], NULL));
    MUST(PMI_Barrier());
    for (int i = 0; i < THREADS * PUTS_EACH; i++)
        HAS(format("k%d-%d-%d", next_rank(), i / PUTS_EACH, i % PUTS_EACH), format("%d", i % PUTS_EACH));
}

static void ignore(int number)
{
    (void)number;
}

/* Exchanges pairs while signals keep arriving: first on a descriptor that blocks, then on one that does not. */
static void interrupted(void)
{
    MUST(sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL));
    MUST(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL));
    for (int round = 0; round < 40; round++) {
        if (round == 20 && getenv("PMI_FD"))
            MUST(fcntl(atoi(getenv("PMI_FD")), F_SETFL, O_NONBLOCK));
        exchange_round(round);
    }
    MUST(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
}

/* spawn FOLDER: the children must run there. */
static void spawn(void)
{
    if (rank == 0) {
        const char *programs[] = {args[0], args[0]}, *first[] = {"child", "two words", args[2], NULL};
        const char *second[] = {"child", "other", NULL}, **arguments[] = {first, second};
        const PMI_keyval_t folder = {"wdir", args[2]}, *info[] = {&folder, NULL}, preput = {"parent", "port#1"};
        int errors[] = {-1, -1};
        MUST(PMI_Spawn_multiple(2, programs, arguments, (int[]){2, 1}, (int[]){1, 0}, info, 1, &preput, errors));
        SAME(errors[0] | errors[1], 0);
    }
    MUST(PMI_Barrier());
}

static void child(void)
{
    int appnum;
    char folder[4096];
    SAME(spawned, 1);
    SAME(size, 3);
    MUST(PMI_Get_appnum(&appnum));
    SAME(appnum, rank / 2);
    SAME_TEXT(args[2], appnum == 0 ? "two words" : "other");
    if (appnum == 0)
        SAME_TEXT(getcwd(folder, sizeof folder) ? folder : "", args[3]);
    HAS("parent", "port#1");
    exchange_round(0);
}

static void abort_job(void)
{
    if (rank == size - 1)
        PMI_Abort(atoi(args[2]), "out of\ncheese");
    PMI_Barrier();
    pause();
}

/* What would make Hydra end the job is refused here. */
static void foreign_limits(void)
{
    char name[256], key[64], value[64];
    SAME(PMI_KVS_Create(name, sizeof name), PMI_FAIL);
    SAME(PMI_KVS_Destroy("other"), PMI_FAIL);
    SAME(PMI_KVS_Iter_first(space, key, sizeof key, value, sizeof value), PMI_FAIL);
    SAME(PMI_KVS_Get("other", "k", value, sizeof value), PMI_ERR_INVALID_KVS);
    SAME(PMI_KVS_Put(space, repeated('k', 64), "v"), PMI_ERR_INVALID_KEY_LENGTH);
    SAME(PMI_KVS_Put(space, "k", repeated('v', 4096)), PMI_ERR_INVALID_VAL_LENGTH);
}

int main(int argc, char **argv)
{
    const struct scene scenes[] = {
        {"exchange", exchange}, {"longest", longest}, {"awkward", awkward}, {"names", names}, {"facts", facts},
        {"threads", threads}, {"interrupted", interrupted}, {"spawn", spawn}, {"child", child}, {"abort", abort_job},
        {"foreign-limits", foreign_limits},
    };
    return argc < 2 ? 2 : run(argv, scenes, COUNT(scenes));
}
