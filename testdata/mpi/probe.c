/* An MPI program for the scripts. Its first argument says what it does. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if !defined MPICH_VERSION && !defined ANY_FAMILY
#error this library is not of the MPICH family
#endif

static int rank, size;

static int sum(int mine, MPI_Comm comm)
{
	int total;
	MPI_Allreduce(&mine, &total, 1, MPI_INT, MPI_SUM, comm);
	return total;
}

static int attribute(int key)
{
	int *value, found;
	MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
	return found ? *value : -1;
}

static void hello(void)
{
	MPI_Comm node;
	int neighbours;
	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	MPI_Comm_size(node, &neighbours);
	MPI_Comm_free(&node);
	printf("rank %d of %d: sum %d, %d on its node\n", rank, size, sum(rank, MPI_COMM_WORLD), neighbours);
}

static void look_up(const char *service)
{
	char port[MPI_MAX_PORT_NAME];
	puts(MPI_Lookup_name(service, MPI_INFO_NULL, port) == MPI_SUCCESS ? port : "not found");
}

static void names(void)
{
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	if (rank == 0)
		MPI_Publish_name("ocean", MPI_INFO_NULL, "harbour");
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 1)
		look_up("ocean");
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		MPI_Unpublish_name("ocean", MPI_INFO_NULL, "harbour");
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 1)
		look_up("ocean");
}

/* Across an intercommunicator, each side gets the sum of the other. */
static void meet(const char *role, MPI_Comm others)
{
	printf("%s %d of %d met %d\n", role, rank, size, sum(1, others));
	MPI_Comm_disconnect(&others);
}

static void spawn(const char *self)
{
	char *args[] = {"child", NULL};
	MPI_Comm children;
	MPI_Comm_spawn(self, args, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
	meet("parent", children);
}

static void child(void)
{
	MPI_Comm parents;
	MPI_Comm_get_parent(&parents);
	meet("child", parents);
}

/* Rank 0 accepts a connection from all the others. */
static void connect_halves(void)
{
	char port[MPI_MAX_PORT_NAME] = "";
	MPI_Comm half, others;
	MPI_Comm_split(MPI_COMM_WORLD, rank == 0, 0, &half);
	if (rank == 0)
		MPI_Open_port(MPI_INFO_NULL, port);
	MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
	if (rank == 0)
		MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &others);
	else
		MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &others);
	meet(rank == 0 ? "server" : "client", others);
	MPI_Comm_free(&half);
}

#ifdef MPI_SESSION_NULL
/* A session makes its communicator without MPI_Init. */
static int session(void)
{
	MPI_Session own;
	MPI_Group world;
	MPI_Comm comm;
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &own);
	MPI_Group_from_session_pset(own, "mpi://WORLD", &world);
	MPI_Comm_create_from_group(world, "probe", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	MPI_Comm_rank(comm, &rank);
	printf("rank %d of a session: sum %d\n", rank, sum(1, comm));
	MPI_Comm_free(&comm);
	MPI_Group_free(&world);
	return MPI_Session_finalize(&own);
}
#else
static int session(void)
{
	return puts("no sessions") == EOF;
}
#endif

/* Rank 0 writes its pid to the file once all are up. They then wait to be killed. */
static void hold(const char *name)
{
	MPI_Barrier(MPI_COMM_WORLD);
	FILE *file = rank == 0 ? fopen(name, "w") : NULL;
	if (file) {
		fprintf(file, "%d\n", (int)getpid());
		fclose(file);
	}
	for (;;)
		pause();
}

/* Stays for long enough to be seen, without calling MPI_Init. */
static int dawdle(void)
{
	int started;
	MPI_Initialized(&started);
	usleep(300000);
	return started;
}

/* The last rank aborts with the code, or without one is killed, while the others wait for it. */
static void fail(const char *code)
{
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1 && code)
		MPI_Abort(MPI_COMM_WORLD, atoi(code));
	else if (rank == size - 1)
		raise(SIGKILL);
	MPI_Barrier(MPI_COMM_WORLD);
}

/* The last rank aborts only itself. */
static void abort_alone(void)
{
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1)
		MPI_Abort(MPI_COMM_SELF, 8);
}

/* Rank 1 and the others each wait for what never comes. */
static void deadlock(void)
{
	int word;
	if (rank == 1)
		MPI_Barrier(MPI_COMM_WORLD);
	else
		MPI_Recv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 1 goes on to MPI_Finalize, as after an exception, and the others wait for it. */
static void give_up(void)
{
	if (rank != 1)
		MPI_Barrier(MPI_COMM_WORLD);
}

/* Waits for ever below that many calls. */
static void descend(int depth)
{
	static void (*volatile again)(int) = descend; /* so that no compiler makes a loop of it */
	if (depth > 0)
		again(depth - 1);
	MPI_Recv(&depth, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int print_version(void)
{
	char text[MPI_MAX_LIBRARY_VERSION_STRING];
	int length;
	MPI_Get_library_version(text, &length);
	return puts(text) == EOF;
}

int main(int argc, char **argv)
{
	const char *task = argc > 1 ? argv[1] : "hello";
	if (strcmp(task, "version") == 0)
		return print_version();
	if (strcmp(task, "dawdle") == 0)
		return dawdle();
	if (strcmp(task, "session") == 0)
		return session();

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (strcmp(task, "attributes") == 0)
		printf("rank %d: appnum %d, universe %d\n", rank, attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE));
	else if (strcmp(task, "names") == 0)
		names();
	else if (strcmp(task, "spawn") == 0)
		spawn(argv[0]);
	else if (strcmp(task, "child") == 0)
		child();
	else if (strcmp(task, "connect") == 0)
		connect_halves();
	else if (strcmp(task, "run") == 0)
		puts(system(argv[2]) == 0 ? "ran" : "failed");
	else if (strcmp(task, "hold") == 0)
		hold(argv[2]);
	else if (strcmp(task, "fail") == 0)
		fail(argv[2]);
	else if (strcmp(task, "abort-alone") == 0)
		abort_alone();
	else if (strcmp(task, "deadlock") == 0)
		deadlock();
	else if (strcmp(task, "give-up") == 0)
		give_up();
	else if (strcmp(task, "descend") == 0)
		descend(atoi(argv[2]));
	else
		hello();
	return MPI_Finalize();
}
