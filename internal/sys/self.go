package sys

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// OwnProgram is a path of the binary that this process runs. It leads there even after an upgrade has replaced the file.
const OwnProgram = "/proc/self/exe"

// OwnProgramForOthers is [OwnProgram] as another process of this host must name it.
func OwnProgramForOthers() string { return fmt.Sprintf("/proc/%d/exe", os.Getpid()) }

// Installer returns the user who owns [OwnProgram], or root if that cannot be told.
func Installer() uint32 {
	var own unix.Stat_t
	_ = unix.Stat(OwnProgram, &own)
	return own.Uid
}

// SetName sets the name that ps shows for this process, if /proc allows it.
func SetName(name string) {
	if comm, err := unix.Open("/proc/self/comm", unix.O_WRONLY|unix.O_CLOEXEC, 0); err == nil {
		_, _ = unix.Write(comm, []byte(name))
		Close(comm)
	}
}

// AllowDebuggers lets any process of this user attach to this one, also after an exec from the main thread.
func AllowDebuggers() {
	_ = unix.Prctl(unix.PR_SET_PTRACER, unix.PR_SET_PTRACER_ANY, 0, 0, 0) // a kernel without Yama refuses, and needs none
}

// StopAfterExec has this process stop as soon as its next exec has succeeded. The exec closes both ends of a pipe, and
// the first close signals the owner of the other end, with SIGSTOP in place of SIGIO.
func StopAfterExec() error {
	reading, writing, err := Pipe()
	if err != nil {
		return err
	}
	for _, fd := range []int{reading, writing} {
		for _, setting := range [][2]int{{unix.F_SETOWN, os.Getpid()}, {unix.F_SETSIG, int(unix.SIGSTOP)}, {unix.F_SETFL, unix.O_ASYNC}} {
			if _, err := unix.FcntlInt(uintptr(fd), setting[0], setting[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

// Random returns up to 256 random bytes that are fit for secrets. It spares every launch the timer and the thread of
// crypto/rand's first use.
func Random(size int) []byte {
	bytes := make([]byte, size)
	if _, err := unix.Getrandom(bytes, 0); err != nil { // that many come whole
		panic(err)
	}
	return bytes
}
