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
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/sys"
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
				process.IO.Post(func() { c.caught(s.(syscall.Signal), process.Parent) })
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
		c.driver.Step(job.Signalled{Signal: s})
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
	const pause, longest = 5 * time.Millisecond, 2 * time.Second
	c.driver.Step(job.Signalled{Signal: unix.SIGSTOP})
	deadline := time.Now().Add(longest)
	var try func()
	try = func() {
		if c.backend.isFlushed() || time.Now().After(deadline) {
			c.stopUntilResumed()
		} else {
			c.Loop.After(pause, try)
		}
	}
	try()
}

func (c *command) stopUntilResumed() {
	c.stdin.Suspend()
	sys.Raise(unix.SIGTSTP) // SIGSTOP would also stop an orphaned process group, which no shell would resume.
	c.stdin.Resume()
	c.driver.Step(job.Signalled{Signal: unix.SIGCONT})
	c.resize()
}
