/* Each rank tells the others its address, and reads that of the next. */
#include <pmi.h>
#include <stdio.h>

#define MUST(call) do { if ((call) != PMI_SUCCESS) PMI_Abort(1, #call " failed"); } while (0)

int main(void)
{
    int spawned, rank, size;
    char space[256], key[64], address[1024];

    MUST(PMI_Init(&spawned));
    MUST(PMI_Get_rank(&rank));
    MUST(PMI_Get_size(&size));
    MUST(PMI_KVS_Get_my_name(space, sizeof space));

    snprintf(key, sizeof key, "address-%d", rank);
    snprintf(address, sizeof address, "c:%d", 7000 + rank);
    MUST(PMI_KVS_Put(space, key, address));
    MUST(PMI_KVS_Commit(space));
    MUST(PMI_Barrier());

    snprintf(key, sizeof key, "address-%d", (rank + 1) % size);
    MUST(PMI_KVS_Get(space, key, address, sizeof address));
    printf("rank %d of %d: the next is at %s\n", rank, size, address);
    return PMI_Finalize();
}
