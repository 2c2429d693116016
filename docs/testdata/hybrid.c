/* The ./app of the recipes for Slurm. Each rank prints what it has been given. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int provided, rank, size, length, threads = 0;
    char host[MPI_MAX_PROCESSOR_NAME];
    const char *gpus = getenv("CUDA_VISIBLE_DEVICES");
    cpu_set_t cpus;

    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Get_processor_name(host, &length);
#pragma omp parallel reduction(+ : threads)
    threads++;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0)
        abort();
    printf("%d/%d %s threads=%d cpus=%d gpus=%s input=%s\n", rank, size, host, threads, CPU_COUNT(&cpus), gpus ? gpus : "", argc > 1 ? argv[1] : "");
    return MPI_Finalize();
}
