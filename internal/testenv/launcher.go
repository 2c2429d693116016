package testenv

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// A Launcher is the start of a command line. The empty one runs a program alone.
type Launcher []string

// Muster returns this tree's mpiexec.
func Muster(t *testing.T, options ...string) Launcher {
	return append(Launcher{Mpiexec(t)}, options...)
}

// Hydra returns MPICH's mpiexec.
func Hydra(t *testing.T, options ...string) Launcher {
	path := RequireTool(t, "mpiexec.hydra")
	if !Isolated() {
		Missing(t, "Hydra listens on every interface, and the tests have no network namespace of their own")
	}
	return append(Launcher{path}, options...)
}

// Run returns a job's output and exit status.
func (l Launcher) Run(t *testing.T, command ...string) (output string, status int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	line := slices.Concat(l, command)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.WaitDelay = Patience // A test that is starved for longer than this loses the end of the output.
	printed, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || errors.Is(err, exec.ErrWaitDelay) {
		t.Fatalf("%s: %v\n%s", line, err, printed)
	}
	return string(printed), cmd.ProcessState.ExitCode()
}

// Passes checks that so many ranks get to the end of their program, where they print "passed".
func (l Launcher) Passes(t *testing.T, ranks int, command ...string) {
	t.Helper()
	if output, status := l.Run(t, command...); status != 0 || strings.Count(output, "passed\n") != ranks {
		t.Errorf("%s: want %d ranks to pass; got status %d and:\n%s", command, ranks, status, output)
	}
}
