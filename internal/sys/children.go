package sys

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// AdoptOrphans makes this process a subreaper. Older releases of qemu-user have no such thing, and jobs run there without it.
func AdoptOrphans() error {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("cannot adopt the job's orphans: prctl(PR_SET_CHILD_SUBREAPER): %w", err)
	}
	return nil
}

// HasChildren reports whether this process has any child, alive or dead. It reaps none.
func HasChildren() bool {
	return unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil) == nil
}

// A Change is a child's end or stop.
type Change struct {
	PID        int
	Status     unix.WaitStatus
	CPU        time.Duration // includes that of the children that it has waited for
	PeakMemory int64         // in bytes
}

// AwaitChange waits for any child to end or stop. It reports false at once if there is no child. It takes every child's
// status, so it is not for a process that uses a [Supervisor] or os/exec.
func AwaitChange() (change Change, ok bool) {
	for {
		var usage unix.Rusage
		pid, err := unix.Wait4(-1, &change.Status, unix.WALL|unix.WUNTRACED, &usage)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		change.PID = pid
		change.CPU = time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		change.PeakMemory = usage.Maxrss << 10
		return change, err == nil
	}
}
