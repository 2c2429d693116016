package host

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

// ProcessLimit names the limit that has most likely made a fork fail with EAGAIN, and gives its value.
func (s System) ProcessLimit() string {
	least, name := min(s.number("proc/sys/kernel/pid_max"), s.number("proc/sys/kernel/threads-max")), "kernel.pid_max or threads-max"
	consider := func(value int, source string) {
		if value > 0 && (least == 0 || value <= least) {
			least, name = value, source
		}
	}
	for _, folder := range s.cgroups("pids") {
		consider(s.number(folder+"/pids.max"), "the cgroup's pids.max")
	}
	if os.Getuid() != 0 { // it does not bind root
		consider(int(min(rlimit(unix.RLIMIT_NPROC).Cur, math.MaxInt32)), "ulimit -u")
	}
	return fmt.Sprintf("the limit of %d processes (%s)", least, name)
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
