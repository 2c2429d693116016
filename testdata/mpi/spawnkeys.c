/* spawnkeys COUNT [KEY VALUE]... spawns with those info keys. Each child prints its rank, its host and its number of CPUs. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void say_where(void)
{
	char host[256];
	cpu_set_t cpus;
	int rank;
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (gethostname(host, sizeof host) != 0 || sched_getaffinity(0, sizeof cpus, &cpus) != 0)
		MPI_Abort(MPI_COMM_WORLD, 1);
	printf("%d %s %d\n", rank, host, CPU_COUNT(&cpus));
}

int main(int argc, char **argv)
{
	MPI_Comm others;
	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&others);
	if (others != MPI_COMM_NULL) {
		say_where();
	} else {
		MPI_Info info;
		MPI_Info_create(&info);
		for (int i = 2; i + 1 < argc; i += 2)
			MPI_Info_set(info, argv[i], argv[i + 1]);
		MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
		if (MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, atoi(argv[1]), info, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE) != MPI_SUCCESS) {
			puts("refused");
			others = MPI_COMM_NULL;
		}
		MPI_Info_free(&info);
	}
	if (others != MPI_COMM_NULL)
		MPI_Comm_disconnect(&others);
	return MPI_Finalize();
}
