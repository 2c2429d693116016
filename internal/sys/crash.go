package sys

import (
	"strings"

	"golang.org/x/sys/unix"
)

// StartsCrash knows the first words of Go's runtime, such as "SIGQUIT: quit". The stacks that follow say less.
func StartsCrash(line string) bool {
	kind, _, _ := strings.Cut(line, ": ")
	return kind == "panic" || kind == "fatal error" || unix.SignalNum(kind) != 0
}

// LacksThreads reports whether the stderr of a Go program says that it has crashed for want of a thread. No reserve can
// save one that starts when the limit on processes is all but reached.
func LacksThreads(stderr string) bool {
	return strings.Contains(stderr, "runtime: failed to create new OS thread")
}
