/* The manual's ./app. $TROUBLE makes it go wrong in the way that an example shows. */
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

int main(int argc, char **argv)
{
    int rank;

    if (trouble("late") && !strcmp(getenv("PMI_RANK"), "2"))
        pause();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (trouble("crash") && rank == 3) {
        signal(SIGSEGV, SIG_DFL); /* UCX would print a backtrace */
        raise(SIGSEGV);
    }
    if (trouble("crash"))
        pause();
    if (trouble("deadlock") && rank != 1)
        solve();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
