// Both headers in C++, and both libraries in one program that has names of its own like those of their core.
#include <pmi.h>
#include <pmi2.h>

#include <cstdio>

extern "C" {
int session = 0;
int same() { return 0; }
}

int main()
{
    int spawned, size, rank, appnum;
    if (PMI_Init(&spawned) || PMI_Barrier_group(PMI_GROUP_NODE, 0, nullptr) || PMI2_Initialized() || PMI_Finalize())
        return 1;
    if (PMI2_Init(&spawned, &size, &rank, &appnum) || PMI2_KVS_Fence() || PMI2_Finalize())
        return 2;
    std::puts("passed");
    return session + same();
}
