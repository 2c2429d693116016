package foreground

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/pool"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/status"
	"github.com/muster/muster/internal/sys"
)

// stragglerPatience is how long a pool with no job waits for what its command has left running to start another. A script
// may end just after `mpiexec ... &`.
const stragglerPatience = 2 * time.Second

// A poolCommand is mpiexec -pool. It opens the pool, runs the command, and closes the pool when the command and all jobs have ended.
type poolCommand struct {
	process *nodehost.Process
	what    spec.Job
	command keeper.Program
	server  *pool.Server
	stop    poolStop
	stderr  loop.Queue // A slow reader must not keep the pool from its agents.
	unsaid  int
	started time.Time

	guard      *keeper.Guard // is nil until the command starts, and once all below it have gone
	hasExited  bool          // or will never start
	status     int
	stragglers loop.Timer
	isClosing  bool
}

// Pool is mpiexec -pool. It takes -timeout over from the timer.
func Pool(what spec.Job, timer *LaunchTimer) (exitStatus int, err error) {
	p := &poolCommand{what: what, started: time.Now()}
	p.command, err = findCommand(what.Apps[0])
	if err != nil {
		return 0, err
	}
	p.process, err = nodehost.NewProcess(1)
	if err != nil {
		return 0, err
	}
	defer p.process.IO.Close()
	p.stderr.Loop, p.stop.pool = p.process.Loop, p
	launchers := overlay.NewLaunchers(p.process, what.Cluster, "")
	p.server, err = pool.Start(pool.Config{
		Process: p.process, Spec: what, Connector: launchers,
		Events: pool.Events{Opened: p.opened, Idle: p.proceed, Emptied: p.proceed, Say: p.say, Logged: p.write},
	})
	if err != nil {
		return 0, err
	}
	if elapsed := timer.handOver(); what.Timeout > 0 {
		p.process.Loop.After(what.Timeout-elapsed, p.stop.timeOut)
	}
	defer p.stop.catchSignals()()
	(&progress{loop: p.process.Loop, nodes: p.server, say: p.say, isWanted: term.IsTerminal(syscall.Stderr)}).watch()
	_ = status.Serve(p.process.IO, p) // The jobs matter more.

	err = p.process.IO.Run()
	launchers.Close()
	if p.status == msg.StatusSignalBase+int(unix.SIGINT) && p.stop.signal == unix.SIGINT && console.GetsCtrlC() {
		sys.Raise(unix.SIGINT) // A shell breaks out of its loop or script only for a command that has died of it.
	}
	return p.status, err
}

// WithinPool is mpiexec -pool inside another pool. It becomes the command, and so returns only an error.
func WithinPool(what spec.Job) error {
	command, err := findCommand(what.Apps[0])
	if err != nil {
		return err
	}
	return command.Exec()
}

// DescribePool is -dry-run.
func DescribePool(what spec.Job) (string, error) {
	hostname, err := os.Hostname()
	var text strings.Builder
	for _, host := range place.New(what, hostname).Hosts {
		fmt.Fprintf(&text, "host %s: slots=%d\n", console.Printable(host.Name), host.Slots)
	}
	return text.String(), err
}

// findCommand looks for it as for a rank. The error may be a [program.Refusal].
func findCommand(app spec.App) (keeper.Program, error) {
	found, err := program.Find(app)
	if app.Dir != "" {
		app.Env = app.Env.With("PWD", found.Dir)
	}
	return keeper.Program{Path: found.Path, Args: app.Args, Env: app.Env, Dir: app.Dir}, err
}

func (p *poolCommand) say(line string) { p.write([]byte("mpiexec: " + console.Printable(line) + "\n")) }

func (p *poolCommand) write(line []byte) {
	text := string(line)
	p.unsaid++
	p.stderr.Go(func() { _, _ = syscall.Write(syscall.Stderr, []byte(text)) }, func() { // There is nowhere else to say it.
		p.unsaid--
		p.proceed()
	})
}

func (p *poolCommand) opened(err error) {
	if p.hasExited {
		return
	}
	if err == nil {
		p.command.Env = spec.Env(p.command.Env).With(spec.PoolVariable, p.server.Address())
		p.guard, err = p.process.Parent.Guard(p.process.IO, p.command, keeper.GuardEvents{Exited: p.exited, Gone: p.guardGone})
	}
	if err != nil {
		p.say(err.Error())
		p.hasExited, p.status = true, msg.StatusInternal
		p.proceed()
	}
}

func (p *poolCommand) exited(errno syscall.Errno, how unix.WaitStatus) {
	p.hasExited, p.status = true, how.ExitStatus()
	if how.Signaled() {
		p.status = msg.StatusSignalBase + int(how.Signal())
	}
	if errno != 0 {
		err := program.ExplainExec(p.command.Args[0], p.command.FullPath(), errno)
		p.status = msg.StatusCannotRun
		if refusal, isRefusal := errors.AsType[*program.Refusal](err); isRefusal {
			p.status = refusal.Status
		}
		p.say(err.Error())
	}
	p.proceed()
}

func (p *poolCommand) guardGone() {
	p.guard = nil
	p.proceed()
}

// proceed takes the next step towards the end, if it is time for one.
func (p *poolCommand) proceed() {
	switch {
	case !p.hasExited:
	case p.guard != nil:
		p.stragglers.Stop()
		p.stragglers = p.process.Loop.After(stragglerPatience, p.endStragglers)
	case !p.server.IsIdle() && !p.stop.hasKilled:
	case !p.isClosing:
		p.isClosing = true
		p.status = cmp.Or(p.stop.ownStatus(p.status), p.status)
		if p.what.Watch.Summary {
			p.say(p.server.Summary())
		}
		p.server.Close()
		p.process.Loop.Defer(p.proceed)
	case p.server.Tree().IsEmpty() && p.unsaid == 0:
		p.process.IO.Stop()
	}
}

// endStragglers does nothing while a job is there, since its end brings the pool here again.
func (p *poolCommand) endStragglers() {
	if p.guard == nil || !p.server.IsIdle() || p.stop.isEndingStragglers {
		return
	}
	if p.what.KeepDaemons && p.status == 0 && p.stop.signal == 0 {
		p.guard.Release()
		return
	}
	p.stop.endStragglers()
}

// Describe is part of [status.Subject].
func (p *poolCommand) Describe() status.Job {
	return status.Job{Started: p.started.UTC(), Command: p.command.Args, Pool: p.server.Overview()}
}

// Overview is part of [status.Subject]. A pool has no ranks of its own.
func (p *poolCommand) Overview(_ msg.Depth, then func(job.Overview)) { then(job.Overview{}) }
