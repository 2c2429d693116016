package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/foreground"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// A world is one run of mpiexec, and all that is true of it whether or not Muster knows.
type world struct {
	clock
	scenario scenario
	what     spec.Job
	began    time.Time

	mpiexec *process
	command *foreground.OwnJob
	job     *job.Job
	agents  []*process
	ranks   []*rank
	files   *files
	input   *input

	steps                          int
	latest                         job.Effects
	barriersPassed                 map[int]int // in this attempt, by group
	parcelsFromTop, parcelsRelayed int
	portHosts                      []string // on which each port was found, from port 1
	said                           []string

	struck      []faultClass
	faultyHosts map[string]bool // that Muster may blame
	downHosts   map[string]bool // that take no logins
	isSuspended bool            // by Ctrl-Z
	wasKilled   bool

	rules     *rules
	referee   *referee // is nil for a scenario that it does not know
	broken    rule     // the first
	complaint string
	story     []event
}

// An event is spelt out only after a failure.
type event struct {
	at     time.Time
	format string
	args   []any
}

func newWorld(s scenario) *world {
	w := &world{
		clock: clock{random: rand.New(rand.NewPCG(s.seed, 0)), now: time.Unix(1e9, 0)}, scenario: s, what: s.spec(),
		barriersPassed: map[int]int{}, faultyHosts: map[string]bool{}, downHosts: map[string]bool{},
	}
	w.began, w.mpiexec, w.files, w.input = w.now, &process{world: w, host: ownHost}, newFiles(w), &input{world: w}
	w.rules = newRules(w)
	if s.isPlain() {
		w.referee = &referee{what: w.what, lost: map[int]bool{}}
	}
	plan := place.New(w.what, ownHost)
	firstNodes := plan.Deal(0, w.what.Apps)
	w.job = job.New("j", w.what, plan, kvs.NewStore(1<<20))
	w.command = foreground.NewOwnJob(foreground.OwnJobConfig{
		Surroundings: foreground.Surroundings{Loop: w.mpiexec, Exit: w.exit, Hostname: ownHost, Files: w.files, Input: w.input},
		Name:         "mpiexec", Spec: w.what, Job: w, Connector: w.mpiexec, NewNode: w.mpiexec.newNode,
	})
	_ = w.command.CheckFiles(firstNodes) // These files never fail it.
	return w
}

// run returns when nothing more can happen, or a rule is broken.
func run(s scenario) *world {
	w := newWorld(s)
	for _, f := range s.faults {
		if f.kind == hostDown {
			f.kind.strike(w, f)
		}
	}
	w.mpiexec.run(func() { w.command.Step(job.Begin{}) })
	w.runUntil(func() bool { return w.broken != "" || w.now.Sub(w.began) > 3*forever })
	w.rules.checkEnd()
	if w.referee != nil {
		w.referee.judgeEnd(w)
	}
	return w
}

// Step makes a world a [foreground.Machine], so that it hears all that the job does.
func (w *world) Step(now time.Time, event job.Event) job.Effects {
	w.trace("the job gets %T%+v", event, event)
	w.planFaults()
	effects := w.job.Step(now, event)
	for _, entry := range effects.Log {
		if passed, isBarrier := entry.(eventlog.BarrierPassed); isBarrier {
			w.barriersPassed[passed.Group]++
		}
	}
	w.rules.checkStep(event, effects)
	if w.referee != nil {
		w.referee.hear(event)
		w.referee.judgeStep(w, effects)
	}
	if effects.Restarting {
		clear(w.barriersPassed)
	}
	w.latest = effects
	return effects
}

func (w *world) Host(node int) spec.Host { return w.job.Host(node) }

func (w *world) planFaults() {
	for _, f := range w.scenario.faults {
		if f.step == w.steps && f.kind != hostDown {
			w.at(w.now.Add(f.delay), func() {
				if !w.mpiexec.isDead {
					f.kind.strike(w, f)
				}
			})
		}
	}
	w.steps++
}

func (w *world) exit() {
	w.note("mpiexec exits with %d", w.latest.Status)
	w.mpiexec.die()
}

func (w *world) livingRanks() []*rank {
	return slices.DeleteFunc(slices.Clone(w.ranks), func(r *rank) bool { return r.isDead })
}

func (w *world) livingAgents() []*process {
	return slices.DeleteFunc(slices.Clone(w.agents), func(p *process) bool { return p.isDead })
}

func (w *world) note(format string, args ...any) {
	w.story = append(w.story, event{w.now, format, args})
}

func (w *world) trace(format string, args ...any) {
	if *tracing {
		w.note("    "+format, args...)
	}
}

func (w *world) breaks(broken rule, format string, args ...any) {
	if w.broken == "" {
		w.broken, w.complaint = broken, fmt.Sprintf(format, args...)
	}
}

// String tells the story of a run that has broken a rule.
func (w *world) String() string {
	lines := []string{fmt.Sprintf("%s: %s", w.broken, w.complaint), w.scenario.String()}
	for _, e := range w.story {
		lines = append(lines, fmt.Sprintf("%9.3f  %.200s", e.at.Sub(w.began).Seconds(), fmt.Sprintf(e.format, e.args...)))
	}
	return strings.Join(lines, "\n")
}
