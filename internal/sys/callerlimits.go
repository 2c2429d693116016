package sys

import (
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/spec"
)

// CallerLimits returns the limits that this process was started with. It may fork, so it is best called once.
func (s *Supervisor) CallerLimits() *spec.Limits {
	return &spec.Limits{
		Umask: umask(), Stack: rlimit(unix.RLIMIT_STACK).Cur, CoreFile: rlimit(unix.RLIMIT_CORE).Cur, OpenFiles: s.callersOpenFiles(),
	}
}

// SetLimits gives this process those limits, for the sake of its children. A value above the hard limit becomes that limit.
func SetLimits(limits spec.Limits) {
	unix.Umask(limits.Umask)
	for resource, soft := range map[int]uint64{unix.RLIMIT_STACK: limits.Stack, unix.RLIMIT_CORE: limits.CoreFile, unix.RLIMIT_NOFILE: limits.OpenFiles} {
		if hard := rlimit(resource).Max; soft != spec.UnknownLimit {
			_ = syscall.Setrlimit(resource, &syscall.Rlimit{Cur: min(soft, hard), Max: hard}) // Any process may do that much.
		}
	}
}

// callersOpenFiles has to ask a child. Go raises its own soft limit to one below the hard one, and shows the first value
// to nobody, but gives it back to each process that it starts.
func (s *Supervisor) callersOpenFiles() uint64 {
	limit := rlimit(unix.RLIMIT_NOFILE)
	if limit.Cur != limit.Max-1 {
		return limit.Cur
	}
	pid, err := s.Fork("/bin/sh", []string{"sh", "-c", ":"}, &syscall.ProcAttr{})
	if err != nil {
		return spec.UnknownLimit
	}
	err = unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit) // A child that has ended keeps its limits until it is reaped.
	go s.Reap(pid)
	if err != nil {
		return spec.UnknownLimit
	}
	return limit.Cur
}

// umask prefers /proc, since the system call can read the mask only by changing it for all threads.
func umask() int {
	if mask, err := strconv.ParseInt(This().fields("proc/self/status", ":")["Umask"], 8, 0); err == nil {
		return int(mask)
	}
	mask := unix.Umask(0o077) // A file that is made meanwhile is at worst too private.
	unix.Umask(mask)
	return mask
}
