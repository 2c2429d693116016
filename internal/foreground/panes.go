package foreground

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/panes"
)

// statusPaneClosed is what a shell reports of a command whose terminal has been closed.
const statusPaneClosed = msg.StatusSignalBase + int(syscall.SIGHUP)

// A paneRelay is the [extra] of -panes. It passes keys and sizes from the panes to their ranks, and tells in each pane what becomes
// of its rank. The ranks' output gets there through the console.
type paneRelay struct {
	bystander
	job    *realJob
	window *paneWindow
	ranks  map[int]*paneState

	hasStarted bool // Some rank has, in its pane.
	isStopping bool // The job has been told that a pane is closed.
}

// A paneState outlasts a restart of its rank.
type paneState struct {
	msg.Pane
	node       int // is -1 until the rank is launched
	isRunning  bool
	isClosed   bool
	typedAhead []byte // waits for the rank's next start
}

func newPaneRelay(o *realJob, window *paneWindow) *paneRelay {
	r := &paneRelay{job: o, window: window, ranks: map[int]*paneState{}}
	window.Supervise(o.process.Parent.Supervisor)
	for rank, pane := range window.Ranks {
		described := msg.Pane{Rank: rank, Rows: pane.Size.Rows, Columns: pane.Size.Columns, Term: pane.Term}
		p := &paneState{Pane: described, node: -1, typedAhead: pane.TypedAhead}
		r.ranks[rank] = p
		o.console.NamePane(rank, fmt.Sprint("rank ", rank))
		r.listen(pane, func(event panes.Event) { r.take(p, event) }, func() { r.closed(p) })
	}
	if terminal := window.Terminal; terminal != nil {
		r.listen(terminal.Pane, r.takeOwn, func() { r.stopJob("mpiexec") })
	}
	return r
}

// listen has the loop call the functions. Its goroutine ends when the pane's viewer does.
func (r *paneRelay) listen(pane *panes.Pane, take func(panes.Event), closed func()) {
	loop := r.job.process.IO
	go func() {
		for event := range pane.Events() {
			loop.Post(func() { take(event) })
		}
		loop.Post(closed)
	}()
}

func (r *paneRelay) take(p *paneState, event panes.Event) {
	switch {
	case event.Keys == nil:
		p.Rows, p.Columns = event.Size.Rows, event.Size.Columns
		if p.node >= 0 {
			r.job.Order(p.node, msg.ResizePane{Rank: p.Rank, Rows: p.Rows, Columns: p.Columns})
		}
	case p.isRunning:
		r.job.Order(p.node, msg.Keys{Rank: p.Rank, Data: event.Keys})
	case len(p.typedAhead) <= msg.MaxUnreadKeys: // The node says so if it gets more.
		p.typedAhead = append(p.typedAhead, event.Keys...)
	}
}

// takeOwn is for mpiexec's own pane, in which Ctrl-C does what it does on its terminal.
func (r *paneRelay) takeOwn(event panes.Event) {
	const ctrlC = 3
	if bytes.IndexByte(event.Keys, ctrlC) >= 0 {
		r.job.Step(job.Signalled{Signal: syscall.SIGINT})
	}
}

func (r *paneRelay) closed(p *paneState) {
	p.isClosed = true
	if p.isRunning {
		r.stopJob(fmt.Sprint("rank ", p.Rank))
	}
}

// stopJob tells only of the first pane, since closing their window closes them all.
func (r *paneRelay) stopJob(owner string) {
	if r.isStopping || r.job.driver.Latest().Done {
		return
	}
	r.isStopping = true
	r.job.driver.StepLater(job.Fault{Status: statusPaneClosed, Cause: "the pane of " + owner + " was closed, which stops the job"})
}

// adapt adds the panes to a launch of the first group, and returns any other order as it is.
func (r *paneRelay) adapt(node int, order msg.Order) msg.Order {
	launch, isLaunch := order.(msg.Launch)
	if !isLaunch || launch.Group > 0 {
		return order
	}
	for _, rank := range launch.Ranks {
		if p := r.ranks[rank]; p != nil {
			p.node = node
			launch.Panes = append(launch.Panes, p.Pane)
		}
	}
	return launch
}

func (r *paneRelay) intercept(_ int, report msg.Report) (isTaken bool) {
	switch report := report.(type) {
	case msg.Started:
		if p := r.ranks[report.Rank]; p != nil && report.Group == 0 {
			r.started(p, report)
		}
	case msg.Exited:
		if p := r.ranks[report.Rank]; p != nil && report.Group == 0 {
			p.isRunning = false
			r.job.console.NamePane(p.Rank, describeExit(report))
		}
	}
	return false
}

func (r *paneRelay) started(p *paneState, report msg.Started) {
	p.isRunning, r.hasStarted = true, true
	r.job.console.NamePane(p.Rank, fmt.Sprintf("%v (%s, pid %d)", report.Proc, r.job.hostOf(p.node).Name, report.PID))
	if p.isClosed {
		r.closed(p)
	}
	if keys := p.typedAhead; len(keys) > 0 {
		p.typedAhead = nil
		r.job.Pace(p.node, msg.Keys{Rank: p.Rank, Data: keys})
	}
}

func describeExit(exit msg.Exited) string {
	if exit.Signal != 0 {
		return fmt.Sprintf("%v was killed by %s", exit.Proc, unix.SignalName(exit.Signal))
	}
	return fmt.Sprintf("%v exited with status %d", exit.Proc, exit.Code)
}

func (r *paneRelay) stepped(before, after job.Effects) {
	if r.hasStarted && (after.Done || !r.job.IsStarting()) { // Until then, ssh may need the terminal for a prompt.
		r.window.show(r.job.command)
	}
	if after.Restarting {
		for _, p := range r.ranks {
			p.node, p.isRunning = -1, false
		}
		r.sayInAll("the job starts again")
	}
	if after.Done && !before.Done && after.Cause != "" {
		r.sayInAll(after.Cause)
	}
}

// sayInAll is for what the user must know, who is not looking at mpiexec's stderr.
func (r *paneRelay) sayInAll(line string) {
	for _, rank := range slices.Sorted(maps.Keys(r.ranks)) {
		r.job.console.SayInPane(rank, line)
	}
}
