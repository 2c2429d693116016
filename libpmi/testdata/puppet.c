/* Makes the calls that its arguments name, and prints a word for each: the result, or else the code.
 * "get:KEY" and "put:KEY" take a key, and a 2 at the end of a name picks libpmi2. */
#include <pmi.h>
#include <pmi2.h>
#include <stdio.h>
#include <string.h>

static char space[256], result[PMI_MAX_PORT_NAME];

static int init(void)
{
    int spawned, status = PMI_Init(&spawned);
    return status ? status : PMI_KVS_Get_my_name(space, sizeof space);
}

static int clique(void)
{
    int ranks[16], count, status = PMI_Get_clique_size(&count);
    if (!status)
        status = PMI_Get_clique_ranks(ranks, 16);
    for (int i = 0; !status && i < count; i++)
        sprintf(result + strlen(result), "r%d", ranks[i]);
    return status;
}

static int perform(const char *name, const char *key)
{
    int n;
#define WHEN(word, call) if (strcmp(name, word) == 0) return call
    WHEN("init", init());
    WHEN("put", PMI_KVS_Put(space, key, "own"));
    WHEN("get", PMI_KVS_Get(space, key, result, sizeof result));
    WHEN("commit", PMI_KVS_Commit(space));
    WHEN("barrier", PMI_Barrier());
    WHEN("self", PMI_Barrier_group(PMI_GROUP_SELF, 0, NULL));
    WHEN("appnum", PMI_Get_appnum(&n));
    WHEN("lookup", PMI_Lookup_name(key, result));
    WHEN("clique", clique());
    WHEN("finalize", PMI_Finalize());
    WHEN("init2", PMI2_Init(&n, &n, &n, &n));
    WHEN("get2", PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, result, sizeof result, &n));
    WHEN("fence2", PMI2_KVS_Fence());
    WHEN("finalize2", PMI2_Finalize());
    return 99;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char *key = strchr(argv[i], ':');
        if (key)
            *key++ = '\0';
        *result = '\0';
        int status = perform(argv[i], key);
        if (*result)
            printf("%s ", result);
        else
            printf("%d ", status);
    }
    PMI_Finalize(); /* so that whatever is still allocated is a leak */
    PMI2_Finalize();
    return 0;
}
