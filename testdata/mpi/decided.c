/* Writes all that a launcher decides for an MPI program to the file "decided", a line for each thing: "RANK NAME=VALUE". */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#if !defined MPICH_VERSION && !defined ANY_FAMILY
#error this library is not of the MPICH family
#endif

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NAMED(constant) {#constant, constant}

struct named {
	const char *name;
	int value;
};

static int rank, size;
static FILE *report; /* in memory, until rank 0 collects it */

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	fprintf(report, "%d ", rank);
	vfprintf(report, format, arguments);
	fputc('\n', report);
	va_end(arguments);
}

static void attributes(void)
{
	const struct named keys[] = {
		NAMED(MPI_APPNUM), NAMED(MPI_UNIVERSE_SIZE), NAMED(MPI_HOST), NAMED(MPI_IO), NAMED(MPI_WTIME_IS_GLOBAL),
	};
	for (size_t i = 0; i < COUNT(keys); i++) {
		int *value, found;
		MPI_Comm_get_attr(MPI_COMM_WORLD, keys[i].value, &value, &found);
		if (found)
			say("%s=%d", keys[i].name, *value);
	}
}

static void process(void)
{
	char name[MPI_MAX_PROCESSOR_NAME];
	int length;
	MPI_Get_processor_name(name, &length);
	say("size=%d", size);
	say("processor=%s", name);
	MPI_Comm parent;
	MPI_Comm_get_parent(&parent);
	say("spawned=%d", parent != MPI_COMM_NULL);
	cpu_set_t cpus;
	sched_getaffinity(0, sizeof cpus, &cpus);
	say("cpus=%d", CPU_COUNT(&cpus));
}

static void info_env(void)
{
	int keys, found;
	MPI_Info_get_nkeys(MPI_INFO_ENV, &keys);
	for (int i = 0; i < keys; i++) {
		char key[MPI_MAX_INFO_KEY + 1], value[MPI_MAX_INFO_VAL + 1] = "";
		MPI_Info_get_nthkey(MPI_INFO_ENV, i, key);
		MPI_Info_get(MPI_INFO_ENV, key, MPI_MAX_INFO_VAL - 1, value, &found);
		say("MPI_INFO_ENV.%s=%s", key, value);
	}
}

/* The value has a bit for each rank of the world that is in the new communicator. */
static void split(const char *name, int type, const char *resource)
{
	MPI_Info info;
	MPI_Comm part;
	MPI_Info_create(&info);
	if (resource)
		MPI_Info_set(info, "mpi_hw_resource_type", resource);
	MPI_Comm_split_type(MPI_COMM_WORLD, type, 0, info, &part);
	MPI_Info_free(&info);
	int own = 1 << rank, members = 0;
	if (part != MPI_COMM_NULL) {
		MPI_Allreduce(&own, &members, 1, MPI_INT, MPI_BOR, part);
		MPI_Comm_free(&part);
	}
	say("split.%s=%#x", name, (unsigned)members);
}

static void splits(void)
{
	const struct named types[] = {
		NAMED(MPI_COMM_TYPE_SHARED),
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
		NAMED(MPI_COMM_TYPE_HW_UNGUIDED),
#endif
#ifdef OPEN_MPI
		NAMED(OMPI_COMM_TYPE_HWTHREAD), NAMED(OMPI_COMM_TYPE_CORE), NAMED(OMPI_COMM_TYPE_L1CACHE), NAMED(OMPI_COMM_TYPE_L2CACHE),
		NAMED(OMPI_COMM_TYPE_L3CACHE), NAMED(OMPI_COMM_TYPE_SOCKET), NAMED(OMPI_COMM_TYPE_NUMA), NAMED(OMPI_COMM_TYPE_BOARD),
		NAMED(OMPI_COMM_TYPE_HOST), NAMED(OMPI_COMM_TYPE_CU), NAMED(OMPI_COMM_TYPE_CLUSTER),
#endif
	};
	for (size_t i = 0; i < COUNT(types); i++)
		split(types[i].name, types[i].value, NULL);
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
	const char *resources[] = {"mpi_shared_memory", "hwthread", "core", "l1cache", "l2cache", "l3cache", "socket", "numanode"};
	for (size_t i = 0; i < COUNT(resources); i++)
		split(resources[i], MPI_COMM_TYPE_HW_GUIDED, resources[i]);
#endif
}

/* MPICH works out its own, and on several hosts cannot start a session after MPI_Init under any launcher. */
static void process_sets(void)
{
#if defined OPEN_MPI && defined MPI_SESSION_NULL
	MPI_Session session;
	int sets;
	MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
	MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
	for (int i = 0; i < sets; i++) {
		char name[256];
		int length = sizeof name;
		MPI_Session_get_nth_pset(session, MPI_INFO_NULL, i, &length, name);
		say("pset.%d=%s", i, name);
	}
	MPI_Session_finalize(&session);
#endif
}

/* These are the ones that each library's manual promises, and one that it leaves to the user. */
static void variables(void)
{
	const char *names[] = {
#ifdef OPEN_MPI
		"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
		"OMPI_COMM_WORLD_NODE_RANK", "OMPI_UNIVERSE_SIZE",
#else
		"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS",
#endif
		"OMP_NUM_THREADS",
	};
	for (size_t i = 0; i < COUNT(names); i++)
		if (getenv(names[i]))
			say("%s=%s", names[i], getenv(names[i]));
}

int main(void)
{
	enum { REPORT_SIZE = 16 << 10 };
	static char own[REPORT_SIZE];
	report = fmemopen(own, sizeof own, "w");
	MPI_Init(NULL, NULL); /* so that only the launcher can say what the command is */
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	process();
	attributes();
	info_env();
	splits();
	process_sets();
	variables();
	fclose(report);

	char (*all)[REPORT_SIZE] = calloc((size_t)size, sizeof *all);
	MPI_Gather(own, sizeof own, MPI_CHAR, all, sizeof *all, MPI_CHAR, 0, MPI_COMM_WORLD);
	if (rank == 0) {
		FILE *file = fopen("decided", "w");
		for (int i = 0; i < size; i++)
			fputs(all[i], file);
		fclose(file);
	}
	free(all);
#if defined MPICH_NUMVERSION && MPICH_NUMVERSION < 40200000
	/* After messages between hosts it may hang in MPI_Finalize, under any launcher. */
	if (rank == 0)
		MPI_Abort(MPI_COMM_WORLD, 0);
	MPI_Barrier(MPI_COMM_WORLD);
#endif
	return MPI_Finalize();
}
