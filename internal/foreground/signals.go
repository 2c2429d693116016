package foreground

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// catchSignals passes signals to the job until the function that it returns is called.
func (c *command) catchSignals(process *nodehost.Process) (stop func()) {
	wanted := []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP}
	if c.what.Node.Scheduler == "slurm" { // sbatch --signal=B:... may name any.
		wanted = append(wanted, sys.ProgramSignals()...)
	}
	if c.what.Node.Terminal.Columns > 0 {
		wanted = append(wanted, unix.SIGWINCH)
	}
	if c.what.Node.Hold {
		wanted = append(wanted, unix.SIGCONT)
	}
	if process.Parent.HasStrangers() {
		wanted = append(wanted, unix.SIGCHLD)
	}
	return relaySignals(process.IO, wanted, func(s syscall.Signal) { c.caught(s, process.Parent) })
}

// relaySignals passes signals to the loop until the function that it returns is called.
func relaySignals(eventLoop *ioloop.Loop, wanted []syscall.Signal, take func(syscall.Signal)) (stop func()) {
	caught := make(chan os.Signal, 64)
	for _, s := range wanted {
		if !sys.IsIgnored(s) { // One that is ignored, as under nohup, is ignored by the ranks too.
			signal.Notify(caught, s)
		}
	}
	finished := make(chan struct{})
	var relay errgroup.Group
	relay.Go(func() error {
		for {
			select {
			case s := <-caught:
				eventLoop.Post(func() { take(s.(syscall.Signal)) })
			case <-finished:
				return nil
			}
		}
	})
	return func() {
		close(finished)
		_ = relay.Wait() // It has no error to give.
	}
}

func (c *command) caught(s syscall.Signal, parent *keeper.Parent) {
	switch s {
	case unix.SIGTSTP:
		c.suspend()
	case unix.SIGWINCH:
		c.resize()
	case unix.SIGCHLD:
		parent.ReapStrangers()
	default:
		if c.signals.isNews(s, false) {
			c.driver.Step(job.Signalled{Signal: s})
		}
	}
}

func (c *command) resize() {
	if now := console.Terminal(c.what); now != c.what.Node.Terminal {
		c.what.Node.Terminal = now
		c.backend.SetTerminal(now)
		c.driver.Step(job.Resized{Rows: now.Rows, Columns: now.Columns})
	}
}

// suspend is Ctrl-Z. Other hosts must have the order before this process stops, unless their links are stuck.
func (c *command) suspend() {
	c.driver.Step(job.Signalled{Signal: unix.SIGSTOP})
	await(c.Loop, 2*time.Second, c.backend.isFlushed, c.stopUntilResumed)
}

// await calls then once a condition holds that no event announces, or after the longest time.
func await(l loop.Loop, longest time.Duration, condition func() bool, then func()) {
	const pause = 5 * time.Millisecond
	if longest <= 0 || condition() {
		then()
		return
	}
	l.After(pause, func() { await(l, longest-pause, condition, then) })
}

func (c *command) stopUntilResumed() {
	c.stdin.Suspend()
	sys.Raise(unix.SIGTSTP) // SIGSTOP would also stop an orphaned process group, which no shell would resume.
	c.stdin.Resume()
	c.driver.Step(job.Signalled{Signal: unix.SIGCONT})
	c.resize()
}
