/* This is the MPI rank of the soak's mixes. It takes the steps of soak/testdata/mixed.sh, with collectives for barriers. */
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if !defined MPICH_VERSION && !defined ANY_FAMILY
#error this library is not of the MPICH family
#endif

static int journal, save_ms;
static char prefix[64], saved_step[80];

static const char *text(const char *name, const char *otherwise)
{
	const char *value = getenv(name);
	return value ? value : otherwise;
}

static int number(const char *name)
{
	return atoi(text(name, "0"));
}

static void write_all(int fd, const char *bytes)
{
	size_t left = strlen(bytes);
	while (left > 0) {
		ssize_t written = write(fd, bytes, left);
		if (written < 0)
			_exit(4);
		bytes += written;
		left -= written;
	}
}

static void note(const char *format, ...)
{
	char step[512], line[600];
	va_list args;
	va_start(args, format);
	vsnprintf(step, sizeof step, format, args);
	va_end(args);
	snprintf(line, sizeof line, "%s %s\n", prefix, step);
	write_all(journal, line);
}

static void save_and_go_on(int signal_number)
{
	(void)signal_number;
	write_all(journal, saved_step);
}

static void save_and_exit(int signal_number)
{
	usleep(1000 * save_ms);
	save_and_go_on(signal_number);
	_exit(3);
}

static void open_journal(void)
{
	char name[4096];
	snprintf(name, sizeof name, "%s/journal", text("SOAK_DIR", "."));
	journal = open(name, O_WRONLY | O_APPEND | O_CLOEXEC);
	snprintf(prefix, sizeof prefix, "%d %d %d", (int)getpid(), number("MUSTER_RESTART_COUNT"), number("PMI_RANK"));
	snprintf(saved_step, sizeof saved_step, "%s saved\n", prefix);
}

static void catch_signals(void)
{
	const char *saves = text("SOAK_SAVES", "");
	save_ms = number("SOAK_SAVE_MS");
	if (strcmp(saves, "often") == 0)
		signal(SIGUSR2, save_and_go_on);
	else if (strcmp(saves, "last") == 0)
		signal(SIGUSR2, save_and_exit);
	else
		signal(SIGTERM, save_and_exit);
	signal(SIGUSR1, SIG_IGN); /* That is how -disable-auto-cleanup tells of another's death. */
}

static void read_input(void)
{
	char bytes[64];
	note("reading");
	ssize_t count = read(0, bytes, sizeof bytes);
	note("read %d", count < 0 ? 0 : (int)count);
}

static void write_batch(void)
{
	static int lines;
	for (int left = number("SOAK_LINES"); left > 0; left--) {
		char line[512];
		lines++;
		snprintf(line, sizeof line, "pid %d line %0400d\n", (int)getpid(), lines);
		write_all(1, line);
	}
	note("wrote %d", lines);
}

/* A wrong sum ends the job with a status that no fault explains. */
static void count_ranks(MPI_Comm comm, int expected)
{
	int one = 1, total;
	MPI_Allreduce(&one, &total, 1, MPI_INT, MPI_SUM, comm);
	if (total != expected)
		MPI_Abort(MPI_COMM_WORLD, 5);
}

static void meet_and_part(MPI_Comm other_group)
{
	int size;
	MPI_Comm_remote_size(other_group, &size);
	count_ranks(other_group, size);
	MPI_Comm_disconnect(&other_group);
}

static void play_round(int round, char *program)
{
	const char *readers = text("SOAK_READERS", "");
	int size;
	if (strcmp(readers, "all") == 0 || strcmp(readers, text("PMI_RANK", "0")) == 0)
		read_input();
	write_batch();
	usleep(1000 * number("SOAK_WORK_MS"));
	if (round == number("SOAK_SPAWN_ROUND")) {
		MPI_Comm children;
		MPI_Comm_spawn(program, MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
		meet_and_part(children);
	}
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	count_ranks(MPI_COMM_WORLD, size);
}

int main(int argc, char **argv)
{
	MPI_Comm parent;
	open_journal();
	catch_signals();
	note("started %d %s %d %s", number("PMI_SPAWNED"), text("SOAK_HOST", text("PMI_HOSTNAME", "-")), (int)getppid(),
	     text("MASTER_ADDR", "-"));

	MPI_Init(&argc, &argv);
	MPI_Comm_get_parent(&parent);
	if (parent != MPI_COMM_NULL) {
		meet_and_part(parent);
	} else {
		for (int round = 1; round <= number("SOAK_ROUNDS"); round++)
			play_round(round, argv[0]);
	}
	MPI_Finalize();
	write_batch();
	note("ended");
	return 0;
}
