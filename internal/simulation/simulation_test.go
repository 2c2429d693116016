package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/spec"
)

var jobs = flag.Int("jobs", 2000, "how many jobs to simulate")

// deadlySignals give each death of an attempt a status of its own, more often than not.
var deadlySignals = []syscall.Signal{syscall.SIGKILL, syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGABRT, syscall.SIGFPE, syscall.SIGILL}

func randomJob(random *rand.Rand) spec.Job {
	what := spec.Job{Grace: 2 * time.Second, Watch: spec.Watch{Events: "wanted"}, Cluster: spec.Cluster{Fanout: random.IntN(3)}}
	slots := 0
	for index := range 1 + random.IntN(5) {
		host := spec.Host{Name: fmt.Sprint("node", index), Slots: 1 + random.IntN(3)}
		if index == 0 && random.IntN(2) == 0 {
			host.Name = ownHost
		}
		what.Hosts = append(what.Hosts, host)
		slots += host.Slots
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

// planKills is for when ranks are about to start.
func (w *world) planKills() {
	for range w.random.IntN(3) {
		w.at(w.within(time.Duration(10+5*w.rounds)*time.Millisecond), func() {
			agents, ranks := w.livingAgents(), w.livingRanks()
			if w.random.IntN(4) == 0 && len(agents) > 0 {
				victim := agents[w.random.IntN(len(agents))]
				w.note(func() string { return "the agent on " + victim.host + " is killed" })
				victim.die()
			} else if len(ranks) > 0 {
				victim := ranks[w.random.IntN(len(ranks))]
				w.note(func() string { return fmt.Sprint(victim.Proc, " is killed") })
				victim.signal(deadlySignals[w.random.IntN(len(deadlySignals))])
			}
		})
	}
}

func TestJobsWithRandomDeathsEndWithTheRightVerdict(t *testing.T) {
	endings := map[string]int{}
	for seed := range uint64(*jobs) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(random, randomJob(random))
		w.run()
		w.judgeEnd()
		if w.failure != "" {
			var story []string
			for _, line := range w.story {
				story = append(story, fmt.Sprintf("%.200s", line()))
			}
			t.Fatalf("seed %d: %s\n%+v\n%s", seed, w.failure, w.what, strings.Join(story, "\n"))
		}
		r := w.referee
		endings[fmt.Sprint("failed ", r.status() != 0, ", lost a host ", len(r.lost) > 0, ", restarted ", w.job.Restarts() > 0)]++
	}
	t.Log(endings)
	if len(endings) != 7 { // There is no success with a lost host and no restart.
		t.Errorf("the jobs do not end in every possible way: %v", endings)
	}
}
