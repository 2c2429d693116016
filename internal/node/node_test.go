package node_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

func TestAGroupStartsWhenEachPartHasPreparedIt(t *testing.T) {
	r := newRig(t)
	r.Obey(launchOf(2, 5))
	r.Obey(msg.WatchBarriers{})
	r.expect("pmi obeys WatchBarriers", "pmix obeys WatchBarriers")
	r.loop.FinishWork()
	r.expect("source prepares", "pmi prepares", "pmix prepares", "source starts 2.0", "source starts 5.0")
}

func TestALaunchThatFailsIsReportedOnceWithItsStatus(t *testing.T) {
	r := newRig(t)
	r.source.refusal = fmt.Errorf("wrapped: %w", &program.Refusal{Status: 127, Text: "no app"})
	r.Obey(launchOf(0))
	r.loop.FinishWork()
	r.expect("source prepares", "LaunchFailed")
	r.expectLast(msg.LaunchFailed{Status: 127, Cause: "wrapped: no app"})

	r = newRig(t)
	r.source.overflow = errors.New("no room")
	r.Obey(launchOf(0))
	r.loop.FinishWork()
	g := r.source.ranks[0].Group
	r.core.Ranks.LaunchFailed(g, errors.New("a second cause"))
	r.core.Ranks.Launched(g)
	r.expectLast(msg.LaunchFailed{Status: msg.StatusInternal, Cause: "no room"})
}

func TestAGroupThatIsRetiredWhileItIsPreparedNeverStarts(t *testing.T) {
	r := newRig(t)
	r.Obey(launchOf(0))
	r.Obey(msg.Retire{})
	r.loop.FinishWork()
	r.expect("pmi obeys Retire", "pmix obeys Retire", "source obeys Retire", "source prepares")
}

func TestRetiringKillsRanksThatRunAndThoseThatAreOnTheirWay(t *testing.T) {
	r := newRig(t)
	r.Obey(launchOf(0, 1))
	r.loop.FinishWork()
	r.core.Ranks.Started(r.source.ranks[0], node.Process{})
	r.events = nil
	r.Obey(msg.Retire{})
	r.core.Ranks.Started(r.source.ranks[1], node.Process{})
	r.expect("pmi obeys Retire", "pmix obeys Retire", "source sends 9 to rank 0", "source obeys Retire", "Started", "source sends 9 to rank 1")
}

func TestEachOrderReachesOnlyThePartsThatItIsFor(t *testing.T) {
	r := newRig(t)
	for _, order := range []msg.Order{
		msg.Answer{}, msg.Answer{ID: msg.RequestID{Service: msg.PMIx}},
		msg.FenceDone{}, msg.FenceDone{Barrier: msg.BarrierID{Service: msg.PMIx}}, msg.FenceDone{Barrier: msg.BarrierID{Service: 9}},
		msg.Fetch{}, msg.Forward{},
	} {
		r.Obey(order)
	}
	r.expect("pmi obeys Answer", "pmix obeys Answer", "pmi obeys FenceDone", "pmix obeys FenceDone", "pmix obeys Fetch", "source obeys Forward")
}

func TestARanksLastOutputAndRequestsComeBeforeItsExit(t *testing.T) {
	r := newRig(t)
	rank, stdout := r.runRank()
	stdout.unread, r.services[0].lastWords = "bye", msg.Finalized{}
	r.core.Ranks.Exited(rank, msg.Exited{})
	r.expect(`Output "bye"`, "Finalized", "Exited")
}

func TestARanksLastOutputComesBeforeItsAbort(t *testing.T) {
	r := newRig(t)
	_, stdout := r.runRank()
	stdout.unread = "why"
	r.core.Report(msg.Aborted{})
	r.core.Report(msg.Aborted{Proc: msg.Proc{Rank: 3}}) // It is not this node's.
	r.expect(`Output "why"`, "Aborted")
}

func TestOnlyARankThatHasEndedStartsAgain(t *testing.T) {
	r := newRig(t)
	rank, _ := r.runRank()
	again := msg.RestartRank{Proc: msg.Proc{Start: 1}}
	r.Obey(again)
	r.core.Ranks.Exited(rank, msg.Exited{})
	r.Obey(again)
	r.Obey(again)
	r.expect("Exited", "source starts 0.1")
}

func TestAProbeHasTheWaitsOfAllServicesAndSamplesOnlyIfAsked(t *testing.T) {
	r := newRig(t)
	waits := append(r.services[0].Waits(), r.services[1].Waits()...)
	r.Obey(msg.Probe{ID: 1})
	r.expectLast(msg.Probed{ID: 1, Waits: waits})
	r.Obey(msg.Probe{ID: 2, Depth: msg.Usage})
	r.expectLast(msg.Probed{ID: 2, Waits: waits, Samples: []msg.Sample{{Memory: 7}}})
}

func TestTheHostFileOfASpawnIsReadOffTheLoop(t *testing.T) {
	name := filepath.Join(t.TempDir(), "hosts")
	r := newRig(t)
	r.runRank()
	info := map[string]string{"hostfile": name}
	r.core.Report(msg.Spawn{Commands: []msg.Command{{Info: info}}})
	r.expect()
	if err := os.WriteFile(name, []byte("a:2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.loop.FinishWork()
	r.expectLast(msg.Spawn{Commands: []msg.Command{{Info: info, Hosts: []spec.Host{{Name: "a", Slots: 2}}}}})
}

func TestWorkOnFilesTakesOneThreadAndKeepsItsOrder(t *testing.T) {
	r := newRig(t)
	for i := range 3 {
		r.core.Tasks.InTurn(func() { r.note("work %d", i) }, func() {})
	}
	if working := r.loop.Working(); working != 1 {
		t.Errorf("%d are under way", working)
	}
	r.loop.FinishWork()
	r.expect("work 0", "work 1", "work 2")
}

func TestNothingStartsAfterAStop(t *testing.T) {
	r := newRig(t)
	r.Obey(launchOf(0))
	r.Obey(msg.Stop{Signal: syscall.SIGKILL})
	r.Obey(msg.Launch{Group: 1})
	r.loop.FinishWork()
	r.expect("source ends by 9", "source prepares")
}

func TestASpawnIsDroppedIfItsRankEndsWhileItsHostFileIsRead(t *testing.T) {
	r := newRig(t)
	rank, _ := r.runRank()
	r.core.Report(msg.Spawn{Commands: []msg.Command{{Info: map[string]string{"hostfile": "/dev/null"}}}})
	r.core.Ranks.Exited(rank, msg.Exited{})
	r.loop.FinishWork()
	r.expect("Exited")
}
