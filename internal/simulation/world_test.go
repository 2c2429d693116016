package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// ownHost is where mpiexec runs.
const ownHost = "head"

// A world is one run of mpiexec. It stands in for package foreground too.
type world struct {
	clock
	what   spec.Job
	rounds int // of put, barrier and get in each rank's script

	mpiexec *process
	agents  []*process
	ranks   []*rank

	job     *job.Job
	driver  *driver.Driver
	nodes   *overlay.Nodes
	referee *referee

	barriersPassed int // in this attempt
	bytesWritten   int
	bytesDelivered int

	failure string          // the first thing that must not have happened
	story   []func() string // is spelt out only after a failure
}

func newWorld(random *rand.Rand, what spec.Job) *world {
	w := &world{clock: clock{random: random, now: time.Unix(1, 0)}, what: what, rounds: 1 + random.IntN(3)}
	w.mpiexec = &process{world: w, host: ownHost}
	w.job = job.New("j", what, place.New(what, ownHost), kvs.NewStore(1<<20))
	w.referee = &referee{what: what, lost: map[int]bool{}}
	w.nodes = overlay.NewNodes(overlay.NodesConfig{
		Root: overlay.NewRoot(w.mpiexec, w.mpiexec, overlay.RootEvents{Emptied: func() {}}),
		Spec: what, HostOf: w.job.Host, Hostname: ownHost, Log: hclog.NewNullLogger(), NewNode: w.mpiexec.newNode, Listener: w,
	})
	w.driver = driver.New(w.mpiexec, w, w.nodes, w)
	return w
}

// run returns when nothing more can happen, or something has that must not.
func (w *world) run() {
	w.mpiexec.run(func() { w.driver.Step(job.Begin{}) })
	w.runUntil(w.hasFailed)
}

func (w *world) hasFailed() bool { return w.failure != "" }

func (w *world) note(line func() string) { w.story = append(w.story, line) }

func (w *world) fail(format string, args ...any) {
	if w.failure == "" {
		w.failure = fmt.Sprintf(format, args...)
	}
}

func (w *world) livingRanks() []*rank {
	return slices.DeleteFunc(slices.Clone(w.ranks), func(r *rank) bool { return r.isDead })
}

func (w *world) livingAgents() []*process {
	return slices.DeleteFunc(slices.Clone(w.agents), func(p *process) bool { return p.isDead })
}

// Step makes a world a [driver.Machine], so that the referee hears all that the job does.
func (w *world) Step(now time.Time, event job.Event) job.Effects {
	w.referee.hear(event)
	effects := w.job.Step(now, event)
	if slices.Contains(effects.Log, eventlog.Entry(eventlog.BarrierPassed{})) {
		w.barriersPassed++
	}
	if effects.Restarting {
		w.barriersPassed = 0
	}
	w.judgeStep(effects)
	return effects
}

func (w *world) Say(line string) { w.note(func() string { return "mpiexec: " + line }) }

func (w *world) Stepped(before, after job.Effects) {
	if after.Done && !before.Done {
		w.nodes.HangUp()
	}
}

func (w *world) Reported(node int, report msg.Report) {
	if output, isOutput := report.(msg.Output); isOutput {
		w.bytesDelivered += len(output.Data)
		return
	}
	w.driver.StepLater(job.Reported{Node: node, Report: report})
}

func (w *world) Lost(lost job.Lost) { w.driver.StepLater(lost) }
