package sys

import (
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
