/* Uses the parts of MPI that a setting for a quick start might break, and prints a line for each rank that got through.
 * With a command among its arguments, it spawns that instead. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int rank, size, next, previous;

static void expect(int holds, const char *what)
{
	if (!holds) {
		fprintf(stderr, "rank %d: wrong data from %s\n", rank, what);
		MPI_Abort(MPI_COMM_WORLD, 1);
	}
}

/* Each round's buffers are new memory at the old addresses, which a cache that misses munmap would get wrong. */
static void large_messages(void)
{
	enum { bytes = 4 << 20 };
	for (int round = 0; round < 3; round++) {
		char *out = malloc(bytes), *in = malloc(bytes);
		memset(out, rank + round, bytes);
		MPI_Sendrecv(out, bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		expect(in[0] == previous + round && memcmp(in, in + 1, bytes - 1) == 0, "a large message");
		free(out);
		free(in);
	}
}

static void one_sided(void)
{
	enum { bytes = 64 }; /* MPICH 4.0 misplaces a smaller window, with or without the settings. */
	int *cell;
	MPI_Win window;
	MPI_Win_allocate(bytes, sizeof *cell, MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &window);
	*cell = -1;
	MPI_Win_fence(0, window);
	MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
	MPI_Win_fence(0, window);
	expect(*cell == previous, "MPI_Put");
	MPI_Win_free(&window);
}

static void shared_file(void)
{
	int got = -1;
	MPI_File file;
	MPI_File_open(MPI_COMM_WORLD, "shared-file", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
	MPI_File_write_at_all(file, rank * sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
	MPI_File_sync(file);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_File_sync(file);
	MPI_File_read_at_all(file, next * sizeof rank, &got, 1, MPI_INT, MPI_STATUS_IGNORE);
	expect(got == next, "a file");
	MPI_File_close(&file);
}

int main(int argc, char **argv)
{
	MPI_Comm others;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	next = (rank + 1) % size;
	previous = (rank + size - 1) % size;
	MPI_Comm_get_parent(&others);
	if (argc > 1)
		MPI_Comm_spawn(argv[1], argv + 2, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
	if (others != MPI_COMM_NULL) {
		MPI_Barrier(others);
		MPI_Comm_disconnect(&others);
	} else {
		large_messages();
		one_sided();
		shared_file();
	}
	puts("passed");
	return MPI_Finalize();
}
