package forked

import (
	"errors"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/program"
)

// children are a source's processes. They give the keeper its orders, and are its [keeper.Listener].
//
// Invariant: a child is in the queue until it is ordered, and then in byID and byRank until it has exited or failed to
// start. At most [keeper.Window] are ordered and not yet heard of.
type children struct {
	config *Config
	keeper *keeper.Keeper // is nil once it is gone, or if it could not be started
	alone  aloneWatch

	queue       []*child
	byID        map[keeper.ID]*child
	byRank      map[*node.Rank]*child
	lastID      keeper.ID
	starting    int
	holdsStarts bool
}

func newChildren(config *Config) *children {
	cs := &children{config: config, byID: map[keeper.ID]*child{}, byRank: map[*node.Rank]*child{}}
	cs.alone = aloneWatch{core: config.Core, children: cs}
	return cs
}

func (cs *children) keeperPID() int {
	if cs.keeper == nil {
		return 0
	}
	return cs.keeper.PID()
}

func (cs *children) enqueue(starts []*child) {
	cs.queue = append(cs.queue, starts...)
	cs.fillWindow()
}

func (cs *children) fillWindow() {
	if cs.keeper == nil || cs.holdsStarts || cs.config.Stage() != node.Active {
		return
	}
	for len(cs.queue) > 0 && cs.starting < keeper.Window {
		c := cs.queue[0]
		cs.queue[0] = nil
		cs.queue = cs.queue[1:]
		if c.group.hasFailed || c.group.IsAbandoned() {
			cs.drop(c)
		} else {
			cs.order(c)
		}
	}
}

func (cs *children) order(c *child) {
	cs.lastID++
	cs.starting++
	c.id = cs.lastID
	cs.byID[c.id], cs.byRank[c.rank] = c, c
	r, options := c.rank, cs.config.Options
	own := keeper.Rank{
		Env:  append(cs.config.Ranks.ServiceEnv(r), rankEnv(options, r)...),
		CPUs: r.Group.Seats[r.Local].CPUs, Stdin: c.stdin, Rows: options.Terminal.Rows, Columns: options.Terminal.Columns,
	}
	if c.pane != nil {
		own.Rows, own.Columns = c.pane.Rows, c.pane.Columns
	}
	cs.keeper.Start(c.id, c.command, own)
}

// drop is for a child that will never run.
func (cs *children) drop(c *child) {
	cs.config.Account.Release(c.streamCount() + c.rank.Program.Connections)
	cs.config.Ranks.NotStarted(c.rank)
}

func (cs *children) forget(c *child) {
	delete(cs.byID, c.id)
	delete(cs.byRank, c.rank)
	if c.pane != nil {
		c.pane.disconnect()
	}
}

func (cs *children) signal(c *child, signal syscall.Signal) {
	if cs.keeper != nil && c.rank.IsRunning() {
		cs.keeper.Signal(c.id, signal)
	}
}

// signalAll reaches a child that has yet to be ordered when it starts.
func (cs *children) signalAll(signal syscall.Signal, route keeper.Route) {
	for _, c := range cs.queue {
		c.owed = withSignal(c.owed, signal)
	}
	if cs.keeper != nil {
		cs.keeper.PassOn(signal, route)
	}
}

// withSignal adds a signal to those that are pending. As in the kernel, each is pending at most once.
func withSignal(pending []syscall.Signal, signal syscall.Signal) []syscall.Signal {
	if slices.Contains(pending, signal) {
		return pending
	}
	return append(pending, signal)
}

// suspend also holds back starts, unless each is held anyway: the job lets held ranks go only when all have started.
func (cs *children) suspend(isSuspended bool) {
	if cs.keeper != nil {
		cs.keeper.Suspend(isSuspended)
		cs.holdsStarts = isSuspended && !cs.config.Options.Hold
		cs.fillWindow()
	}
}

// Started is part of [keeper.Listener].
func (cs *children) Started(id keeper.ID, pid int, files keeper.Files) {
	config, c := cs.config, cs.byID[id]
	r, g := c.rank, c.group
	cs.starting--
	config.Account.Release(c.streamCount()) // Each that has come counts for itself.
	process, err := c.openStreams(config.IO, config.Account, files)
	process.PID, process.CPUs = pid, g.Seats[r.Local].CPUs
	if c.pane != nil {
		err = errors.Join(err, c.pane.connect(process.Stdin, c.terminal))
		process.Stdin = nil
	}
	config.Ranks.Started(r, process)
	if socket := files.FDs[keeper.PMI]; socket >= 0 {
		err = errors.Join(err, config.ServePMI(r, socket))
	}
	if err != nil {
		config.Ranks.LaunchFailed(g.Group, err)
	}
	for _, signal := range c.owed {
		cs.signal(c, signal)
	}
	if r.Proc.Start == 0 {
		g.unstarted--
		if g.unstarted == 0 {
			config.Ranks.Launched(g.Group)
		}
	}
	cs.fillWindow()
	if g.Size > 1 {
		cs.alone.rankStarted()
	}
}

// StartFailed is part of [keeper.Listener].
func (cs *children) StartFailed(id keeper.ID, errno syscall.Errno) {
	c := cs.byID[id]
	cs.starting--
	cs.forget(c)
	cs.drop(c)
	if !c.group.hasFailed {
		c.group.hasFailed = true
		cs.explainFailure(c, errno)
	}
	cs.fillWindow()
}

func (cs *children) explainFailure(c *child, errno syscall.Errno) {
	var cause error
	explain := func() { cause = program.ExplainExec(c.command.Args[0], c.command.FullPath(), errno) }
	report := func() { cs.config.Ranks.LaunchFailed(c.group.Group, cause) }
	if errno == unix.ENOENT { // Only this one takes a look at files.
		cs.config.Tasks.InTurn(explain, report)
		return
	}
	explain()
	report()
}

// Exited is part of [keeper.Listener].
func (cs *children) Exited(id keeper.ID, status unix.WaitStatus, usage keeper.Usage) {
	c := cs.byID[id]
	if c == nil { // Its descriptors never arrived, so it has counted as a failed start.
		return
	}
	cs.forget(c)
	cs.config.Account.Release(c.rank.Program.Connections)
	report := msg.Exited{Code: status.ExitStatus(), CPU: usage.CPU, PeakMemory: usage.PeakMemory}
	if status.Signaled() {
		report.Code, report.Signal = 0, status.Signal()
	}
	report.OutOfMemory = cs.config.Stage() == node.Active && cs.config.OOMKills.explains(report)
	cs.config.Ranks.Exited(c.rank, report)
}

// Stopped is part of [keeper.Listener].
func (cs *children) Stopped(id keeper.ID, signal syscall.Signal) {
	if c := cs.byID[id]; c != nil {
		cs.config.Ranks.StoppedByTerminal(c.rank, signal)
	}
}

// Died is part of [keeper.Listener].
func (cs *children) Died(err error) {
	cs.config.Report(msg.Broken{Cause: limits.Explain(err, "the job has reached "), IsOfHost: true})
}

// Gone is part of [keeper.Listener].
func (cs *children) Gone(outcome keeper.Outcome) {
	cs.keeper = nil
	for _, c := range cs.byID {
		if c.pane != nil {
			c.pane.disconnect()
		}
	}
	cs.config.SourceEnded(node.Remains{Leftovers: msg.Processes(outcome.Leftovers), Survivors: msg.Processes(outcome.Survivors)})
}
