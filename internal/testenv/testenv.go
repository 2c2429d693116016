// Package testenv gives tests their surroundings: namespaces of their own, a built mpiexec, and outside tools.
//
// A package whose tests start processes calls [Main] from its TestMain. The product never imports it.
package testenv

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"testing"
)

// Main runs the tests, in namespaces of their own where the system allows that, and exits.
//
// It starts the test binary again, so TestMain must deal with any other role of that binary first.
func Main(m *testing.M) {
	isolate()
	if err := errors.Join(dropInheritedState(), prepareBuilds()); err != nil {
		fatal(err)
	}
	status := m.Run()
	if err := os.RemoveAll(buildDir); err != nil {
		fatal(err)
	}
	os.Exit(status)
}

// dropInheritedState keeps from the tests' children the ignored signals and open descriptors that come from nohup, a
// shell's &, make's jobserver or the fuzzer.
// A child that held the fuzzer's pipes would hide the death of its worker.
func dropInheritedState() error {
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig) // A signal that we catch is back to its default in a child.
		}
	}
	descriptors, err := os.ReadDir("/proc/self/fd")
	for _, entry := range descriptors {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			syscall.CloseOnExec(fd)
		}
	}
	return err
}

// RequireTool returns the path of a program that is not part of the project, or calls [Missing].
func RequireTool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "needs %s, which is not installed", name)
	}
	return path
}

// Missing skips a test for want of something that can be installed.
// Under MUSTER_TEST_REQUIRE_PEERS=1 it fails the test, so that a machine meant to run everything cannot pass by skipping.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("MUSTER_TEST_REQUIRE_PEERS") == "1" {
		t.Fatalf(format+" (MUSTER_TEST_REQUIRE_PEERS=1 forbids skipping)", args...)
	}
	t.Skipf(format, args...)
}

func fatal(err error) {
	fmt.Fprintln(os.Stderr, "testenv:", err)
	os.Exit(1)
}
