/* Calls that break the rules of either interface. Each must return its code, and leave the session fit for use. */
#include <pmi2.h>

#include "pmi1.h"

static int number, numbers[4];
static char text[PMI_MAX_PORT_NAME];
static const char *programs[] = {"true"};
static const int one[] = {1};

static void pmi1_is_closed(void)
{
    const int statuses[] = {
        PMI_Finalize(), PMI_Get_rank(&number), PMI_Get_size(&number), PMI_Get_universe_size(&number), PMI_Get_appnum(&number),
        PMI_Get_id(text, 256), PMI_Get_kvs_domain_id(text, 256), PMI_Get_id_length_max(&number),
        PMI_Get_clique_size(&number), PMI_Get_clique_ranks(numbers, 4), PMI_Barrier(), PMI_Barrier_group(PMI_GROUP_SELF, 0, NULL),
        PMI_KVS_Get_my_name(text, 256), PMI_KVS_Get_name_length_max(&number), PMI_KVS_Get_key_length_max(&number),
        PMI_KVS_Get_value_length_max(&number), PMI_KVS_Put("s", "k", "v"), PMI_KVS_Commit("s"), PMI_KVS_Get("s", "k", text, 9),
        PMI_KVS_Create(text, 256), PMI_KVS_Destroy("s"), PMI_KVS_Iter_first("s", text, 9, text + 9, 9),
        PMI_KVS_Iter_next("s", text, 9, text + 9, 9), PMI_Publish_name("s", "p"), PMI_Unpublish_name("s"),
        PMI_Lookup_name("s", text), PMI_Spawn_multiple(1, programs, NULL, one, NULL, NULL, 0, NULL, NULL),
    };
    for (int i = 0; i < COUNT(statuses); i++)
        if (statuses[i] != PMI_ERR_INIT)
            FAIL("call %d returned %d\n", i, statuses[i]);
    MUST(PMI_Initialized(&number));
    SAME(number, PMI_FALSE);
}

static void pmi1_arguments(void)
{
    const PMI_keyval_t no_value = {"k", NULL};
    const int statuses[] = {
        PMI_Init(NULL), PMI_Initialized(NULL), PMI_Get_rank(NULL), PMI_Get_size(NULL), PMI_Get_universe_size(NULL),
        PMI_Get_appnum(NULL), PMI_Get_id(NULL, 256), PMI_Get_kvs_domain_id(NULL, 256), PMI_Get_id_length_max(NULL),
        PMI_Get_clique_size(NULL), PMI_Get_clique_ranks(NULL, 4), PMI_KVS_Get_my_name(NULL, 256),
        PMI_KVS_Get_name_length_max(NULL), PMI_KVS_Get_key_length_max(NULL), PMI_KVS_Get_value_length_max(NULL),
        PMI_KVS_Commit(NULL), PMI_KVS_Create(NULL, 256), PMI_KVS_Destroy(NULL), PMI_Publish_name(NULL, "p"),
        PMI_Publish_name("s", NULL), PMI_Publish_name("", "p"), PMI_Publish_name("s port=x", "p"),
        PMI_Publish_name("s", repeated('p', PMI_MAX_PORT_NAME)), PMI_Unpublish_name(NULL), PMI_Lookup_name(NULL, text),
        PMI_Lookup_name("s", NULL), PMI_Spawn_multiple(0, programs, NULL, one, NULL, NULL, 0, NULL, NULL),
        PMI_Spawn_multiple(1, NULL, NULL, one, NULL, NULL, 0, NULL, NULL),
        PMI_Spawn_multiple(1, (const char *[]){NULL}, NULL, one, NULL, NULL, 0, NULL, NULL),
        PMI_Spawn_multiple(1, programs, NULL, NULL, NULL, NULL, 0, NULL, NULL),
        PMI_Spawn_multiple(1, programs, NULL, (int[]){0}, NULL, NULL, 0, NULL, NULL),
        PMI_Spawn_multiple(1, programs, (const char **[]){(const char *[]){"a\nendcmd", NULL}}, one, NULL, NULL, 0, NULL, NULL),
        PMI_Spawn_multiple(1, programs, NULL, one, one, NULL, 0, NULL, NULL),
        PMI_Spawn_multiple(1, programs, NULL, one, one, (const PMI_keyval_t *[]){NULL}, 0, NULL, NULL),
        PMI_Spawn_multiple(1, programs, NULL, one, NULL, NULL, 1, NULL, NULL),
        PMI_Spawn_multiple(1, programs, NULL, one, NULL, NULL, 1, &no_value, NULL),
    };
    for (int i = 0; i < COUNT(statuses); i++)
        if (statuses[i] != PMI_ERR_INVALID_ARG)
            FAIL("call %d returned %d\n", i, statuses[i]);
}

