/* These functions write to stderr, for the user. They need no lock, and never raise SIGPIPE. */
#pragma once

/* Prints a line even if stderr is a pipe that nobody reads any more. */
void print_without_sigpipe(const char *line);

/* Prints the reason for a failure if PMI_DEBUG is set, and returns status. A code alone seldom tells a user what to mend. */
int explain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));
