package sys

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A SignalAction is the kernel's struct sigaction on amd64 and arm64. The zero value is the default action.
type SignalAction struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

// IgnoreSignal returns the action SIG_IGN.
func IgnoreSignal() SignalAction { return SignalAction{handler: 1} }

// Ignores reports whether the action is SIG_IGN.
func (a SignalAction) Ignores() bool { return a.handler == IgnoreSignal().handler }

// SwapAction returns a signal's action, and replaces it unless next is nil. The Go runtime does not learn of it.
func SwapAction(s syscall.Signal, next *SignalAction) (old SignalAction) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), // fails only for a bad argument
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(old.mask), 0, 0)
	return old
}

// Raise has a signal take its default action on this process, even if it is caught. Go cannot give a signal that action back.
func Raise(s syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	saved := SwapAction(s, new(SignalAction))
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), s) // cannot fail for the calling thread
	SwapAction(s, &saved)
}

// IsIgnored reports whether this process ignores a signal, as it does SIGHUP under nohup.
func IsIgnored(s syscall.Signal) bool { return SwapAction(s, nil).Ignores() }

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
