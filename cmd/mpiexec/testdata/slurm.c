/* A rank for Slurm's libpmi2. It prints what it learns, and with an argument spawns itself or aborts. */
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call)                           \
    do {                                      \
        if ((call) != PMI2_SUCCESS) {         \
            fputs("failed: " #call, stderr);  \
            exit(99);                         \
        }                                     \
    } while (0)

static char job[256], value[PMI2_MAX_VALLEN];

static void spawn(const char *program)
{
    int argc = 0, ranks = 1, info_count = 0, error = 0;
    const char **no_arguments = NULL;
    const struct MPID_Info *no_info = NULL;
    struct MPID_Info gift = {.key = "gift", .value = "a;b"};
    const struct MPID_Info *preput = &gift;

    CHECK(PMI2_Job_Spawn(1, &program, &argc, &no_arguments, &ranks, &info_count, &no_info, 1, &preput, value, sizeof value, &error));
    printf("spawned %s\n", strcmp(value, job) ? "another job" : "itself");
}

int main(int argc, char **argv)
{
    int spawned, size, rank, appnum, found, length;
    char key[PMI2_MAX_KEYLEN];

    CHECK(PMI2_Init(&spawned, &size, &rank, &appnum));
    CHECK(PMI2_Job_GetId(job, sizeof job));
    if (spawned) {
        CHECK(PMI2_KVS_Get(job, PMI2_ID_NULL, "gift", value, sizeof value, &length));
        printf("child has %s\n", value);
    } else if (argc > 1 && !strcmp(argv[1], "abort")) {
        PMI2_Abort(atoi(argv[2]), "no luck");
    } else if (argc > 1) {
        spawn(argv[0]);
    } else {
        snprintf(key, sizeof key, "key%d", rank);
        snprintf(value, sizeof value, "from %d; =", rank);
        CHECK(PMI2_KVS_Put(key, value));
        if (rank < 2)
            CHECK(PMI2_Info_PutNodeAttr(key, "here"));
        if (rank == 0)
            CHECK(PMI2_Nameserv_publish("service", NULL, "port"));
        CHECK(PMI2_Info_GetNodeAttr(rank % 2 ? "key1" : "key0", value, sizeof value, &found, 1));
        CHECK(PMI2_KVS_Fence());

        CHECK(PMI2_Info_GetNodeAttr(rank % 2 ? "key0" : "key1", value, sizeof value, &found, 0));
        printf("%d of %d: %s node,", rank, size, found ? "one" : "own");
        CHECK(PMI2_KVS_Get(job, PMI2_ID_NULL, "key2", value, sizeof value, &length));
        printf(" <%s>,", value);
        CHECK(PMI2_Nameserv_lookup("service", NULL, value, sizeof value));
        printf(" %s\n", value);
    }
    CHECK(PMI2_Finalize());
    return 0;
}
