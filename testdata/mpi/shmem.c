/* Each PE of OpenSHMEM puts its number to the next. */
#include <shmem.h>
#include <stdio.h>

static int got = -1;

int main(void)
{
	shmem_init();
	shmem_int_p(&got, shmem_my_pe(), (shmem_my_pe() + 1) % shmem_n_pes());
	shmem_barrier_all();
	printf("PE %d got %d\n", shmem_my_pe(), got);
	shmem_finalize();
	return 0;
}
