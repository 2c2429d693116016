/* An MPI program that takes steps together, until any rank finds the file that is its argument.
 * Each rank first prints which run it is part of, and its pid. */
#include <mpi.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int rank, size, anyone_found = 0;
	struct timespec now;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);

	clock_gettime(CLOCK_REALTIME, &now);
	long long run = now.tv_sec * 1000LL + now.tv_nsec / 1000000;
	MPI_Bcast(&run, 1, MPI_LONG_LONG, 0, MPI_COMM_WORLD);
	printf("run %lld: rank %d of %d is pid %d\n", run, rank, size, (int)getpid());
	fflush(stdout);

	while (!anyone_found) {
		usleep(200000);
		int found = access(argv[1], F_OK) == 0;
		MPI_Allreduce(&found, &anyone_found, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
	}
	return MPI_Finalize();
}
