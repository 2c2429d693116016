/* Counts the primes below a million, and gets the right answer though ranks die on the way. It needs Open MPI 5.
 *
 *     mpiexec --with-ft ulfm -n 4 ./survive [RANK:MILLISECONDS]...
 *
 * Each rank that is named is killed after that time. You can also kill any rank yourself. */
#include <mpi.h>

#include <mpi-ext.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

enum { LIMIT = 1000000, BLOCK = 50000 };

/* Returns whether this rank is to die. SIGALRM kills it wherever it then is. */
static int plan_death(int rank, char **plans)
{
    for (; *plans; plans++) {
        int victim, time;
        if (sscanf(*plans, "%d:%d", &victim, &time) == 2 && victim == rank && time >= 0) {
            struct itimerval timer = {.it_value = {time / 1000, time % 1000 * 1000 + 1}};
            return setitimer(ITIMER_REAL, &timer, NULL) == 0;
        }
    }
    return 0;
}

static int is_prime(int n)
{
    for (int divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0)
            return 0;
    return n > 1;
}

/* Counts the primes of one block, with whichever ranks the team has. */
static int count_block(MPI_Comm team, int first, int *primes)
{
    int rank, size, own = 0;
    MPI_Comm_rank(team, &rank);
    MPI_Comm_size(team, &size);
    for (int n = first + BLOCK * rank / size; n < first + BLOCK * (rank + 1) / size; n++)
        own += is_prime(n);
    return MPI_Allreduce(&own, primes, 1, MPI_INT, MPI_SUM, team);
}

/* A step can fail on some ranks only, so all agree on whether it counts. If it does not, the dead leave the team. */
static int has_succeeded(MPI_Comm *team, int result)
{
    int is_good = result == MPI_SUCCESS;
    if (!is_good)
        MPIX_Comm_revoke(*team); /* This frees those that still wait in the step. */
    if (MPIX_Comm_agree(*team, &is_good) == MPI_SUCCESS && is_good)
        return 1;
    MPI_Comm survivors;
    MPIX_Comm_shrink(*team, &survivors);
    *team = survivors;
    return 0;
}

int main(int argc, char **argv)
{
    int rank, size, total = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm team = MPI_COMM_WORLD;
    MPI_Comm_set_errhandler(team, MPI_ERRORS_RETURN);
    MPI_Comm_rank(team, &rank);
    MPI_Barrier(team); /* Open MPI cannot outlive a death while some rank is still in MPI_Init. */
    int is_doomed = plan_death(rank, argv + 1);

    for (int first = 0; first < LIMIT;) {
        int primes = 0;
        while (is_doomed && first + BLOCK == LIMIT) /* On a fast machine, it would otherwise get away. */
            pause();
        if (has_succeeded(&team, count_block(team, first, &primes))) {
            total += primes;
            first += BLOCK;
        }
    }

    MPI_Comm_rank(team, &rank);
    MPI_Comm_size(team, &size);
    if (rank == 0)
        printf("%d primes, with %d ranks left\n", total, size);
    return MPI_Finalize();
}
