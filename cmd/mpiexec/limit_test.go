package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// execLimited is the program `limit descriptors|processes|cpus|megabytes|cpu-seconds N PROGRAM [ARG...]`.
// Shells do not agree on how to say these.
func execLimited(args []string) error {
	if len(args) < 3 {
		return fmt.Errorf("too few arguments: %q", args)
	}
	n, err := strconv.ParseUint(args[1], 10, 31)
	if err != nil {
		return err
	}
	path, err := exec.LookPath(args[2])
	if err != nil {
		return err
	}
	runtime.LockOSThread() // affinity belongs to a thread
	switch args[0] {
	case "descriptors":
		err = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: n, Max: n})
	case "processes":
		err = unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: n, Max: n})
	case "megabytes": // not of addresses, of which Go reserves far more than it uses
		err = unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: n << 20, Max: n << 20})
	case "cpu-seconds":
		err = unix.Setrlimit(unix.RLIMIT_CPU, &unix.Rlimit{Cur: n, Max: n})
	case "cpus":
		err = keepCPUs(int(n))
	default:
		err = fmt.Errorf("unknown limit %s", args[0])
	}
	if err != nil {
		return err
	}
	return syscall.Exec(path, args[2:], os.Environ())
}

func keepCPUs(n int) error {
	var cpus unix.CPUSet
	if err := unix.SchedGetaffinity(0, &cpus); err != nil {
		return err
	}
	for cpu := 0; cpus.Count() > n; cpu++ {
		cpus.Clear(cpu)
	}
	return unix.SchedSetaffinity(0, &cpus)
}
