/* Heat spreads along a rod. The program saves its state on SIGUSR2, and resumes from what it finds.
 *
 *     mpicc -o heat heat.c
 *     mpiexec -n 4 -max-restarts 3 -checkpoint-dir saved -checkpoint-signal USR2 -checkpoint-interval 2s ./heat 2000
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CELLS = 64 }; /* the number of cells in each rank */

static int rank, size;
static double cells[1 + CELLS + 1]; /* with a neighbour's cell at each end */
static double *rod;                 /* all ranks' cells; only rank 0 uses it */
static char saved[4096], unfinished[4096];
static volatile sig_atomic_t checkpoint_requested;

static void request_checkpoint(int number)
{
    (void) number;
    checkpoint_requested = 1;
}

static void check(int worked, const char *file)
{
    if (!worked) {
        perror(file);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void gather(void)
{
    MPI_Gather(&cells[1], CELLS, MPI_DOUBLE, rod, CELLS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

/* The rename makes sure that a failure in mid-write leaves the last checkpoint whole. */
static void save(int step)
{
    gather();
    if (rank > 0)
        return;
    FILE *file = fopen(unfinished, "wb");
    check(file && fwrite(&step, sizeof step, 1, file) == 1 && fwrite(rod, sizeof *rod * CELLS * size, 1, file) == 1, unfinished);
    check(fflush(file) == 0 && fsync(fileno(file)) == 0 && fclose(file) == 0, unfinished);
    check(rename(unfinished, saved) == 0, saved);
}

/* Returns the step to go on from. */
static int resume(void)
{
    int step = 0;
    FILE *file = rank == 0 ? fopen(saved, "rb") : NULL;
    if (file) {
        check(fread(&step, sizeof step, 1, file) == 1 && fread(rod, sizeof *rod * CELLS * size, 1, file) == 1, saved);
        fclose(file);
        fprintf(stderr, "resuming at step %d\n", step);
    } else {
        rod[CELLS * size / 2] = 1000;
    }
    MPI_Bcast(&step, 1, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Scatter(rod, CELLS, MPI_DOUBLE, &cells[1], CELLS, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return step;
}

static void advance(void)
{
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Sendrecv(&cells[1], 1, MPI_DOUBLE, left, 0, &cells[CELLS + 1], 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&cells[CELLS], 1, MPI_DOUBLE, right, 0, &cells[0], 1, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    double before = cells[0];
    for (int i = 1; i <= CELLS; i++) {
        double own = cells[i];
        cells[i] += (before - 2 * own + cells[i + 1]) / 4;
        before = own;
    }
    usleep(5000); /* stands for real work */
}

int main(int argc, char **argv)
{
    /* The handler comes first, since until then the signal would kill the rank. */
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = request_checkpoint, .sa_flags = SA_RESTART}, NULL);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const char *folder = getenv("MUSTER_CHECKPOINT_DIR") ? getenv("MUSTER_CHECKPOINT_DIR") : ".";
    snprintf(saved, sizeof saved, "%s/heat.state", folder);
    snprintf(unfinished, sizeof unfinished, "%s/heat.new", folder);
    rod = calloc((size_t) CELLS * size, sizeof *rod);
    check(rod != NULL, "calloc");

    int steps = argc > 1 ? atoi(argv[1]) : 1000;
    for (int step = resume(); step < steps; step++) {
        /* Ranks get the signal at different moments, so they agree on the step at which to save. */
        int mine = checkpoint_requested, anyone;
        MPI_Allreduce(&mine, &anyone, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (anyone) {
            checkpoint_requested = 0;
            save(step);
        }
        advance();
    }

    gather();
    if (rank == 0) {
        printf("the middle is at %.17g after %d steps\n", rod[CELLS * size / 2], steps);
        remove(saved); /* so that the next run starts afresh */
    }
    free(rod);
    return MPI_Finalize();
}
