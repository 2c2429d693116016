/* messages prints the nanoseconds of four things between two ranks: 8 bytes one way, 1 MiB one way, and an allreduce of each size.
 * messages/main.go is the same with package comm. */
#include <mpi.h>
#include <stdio.h>

static double numbers[1 << 17];
static int rank;

static void there_and_back(int count)
{
    if (rank == 0)
        MPI_Send(numbers, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(numbers, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Send(numbers, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

static void allreduce(int count)
{
    MPI_Allreduce(MPI_IN_PLACE, numbers, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void measure(void (*work)(int), int count, int rounds, int parts)
{
    for (int i = 0; i < rounds / 10; i++)
        work(count);
    double began = MPI_Wtime();
    for (int i = 0; i < rounds; i++)
        work(count);
    if (rank == 0)
        printf("%.0f\n", (MPI_Wtime() - began) * 1e9 / rounds / parts);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    measure(there_and_back, 1, 50000, 2);
    measure(there_and_back, 1 << 17, 400, 2);
    measure(allreduce, 1, 50000, 1);
    measure(allreduce, 1 << 17, 400, 1);
    return MPI_Finalize();
}
