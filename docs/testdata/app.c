/* The manual's ./app. $TROUBLE makes it go wrong in the way that an example shows. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef MPICH_VERSION
#error not of the MPICH family
#endif

static int trouble(const char *kind) { return getenv("TROUBLE") && !strcmp(getenv("TROUBLE"), kind); }

static void solve(void) { MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }

/* Rank 3 waits until the others are outside MPI, where they would complain of it. They count themselves in a file. */
static void crash(int rank)
{
    int size, arrivals = open("arrivals", O_WRONLY | O_CREAT | O_APPEND, 0600);

    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (write(arrivals, "", 1) != 1)
        abort();
    if (rank != 3)
        pause();
    while (lseek(arrivals, 0, SEEK_END) < size)
        usleep(1000);
    signal(SIGSEGV, SIG_DFL); /* UCX would print a backtrace */
    raise(SIGSEGV);
}

int main(int argc, char **argv)
{
    int rank;

    if (trouble("late") && !strcmp(getenv("PMI_RANK"), "2"))
        pause();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (trouble("crash"))
        crash(rank);
    if (trouble("deadlock") && rank != 1)
        solve();
    /* Only then: after messages between hosts, MPICH 4.0 may hang in MPI_Finalize. */
    if (trouble("deadlock"))
        MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