static void pmi1_pairs(void)
{
    SAME(PMI_KVS_Put(NULL, "k", "v"), PMI_ERR_INVALID_KVS);
    SAME(PMI_KVS_Put(repeated('s', 256), "k", "v"), PMI_ERR_INVALID_KVS);
    SAME(PMI_KVS_Put(space, NULL, "v"), PMI_ERR_INVALID_KEY);
    SAME(PMI_KVS_Put(space, "", "v"), PMI_ERR_INVALID_KEY);
    SAME(PMI_KVS_Put(space, "a b", "v"), PMI_ERR_INVALID_KEY);
    SAME(PMI_KVS_Put(space, repeated('k', KEY_MAX + 1), "v"), PMI_ERR_INVALID_KEY_LENGTH);
    SAME(PMI_KVS_Put(space, "k", NULL), PMI_ERR_INVALID_VAL);
    SAME(PMI_KVS_Put(space, "k", "v\ncmd=abort"), PMI_ERR_INVALID_VAL);
    SAME(PMI_KVS_Put(space, "k", repeated('v', VALUE_MAX + 1)), PMI_ERR_INVALID_VAL_LENGTH);
    SAME(PMI_KVS_Get(NULL, "k", text, 9), PMI_ERR_INVALID_KVS);
    SAME(PMI_KVS_Get(space, NULL, text, 9), PMI_ERR_INVALID_KEY);
    SAME(PMI_KVS_Get(space, repeated('k', KEY_MAX + 1), text, 9), PMI_ERR_INVALID_KEY_LENGTH);
    SAME(PMI_KVS_Get(space, "k", NULL, 9), PMI_ERR_INVALID_VAL);
    SAME(PMI_KVS_Iter_first(space, NULL, 9, text, 9), PMI_ERR_INVALID_KEY);
    SAME(PMI_KVS_Iter_next(space, text, 9, NULL, 9), PMI_ERR_INVALID_VAL);
    SAME(PMI_KVS_Get_my_name(text, (int)strlen(space)), PMI_ERR_INVALID_LENGTH);

    PUT("k", "four");
    for (int barriers = 0; barriers < 2; barriers++) {
        char exact[5] = "kept";
        SAME(PMI_KVS_Get(space, "k", exact, 4), PMI_ERR_INVALID_LENGTH);
        SAME(PMI_KVS_Get(space, "k", exact, -1), PMI_ERR_INVALID_LENGTH);
        SAME_TEXT(exact, "kept");
        MUST(PMI_KVS_Get(space, "k", exact, 5));
        SAME_TEXT(exact, "four");
        MUST(PMI_Barrier());
    }
}

static void pmi1_options(void)
{
    char *words[] = {"-x", NULL};
    int parsed = 9, count = 9, length = 0, argc = 1;
    PMI_keyval_t *pairs;
    MUST(PMI_Parse_option(1, words, &parsed, &pairs, &count));
    SAME(parsed | count, 0);
    MUST(PMI_Args_to_keyval(&argc, &words, &pairs, &count));
    SAME(argc, 1);
    MUST(PMI_Free_keyvals(pairs, count));
    SAME(PMI_Get_options(text, &length), PMI_ERR_NOMEM);
    MUST(PMI_Get_options(text, &length));
    SAME_TEXT(text, "");
    SAME(PMI_Parse_option(0, words, &parsed, &pairs, &count), PMI_ERR_INVALID_NUM_ARGS);
    SAME(PMI_Parse_option(1, NULL, &parsed, &pairs, &count), PMI_ERR_INVALID_ARGS);
    SAME(PMI_Parse_option(1, words, NULL, &pairs, &count), PMI_ERR_INVALID_NUM_PARSED);
    SAME(PMI_Parse_option(1, words, &parsed, NULL, &count), PMI_ERR_INVALID_KEYVALP);
    SAME(PMI_Parse_option(1, words, &parsed, &pairs, NULL), PMI_ERR_INVALID_SIZE);
    SAME(PMI_Args_to_keyval(NULL, &words, &pairs, &count), PMI_ERR_INVALID_ARG);
    SAME(PMI_Free_keyvals(NULL, 1), PMI_ERR_INVALID_ARG);
    SAME(PMI_Get_options(NULL, &length), PMI_ERR_INVALID_ARG);
}

static void misuse_pmi1(void)
{
    pmi1_is_closed();
    join();
    join();
    pmi1_arguments();
    pmi1_pairs();
    pmi1_options();
    MUST(PMI_Finalize());
    pmi1_is_closed();
}

