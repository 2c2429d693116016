package run

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
)

// catchSignals passes signals to the job until the function that it returns is called.
func (r *run) catchSignals() (stop func()) {
	wanted := []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP}
	if r.what.Node.Terminal.Columns > 0 {
		wanted = append(wanted, unix.SIGWINCH)
	}
	if r.parent.HasStrangers() {
		wanted = append(wanted, unix.SIGCHLD)
	}
	caught := make(chan os.Signal, 64)
	for _, s := range wanted {
		if swapAction(s, nil).handler != ignore { // as under nohup, and then the ranks ignore it too
			signal.Notify(caught, s)
		}
	}
	finished := make(chan struct{})
	var relay errgroup.Group
	relay.Go(func() error {
		for {
			select {
			case s := <-caught:
				r.loop.Post(func() { r.caught(s.(syscall.Signal)) })
			case <-finished:
				return nil
			}
		}
	})
	return func() {
		close(finished)
		_ = relay.Wait() // it has no error to give
	}
}

func (r *run) caught(s syscall.Signal) {
	switch s {
	case unix.SIGTSTP:
		r.suspend()
	case unix.SIGWINCH:
		r.resize()
	case unix.SIGCHLD:
		r.parent.ReapStrangers()
	default:
		r.step(job.Signalled{Signal: s})
	}
}

func (r *run) resize() {
	if now := console.Terminal(r.what); now != r.what.Node.Terminal {
		r.what.Node.Terminal = now
		r.step(job.Resized{Rows: now.Rows, Columns: now.Columns})
	}
}

// suspend is Ctrl-Z. It returns when mpiexec has been resumed.
func (r *run) suspend() {
	r.step(job.Signalled{Signal: unix.SIGSTOP})
	r.stdin.Suspend()
	raise(unix.SIGTSTP) // SIGSTOP would also stop an orphaned process group, which no shell would resume
	r.stdin.Resume()
	r.step(job.Signalled{Signal: unix.SIGCONT})
	r.resize()
}

// raise has a signal that is caught take its default action, which Go cannot give it back.
func raise(s syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	saved := swapAction(s, new(action))
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), s) // cannot fail for the calling thread
	swapAction(s, &saved)
}

// An action is the kernel's struct sigaction on amd64 and arm64. The zero value is the default action.
type action struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

const ignore = 1 // SIG_IGN

// swapAction returns a signal's action, and replaces it unless next is nil.
func swapAction(s syscall.Signal, next *action) (old action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(s), // fails only for a bad argument
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&old)), unsafe.Sizeof(old.mask), 0, 0)
	return old
}
