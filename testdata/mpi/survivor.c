/* survivor MODE: what Open MPI 5's ranks can do when another dies. */
#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

/* The last rank dies in the given way, and the others return a communicator without it. */
static MPI_Comm lose_last(MPI_Comm comm, const char *how)
{
    int last = size_of(comm) - 1, nothing, class;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (rank_in(comm) != last) {
        MPI_Send(&last, 1, MPI_INT, last, 0, comm);
    } else {
        for (int other = 0; other < last; other++) /* So none is still in an earlier call, which would fail. */
            MPI_Recv(&nothing, 1, MPI_INT, other, 0, comm, MPI_STATUS_IGNORE);
        if (!strcmp(how, "exit"))
            exit(3);
        if (!strcmp(how, "quit"))
            exit(0);
        if (!strcmp(how, "abort"))
            MPI_Abort(comm, 7);
        if (!strcmp(how, "host")) {
            fclose(fopen("doomed", "w"));
            for (;;)
                pause();
        }
        raise(SIGKILL);
    }
    MPI_Error_class(MPI_Recv(&nothing, 1, MPI_INT, last, 0, comm, MPI_STATUS_IGNORE), &class);
    if (class != MPIX_ERR_PROC_FAILED)
        MPI_Abort(comm, 99);
    MPI_Comm survivors;
    MPIX_Comm_shrink(comm, &survivors);
    if (comm != MPI_COMM_WORLD)
        MPI_Comm_free(&comm);
    return survivors;
}

static MPI_Comm merge(MPI_Comm across, int is_child)
{
    MPI_Comm all;
    MPI_Intercomm_merge(across, is_child, &all);
    MPI_Comm_free(&across); /* MPI_Finalize would write to each of its ranks, dead or alive. */
    return all;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const char *mode = argv[1];
    MPI_Comm team, across;
    MPI_Comm_get_parent(&across);
    if (across != MPI_COMM_NULL) {
        team = merge(across, 1);
    } else {
        team = lose_last(MPI_COMM_WORLD, mode);
        while (!strcmp(mode, "host") && access("named", F_OK) != 0) /* MPI may see the loss before mpiexec does. */
            usleep(10000);
        if (argc > 2) {
            MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, team, &across, MPI_ERRCODES_IGNORE);
            team = merge(across, 0);
        }
    }
    if (argc > 2) /* Two replacements have come, and one of them dies too. */
        team = lose_last(team, "kill");
    int one = 1, sum = 0;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, team);
    int is_first = rank_in(team) == 0;
    MPI_Comm_free(&team);
    MPI_Finalize();
    if (is_first)
        printf("%d left\n", sum);
    return !strcmp(mode, "status") ? 5 : 0;
}
