package job_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// newSpreadWorld has one rank on each of the hosts a, b and c, and one restart. The hosts d and e are spare.
func newSpreadWorld(t *testing.T) *commWorld {
	what := commJob(3)
	what.Recovery.MaxRestarts = 1
	for name := range strings.FieldsSeq("a b c d e") {
		what.Hosts = append(what.Hosts, spec.Host{Name: name, Slots: 1})
	}
	return newCommWorld(t, what)
}

func (w *commWorld) lose(node int, timeToLive time.Duration) {
	w.step(job.Lost{Node: node, Cause: "lost " + w.job.Host(node).Name, Blame: job.BlameHost, TimeToLive: timeToLive})
}

// wantMoved checks every launch of moved ranks so far, as RANK.START@HOST.
func (w *commWorld) wantMoved(want ...string) {
	w.t.Helper()
	var got []string
	for _, order := range w.orders {
		launch, _ := order.Order.(msg.Launch)
		for i, start := range launch.Starts {
			got = append(got, fmt.Sprintf("%d.%d@%s", launch.Ranks[i], start, w.job.Host(order.Node).Name))
		}
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the moves are %q, want %q; the lines are %q", got, want, w.notices)
	}
}

func TestHostsThatAreLostTogetherCostOneRestartAndAllWaitForTheLast(t *testing.T) {
	w := newSpreadWorld(t)
	w.lose(0, time.Minute)
	w.pass(30 * time.Second)
	w.lose(1, time.Minute)
	w.pass(59 * time.Second)
	w.wantMoved()
	w.pass(2 * time.Second)
	w.wantMoved("0.1@d", "1.1@e")
	w.wantStatus(0, "lost b (rank 1); restarting its ranks on e")

	first := w.ask(msg.Proc{Rank: 0, Start: 1}, journal.CaughtUp)
	w.wantAnswered(false, first)
	w.wantAnswered(true, first, w.ask(msg.Proc{Rank: 1, Start: 1}, journal.CaughtUp))
}

func TestASpareThatIsLostBeforeItsLaunchCostsNoRestart(t *testing.T) {
	w := newSpreadWorld(t)
	w.lose(0, time.Minute)
	w.lose(3, 0)
	w.pass(2 * time.Minute)
	w.wantMoved("0.2@e")
	w.wantStatus(0, "restart 1 of 1")
}

func TestAHostThatIsLostAfterTheLaunchNeedsAnotherRestart(t *testing.T) {
	w := newSpreadWorld(t)
	w.lose(0, time.Second)
	w.pass(time.Minute)
	w.lose(1, time.Second)
	w.pass(time.Minute)
	w.wantMoved("0.1@d")
	w.wantStatus(msg.StatusInternal, "lost b")
}

func TestNoRankMovesFromAHostThatIsSuspended(t *testing.T) {
	w := newSpreadWorld(t)
	w.step(job.Lost{Node: 0, Cause: "lost a", Blame: job.BlameHost, TimeToLive: time.Second, IsSuspended: true})
	w.pass(time.Minute)
	w.wantMoved()
	w.wantStatus(msg.StatusInternal, "may run again at any time")
}
