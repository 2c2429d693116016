/* meet serve CLIENTS | meet call MODE: two jobs connect through a published port. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank;

static void touch(const char *name)
{
    if (rank == 0)
        fclose(fopen(name, "w"));
}

/* Each rank hears from every rank of the other job. */
static int greet(MPI_Comm other)
{
    int size, sum = 0, one = 1;
    MPI_Comm_remote_size(other, &size);
    MPI_Request sends[size];
    for (int peer = 0; peer < size; peer++)
        MPI_Isend(&one, 1, MPI_INT, peer, 0, other, &sends[peer]);
    for (int peer = 0, got; peer < size; peer++, sum += got)
        if (MPI_Recv(&got, 1, MPI_INT, peer, 0, other, MPI_STATUS_IGNORE) != MPI_SUCCESS)
            return -1;
    MPI_Waitall(size, sends, MPI_STATUSES_IGNORE);
    return sum;
}

static void serve(int clients)
{
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("meeting", MPI_INFO_NULL, port);
    }
    touch("published");
    while (clients == 0)
        pause();
    while (clients-- > 0) {
        MPI_Comm other;
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
        touch("accepted");
        int met = greet(other);
        printf("server %d met %d\n", rank, met);
        if (met > 0)
            MPI_Comm_disconnect(&other);
    }
}

static void call(const char *mode)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other;
    if (rank == 0)
        MPI_Lookup_name("meeting", MPI_INFO_NULL, port);
    touch("found");
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    touch("connected");
    while (!strcmp(mode, "silently"))
        pause();
    printf("client %d met %d\n", rank, greet(other));
    MPI_Comm_disconnect(&other);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "serve"))
        serve(atoi(argv[2]));
    else
        call(argv[2]);
    return MPI_Finalize();
}
