package sys

import (
	"fmt"
	"math"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// CPUs returns how many CPUs this process can keep busy, by its affinity mask and its cgroups' quota.
func (s System) CPUs() int {
	if quota := s.CPUQuota(); quota > 0 {
		return min(quota, runtime.NumCPU())
	}
	return runtime.NumCPU()
}

// DescriptorLimit returns how many descriptors this process may hold, and the figure by which the user knows that limit.
// They differ because Go raises the soft limit to just below the hard one.
func DescriptorLimit() (usable, hard int) {
	limit := rlimit(unix.RLIMIT_NOFILE)
	return int(min(limit.Cur, math.MaxInt32)), int(min(limit.Max, math.MaxInt32))
}

// A ProcessLimit is a limit on processes and threads.
type ProcessLimit struct {
	Value int
	Name  string
}

func (l ProcessLimit) String() string {
	return fmt.Sprintf("the limit of %d processes (%s)", l.Value, l.Name)
}

// ProcessLimit returns the lowest limit, which is the likeliest cause of a fork's EAGAIN.
func (s System) ProcessLimit() ProcessLimit {
	lowest := ProcessLimit{Value: math.MaxInt32, Name: "unknown"}
	consider := func(value int, name string) {
		if value > 0 && value <= lowest.Value {
			lowest = ProcessLimit{value, name}
		}
	}
	consider(s.number("proc/sys/kernel/pid_max"), "kernel.pid_max")
	consider(s.number("proc/sys/kernel/threads-max"), "kernel.threads-max")
	for _, folder := range s.cgroups("pids") {
		consider(s.number(folder+"/pids.max"), "the cgroup's pids.max")
	}
	if os.Getuid() != 0 { // it does not bind root
		consider(int(min(rlimit(unix.RLIMIT_NPROC).Cur, math.MaxInt32)), "ulimit -u")
	}
	return lowest
}

func rlimit(resource int) unix.Rlimit {
	var limit unix.Rlimit
	_ = unix.Getrlimit(resource, &limit) // fails only for an unknown resource
	return limit
}

// FileLimit returns how many files may be open on the whole system.
func (s System) FileLimit() int { return s.number("proc/sys/fs/file-max") }

// FreeTerminals returns how many more pseudo-terminals the system allows, less those that it reserves.
func (s System) FreeTerminals() int {
	const folder = "proc/sys/kernel/pty/"
	return s.number(folder+"max") - s.number(folder+"reserve") - s.number(folder+"nr")
}