static void pmi2_is_closed(void)
{
    const int statuses[] = {
        PMI2_Finalize(), PMI2_Job_GetId(text, 256), PMI2_Job_GetRank(&number), PMI2_Info_GetSize(&number),
        PMI2_Job_Spawn(1, programs, NULL, NULL, one, NULL, NULL, 0, NULL, NULL, 0, NULL),
        PMI2_Job_Connect("j", &(PMI2_Connect_comm_t){0}), PMI2_Job_Disconnect("j"), PMI2_KVS_Put("k", "v"), PMI2_KVS_Fence(),
        PMI2_KVS_Get(NULL, 0, "k", text, 9, &number), PMIX_Ring("v", &number, numbers, text, text + 9, 9),
        PMI2_Info_PutNodeAttr("k", "v"), PMI2_Info_GetNodeAttr("k", text, 9, &number, 1),
        PMI2_Info_GetNodeAttrIntArray("k", numbers, 4, &number, &number), PMI2_Info_GetJobAttr("k", text, 9, &number),
        PMI2_Info_GetJobAttrIntArray("k", numbers, 4, &number, &number), PMI2_Nameserv_publish("s", NULL, "p"),
        PMI2_Nameserv_lookup("s", NULL, text, 9), PMI2_Nameserv_unpublish("s", NULL),
    };
    for (int i = 0; i < COUNT(statuses); i++)
        if (statuses[i] != PMI2_ERR_INIT)
            FAIL("call %d returned %d\n", i, statuses[i]);
    SAME(PMI2_Initialized(), 0);
}

static void pmi2_arguments(void)
{
    const int statuses[] = {
        PMI2_Init(&number, &number, &number, NULL), PMI2_Job_GetId(NULL, 256), PMI2_Job_GetRank(NULL), PMI2_Info_GetSize(NULL),
        PMI2_Job_Spawn(1, programs, (int[]){1}, NULL, one, NULL, NULL, 0, NULL, NULL, 0, NULL),
        PMI2_Job_Spawn(1, programs, NULL, NULL, one, NULL, NULL, 1, (const MPID_Info *[]){NULL}, NULL, 0, NULL),
        PMI2_Job_Connect(NULL, NULL), PMI2_Job_Disconnect(NULL), PMI2_KVS_Get(NULL, 0, "k", text, 9, NULL),
        PMIX_Ring(NULL, &number, numbers, text, text + 9, 9), PMI2_Info_GetNodeAttr("k", NULL, 9, &number, 1),
        PMI2_Info_GetNodeAttrIntArray("k", NULL, 4, &number, &number), PMI2_Info_GetJobAttr("k", text, 9, NULL),
        PMI2_Info_GetJobAttrIntArray("k", numbers, 4, NULL, &number), PMI2_Nameserv_publish("s", NULL, NULL),
        PMI2_Nameserv_lookup("s", NULL, NULL, 9), PMI2_Nameserv_unpublish(NULL, NULL),
    };
    for (int i = 0; i < COUNT(statuses); i++)
        if (statuses[i] != PMI2_ERR_INVALID_ARG)
            FAIL("call %d returned %d\n", i, statuses[i]);
}

static void misuse_pmi2(void)
{
    pmi2_is_closed();
    MUST(PMI2_Init(&spawned, &size, &rank, &number));
    SAME(PMI2_Initialized(), 1);
    pmi2_arguments();
    SAME(PMI2_KVS_Put(NULL, "v"), PMI2_ERR_INVALID_KEY);
    SAME(PMI2_KVS_Put(repeated('k', KEY_MAX + 1), "v"), PMI2_ERR_INVALID_KEY_LENGTH);
    SAME(PMI2_KVS_Put("k", NULL), PMI2_ERR_INVALID_VAL);
    SAME(PMI2_Info_PutNodeAttr("k", repeated('v', VALUE_MAX + 1)), PMI2_ERR_INVALID_VAL_LENGTH);
    SAME(PMI2_Info_GetJobAttr(NULL, text, 9, &number), PMI2_ERR_INVALID_KEY);
    SAME(PMI2_Job_GetId(text, 2), PMI2_ERR_INVALID_LENGTH);
    SAME(PMI2_Job_Connect("j", &(PMI2_Connect_comm_t){0}), PMI2_ERR_OTHER);
    SAME(PMI2_KVS_Get("no-such-job", 0, "k", text, 9, &number), PMI2_ERR_OTHER);
    MUST(PMI2_KVS_Put("k", "four"));
    SAME(PMI2_KVS_Get(NULL, 0, "k", NULL, 9, &number), PMI2_ERR_INVALID_VAL);
    SAME(PMI2_KVS_Get(NULL, 0, "k", text, 4, &number), PMI2_ERR_INVALID_LENGTH);
    SAME(number, -4);
    MUST(PMI2_Finalize());
    pmi2_is_closed();
}

int main(void)
{
    misuse_pmi1();
    misuse_pmi2();
    puts("passed");
    return 0;
}
