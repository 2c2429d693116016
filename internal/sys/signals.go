package sys

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A signalAction is the kernel's struct sigaction on amd64 and arm64. The zero value is the default action.
type signalAction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

// ignoringHandler is SIG_IGN.
const ignoringHandler = 1

// swapAction returns a signal's action, and replaces it unless next is nil. The Go runtime does not learn of it.
func swapAction(s syscall.Signal, next *signalAction) (old signalAction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), // fails only for a bad argument
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(old.mask), 0, 0)
	return old
}

// IgnoreHereOnly has this process ignore a signal, and leaves its children as they would have been: the Go runtime still
// thinks that it handles the signal, and so gives a child the default action, unless nohup had ignored it.
// signal.Notify would do the same with two more threads, which the benchmark's launch-1 shows.
func IgnoreHereOnly(s syscall.Signal) (undo func()) {
	old := swapAction(s, &signalAction{handler: ignoringHandler})
	return func() { swapAction(s, &old) }
}

// StoppingSignals returns those by which a job is asked to end.
func StoppingSignals() []syscall.Signal {
	return []syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGTERM}
}

// ProgramSignals returns the others that a user may have a scheduler send to a program. SIGURG and SIGPROF are not among them,
// because the Go runtime sends those to itself.
func ProgramSignals() []syscall.Signal {
	const firstRealTime, lastRealTime = 34, 64
	signals := []syscall.Signal{unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGABRT, unix.SIGALRM, unix.SIGVTALRM, unix.SIGXCPU, unix.SIGPWR}
	for s := syscall.Signal(firstRealTime); s <= lastRealTime; s++ {
		signals = append(signals, s)
	}
	return signals
}

// Raise has a signal take its default action on this process, even if it is caught. Go cannot give a signal that action back.
func Raise(s syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	saved := swapAction(s, new(signalAction))
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), s) // cannot fail for the calling thread
	swapAction(s, &saved)
}

// IsIgnored reports whether this process ignores a signal, as it does SIGHUP under nohup.
func IsIgnored(s syscall.Signal) bool { return swapAction(s, nil).handler == ignoringHandler }

// Kill signals a process.
func Kill(pid int, s syscall.Signal) error {
	if pid <= 0 { // kill(2) would take it for a group, or for every process
		return unix.ESRCH
	}
	return unix.Kill(pid, s)
}

// KillGroup signals the process group that a process leads.
func KillGroup(leader int, s syscall.Signal) error {
	if leader <= 1 { // kill(2) would take it for the caller's own group, or for every process
		return unix.ESRCH
	}
	return unix.Kill(-leader, s)
}

// SetSignalMask blocks just the given signals on the calling thread, which must be locked. A child inherits the mask of
// the thread that forks it.
func SetSignalMask(blocked ...syscall.Signal) (restore func()) {
	var mask, before unix.Sigset_t
	for _, s := range blocked {
		mask.Val[0] |= 1 << (s - 1)
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, &before) // fails only for a bad argument
	return func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }
}
