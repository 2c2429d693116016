package job_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

var simulatedJobs = flag.Int("jobs", 800, "how many jobs to simulate")

// A referee works out the verdict from what the job has been told, by the rules in docs/recovery.md.
type referee struct {
	what     spec.Job
	lost     map[int]bool
	restarts int
	attemptNotes
}

type attemptNotes struct {
	signs    []*sign // as they came
	started  []int   // nodes
	finished int     // ranks that have exited with 0
	stopping bool
}

// A sign is the first that the job hears of a failure. Its status may come later, or never.
type sign struct {
	proc     msg.Proc
	status   int
	replaced bool // its rank has started again
}

func (r *referee) hear(event job.Event) {
	switch event := event.(type) {
	case job.Lost:
		if !r.stopping || slices.Contains(r.started, event.Node) { // or else the stop may have cut its login short
			r.lost[event.Node] = true
		}
		r.signs = append(r.signs, &sign{proc: msg.Proc{Rank: -1}, status: msg.StatusInternal})
	case job.Reported:
		switch report := event.Report.(type) {
		case msg.Started:
			r.started = append(r.started, event.Node)
			for _, s := range r.signs {
				s.replaced = s.replaced || s.proc.Rank == report.Rank
			}
		case msg.Disconnected:
			r.signs = append(r.signs, &sign{proc: report.Proc})
		case msg.Exited:
			if at := slices.IndexFunc(r.signs, func(s *sign) bool { return s.proc == report.Proc }); at >= 0 {
				r.signs[at].status = report.Status()
			} else if report.Status() != 0 {
				r.signs = append(r.signs, &sign{proc: report.Proc, status: report.Status()})
			} else {
				r.finished++
			}
		}
	}
}

// status is that of the attempt's first failure that no restart of a rank could mend.
func (r *referee) status() int {
	mendable := 0
	if r.what.Node.RestartsRanks {
		mendable = r.what.Recovery.MaxRestarts
	}
	for _, s := range r.signs {
		switch {
		case s.status == 0:
		case s.status == msg.StatusInternal || mendable == 0:
			return s.status
		default:
			mendable--
		}
	}
	return 0
}

// awaitsSuccessor reports whether barriers have to wait for a rank to start again.
func (r *referee) awaitsSuccessor() bool {
	return r.what.Node.RestartsRanks && len(r.lost) == 0 && len(r.signs) <= r.what.Recovery.MaxRestarts &&
		slices.ContainsFunc(r.signs, func(s *sign) bool { return !s.replaced })
}

func (r *referee) wantsRestart() bool {
	slots := 0
	for node, host := range r.what.Hosts {
		if !r.lost[node] {
			slots += host.Slots
		}
	}
	return r.status() != 0 && !r.what.Node.RestartsRanks && r.restarts < r.what.Recovery.MaxRestarts && slots >= r.what.Apps[0].Ranks
}

func randomJob(random *rand.Rand) spec.Job {
	what := spec.Job{Grace: grace, Watch: spec.Watch{Events: "wanted"}}
	slots := 0
	for node := range 1 + random.IntN(5) {
		what.Hosts = append(what.Hosts, spec.Host{Name: fmt.Sprint("node", node), Slots: 1 + random.IntN(3)})
		slots += what.Hosts[node].Slots
	}
	what.Apps = []spec.App{{Ranks: 1 + random.IntN(slots), Args: []string{"app"}}}
	switch random.IntN(4) {
	case 1:
		what.Recovery.MaxRestarts = 1 + random.IntN(3)
	case 2:
		what.Recovery.MaxRestarts, what.Node.RestartsRanks = 1+random.IntN(3), true
	case 3:
		what.Survive = true
	}
	return what
}

// planKills is for when processes are about to start.
func planKills(s *simulation) {
	for range s.random.IntN(3) {
		s.at(s.within(time.Duration(4+5*s.rounds)*time.Millisecond), func() {
			nodes, living := slices.Sorted(maps.Keys(s.nodes)), s.living()
			if s.random.IntN(4) == 0 && len(nodes) > 0 {
				s.nodes[nodes[s.random.IntN(len(nodes))]].die()
			} else if len(living) > 0 {
				living[s.random.IntN(len(living))].end(msg.Exited{Signal: deadlySignals[s.random.IntN(len(deadlySignals))]})
			}
		})
	}
}

// simulate returns how the job ended, in a few words.
func simulate(t *testing.T, seed uint64) string {
	random := rand.New(rand.NewPCG(seed, 0))
	what := randomJob(random)
	s := &simulation{
		job: job.New("j", what, place.New(what, "head"), kvs.NewStore(1<<20)), random: random,
		rounds: 1 + random.IntN(3), mayLoseRanks: what.Survive, now: time.Unix(1, 0), nodes: map[int]*simNode{},
	}
	r := &referee{what: what, lost: map[int]bool{}}
	var story []string
	fail := func(format string, args ...any) {
		t.Helper()
		t.Fatalf("seed %d, %+v, ranks restart %v, survive %v: %s\n%s", seed, what.Recovery, what.Node.RestartsRanks, what.Survive,
			fmt.Sprintf(format, args...), strings.Join(story, "\n"))
	}
	s.observe = func(event job.Event, step func() job.Effects) {
		r.hear(event)
		effects := step()
		story = append(story, fmt.Sprintf("%#v %q", event, effects.Notices))
		if slices.Contains(effects.Log, eventlog.Entry(eventlog.BarrierPassed{})) && r.awaitsSuccessor() {
			fail("a barrier has not waited for a rank that is to start again")
		}
		starts := false
		for _, order := range effects.Orders {
			switch order.Order.(type) {
			case msg.Stop:
				r.stopping = true
			case msg.Launch, msg.RestartRank:
				if starts = true; r.lost[order.Node] {
					fail("ranks are started on node %d, which is lost", order.Node)
				}
			}
		}
		if starts {
			planKills(s)
		}
		if !effects.Restarting && !effects.Done {
			return
		} else if left := len(s.living()); left > 0 {
			fail("%d processes are left", left)
		} else if effects.Restarting != r.wantsRestart() {
			fail("restarting is %v", effects.Restarting)
		} else if effects.Restarting {
			r.attemptNotes, r.restarts = attemptNotes{}, r.restarts+1
		}
	}
	s.run()

	mustFinish := 0
	if size := what.Apps[0].Ranks; r.status() == 0 {
		mustFinish = size
	} else if what.Survive && len(r.lost) == 0 {
		mustFinish = size - len(r.signs)
	}
	switch {
	case len(s.faults) > 0:
		fail("%q", s.faults)
	case !s.latest.Done:
		fail("the job hangs")
	case s.latest.Status != r.status():
		fail("status %d, want %d", s.latest.Status, r.status())
	case r.finished < mustFinish:
		fail("%d ranks have finished, want %d", r.finished, mustFinish)
	}
	return fmt.Sprint("failed ", r.status() != 0, ", lost a host ", len(r.lost) > 0, ", restarted ", s.job.Restarts() > 0)
}

func TestJobsWithRandomDeathsEndWithTheRightVerdict(t *testing.T) {
	endings := map[string]int{}
	for seed := range uint64(*simulatedJobs) {
		endings[simulate(t, seed)]++
	}
	// All but success with a lost host and no restart.
	if t.Log(endings); len(endings) != 7 {
		t.Errorf("the jobs do not end in every possible way: %v", endings)
	}
}
