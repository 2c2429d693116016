package job_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// newTolerantWorld has a rank on each of two other hosts. Both are in MPI_Init.
func newTolerantWorld() *world {
	what := jobOf(2)
	what.Hosts = []spec.Host{{Name: "a", Slots: 1}, {Name: "b", Slots: 1}}
	what.Node.RunsOn, what.Node.FaultTolerant = true, true
	w := newWorldOf(what, place.New(what, "h"))
	for node := range 2 {
		w.from(node, msg.Inited{Proc: rank(node), Service: msg.PMIx})
	}
	return w
}

func (w *world) leaveInit() {
	for node := range 2 {
		w.from(node, msg.Fence{Barrier: msg.Barrier{BarrierID: msg.BarrierID{Service: msg.PMIx}}})
	}
}

func TestWhatATolerantJobOutlives(t *testing.T) {
	finish := func(w *world) { w.finalize(rank(0)); w.exit(rank(0), 0) }
	kill := func(w *world) { w.kill(rank(1), syscall.SIGKILL) }
	loseHost := func(w *world) { w.step(job.Lost{Node: 1, Cause: "lost b"}) }
	killOther := func(w *world) { w.kill(rank(0), syscall.SIGSEGV) }
	leaveInit := (*world).leaveInit
	for name, c := range map[string]struct {
		steps         []func(*world)
		status, stops int
	}{
		"a rank":             {[]func(*world){leaveInit, kill, finish}, 0, 0},
		"a host":             {[]func(*world){leaveInit, loseHost, finish}, 0, 0},
		"all ranks":          {[]func(*world){leaveInit, kill, killOther}, 137, 0},
		"a host, and a rank": {[]func(*world){leaveInit, loseHost, killOther}, 125, 0},
		"a rank in MPI_Init": {[]func(*world){kill}, 137, 1},
		"a host in MPI_Init": {[]func(*world){loseHost}, 125, 1},
	} {
		w := newTolerantWorld()
		for _, step := range c.steps {
			step(w)
		}
		wasTold := len(ordersOf[msg.Failed](w)) > 0
		if w.latest.Status != c.status || len(w.stops) != c.stops || wasTold != (c.stops == 0) {
			t.Errorf("%s: status %d, stops %v, told %v, lines %q", name, w.latest.Status, w.stops, wasTold, w.notices)
		}
	}
}

func TestASpawnKeepsOffALostHost(t *testing.T) {
	w := newTolerantWorld()
	w.leaveInit()
	w.step(job.Lost{Node: 1, Cause: "lost b"})
	w.spawn(rank(0), msg.Command{Ranks: 2, Args: []string{"child"}})
	if launch := lastOrder[msg.Launch](w); launch.Group != 1 || len(launch.Ranks) != 2 {
		t.Errorf("launched %+v", launch)
	}
	w.spawn(rank(0), msg.Command{Ranks: 1, Args: []string{"child"}, Hosts: []spec.Host{{Name: "b", Slots: 1}}})
	if answer := lastOrder[msg.Answer](w); answer.Failure != "its host b is gone" {
		t.Errorf("answered %+v", answer)
	}
}

func TestAHostThatIsLostDuringASpawnIsNamedOnce(t *testing.T) {
	w := newTolerantWorld()
	w.leaveInit()
	w.manual = true
	w.spawn(rank(0), msg.Command{Ranks: 2, Args: []string{"child"}})
	w.step(job.Lost{Node: 1, Cause: "lost b"})
	said := strings.Join(w.notices, "\n")
	if !strings.Contains(said, "could not spawn") || strings.Count(said, " b ") != 1 {
		t.Errorf("the lines are %q", w.notices)
	}
}

func TestARelayThatTakesASpawnsHostWithItIsNamedOnce(t *testing.T) {
	what := jobOf(2)
	what.Hosts = []spec.Host{{Name: "a", Slots: 1}, {Name: "b", Slots: 1}, {Name: "c", Slots: 1}}
	what.Node.RunsOn, what.Node.FaultTolerant = true, true
	w := newWorldOf(what, place.New(what, "h"))
	for node := range 2 {
		w.from(node, msg.Inited{Proc: rank(node), Service: msg.PMIx})
	}
	w.leaveInit()
	w.unreachable = 2
	w.spawn(rank(0), msg.Command{Ranks: 1, Args: []string{"child"}})
	w.step(job.Lost{Node: 1, Cause: "lost b", TimeToLive: time.Second})
	w.step(job.Lost{Node: 2, Cause: "lost b", Blame: job.BlameRelay, TimeToLive: time.Second})
	said := strings.Join(w.notices, "\n")
	if !strings.Contains(said, "could not spawn") || strings.Count(said, "lost b") != 1 || strings.Count(said, "lost c") != 1 {
		t.Errorf("the lines are %q", w.notices)
	}
}
