package sys

import (
	"encoding/binary"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// waitsFor reports whether a thread of a process is in sigwait for a signal. The kernel unblocks the signal for that time, so only
// the call's own argument shows it. Reading that takes the right to trace the process.
func waitsFor(pid int, signal syscall.Signal) bool {
	threads, _ := NumbersIn(fmt.Sprintf("/proc/%d/task", pid)) // One that is gone waits for nothing.
	for _, thread := range threads {
		call, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/syscall", pid, thread))
		var number, set int64
		if _, err := fmt.Sscan(string(call), &number, &set); err == nil && number == unix.SYS_RT_SIGTIMEDWAIT && isInSet(pid, set, signal) {
			return true
		}
	}
	return false
}

func isInSet(pid int, address int64, signal syscall.Signal) bool {
	memory, err := OpenMemory(pid)
	if err != nil {
		return false
	}
	defer memory.Close()
	var set [8]byte
	_, err = memory.ReadAt(set[:], address)
	return err == nil && binary.NativeEndian.Uint64(set[:])&(1<<(signal-1)) != 0
}
