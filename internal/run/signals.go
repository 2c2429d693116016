package run

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/sys"
)

// catchSignals passes signals to the job until the function that it returns is called.
func (f *foreground) catchSignals() (stop func()) {
	wanted := []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP}
	if f.what.Node.Terminal.Columns > 0 {
		wanted = append(wanted, unix.SIGWINCH)
	}
	if f.what.Node.Hold {
		wanted = append(wanted, unix.SIGCONT)
	}
	if f.process.Parent.HasStrangers() {
		wanted = append(wanted, unix.SIGCHLD)
	}
	caught := make(chan os.Signal, 64)
	for _, s := range wanted {
		if !sys.IsIgnored(s) { // as under nohup, and then the ranks ignore it too
			signal.Notify(caught, s)
		}
	}
	finished := make(chan struct{})
	var relay errgroup.Group
	relay.Go(func() error {
		for {
			select {
			case s := <-caught:
				f.loop.Post(func() { f.caught(s.(syscall.Signal)) })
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

func (f *foreground) caught(s syscall.Signal) {
	switch s {
	case unix.SIGTSTP:
		f.suspend()
	case unix.SIGWINCH:
		f.resize()
	case unix.SIGCHLD:
		f.process.Parent.ReapStrangers()
	default:
		f.handle(job.Signalled{Signal: s})
	}
}

func (f *foreground) resize() {
	if now := console.Terminal(f.what); now != f.what.Node.Terminal {
		f.what.Node.Terminal = now
		f.handle(job.Resized{Rows: now.Rows, Columns: now.Columns})
	}
}

// suspend is Ctrl-Z. Other hosts must have the order before this process stops, unless their links are stuck.
func (f *foreground) suspend() {
	const pause, longest = 5 * time.Millisecond, 2 * time.Second
	f.handle(job.Signalled{Signal: unix.SIGSTOP})
	deadline := time.Now().Add(longest)
	var try func()
	try = func() {
		if f.isFlushed == nil || f.isFlushed() || time.Now().After(deadline) {
			f.stopUntilResumed()
		} else {
			f.loop.After(pause, try)
		}
	}
	try()
}

func (f *foreground) stopUntilResumed() {
	f.stdin.Suspend()
	sys.Raise(unix.SIGTSTP) // SIGSTOP would also stop an orphaned process group, which no shell would resume
	f.stdin.Resume()
	f.handle(job.Signalled{Signal: unix.SIGCONT})
	f.resize()
}
