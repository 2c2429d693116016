package node_test

import (
	"context"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
)

var daemon = msg.Processes{Count: 1, Name: "top", PID: 7}

func TestAStopKillsAfterTheGraceAndIsDoneOnlyWhenAllPartsAre(t *testing.T) {
	r := newRig(t)
	_, stdout := r.runRank()
	r.services[1].isSlow = true
	r.Obey(msg.Stop{Signal: syscall.SIGTERM, Grace: time.Minute})
	r.Obey(msg.Stop{Signal: syscall.SIGINT})
	r.loop.Pass(time.Minute - 1)
	r.expect("source ends by 15")
	r.loop.Pass(1)
	r.expect("source ends by 9")

	stdout.unread = "last"
	r.core.SourceEnded(node.Remains{Leftovers: daemon, Survivors: daemon})
	r.expect()
	r.services[1].closed()
	r.core.Report(msg.Remark{})
	r.expect(`Output "last"`, `Output ""`, "Done")
	r.expectLast(msg.Done{Survivors: daemon}) // What a stop finds running was not left behind.
}

func TestASourceThatHasEndedByItselfIsNotEndedAgain(t *testing.T) {
	r := newRig(t)
	r.core.SourceEnded(node.Remains{})
	r.expect()
	r.Obey(msg.Stop{Signal: syscall.SIGTERM})
	r.loop.Pass(time.Hour)
	r.expect("Done")
}

func TestAStopCancelsTasksAndGivesUpOnOneThatIsStuck(t *testing.T) {
	r := newRig(t)
	var cause error
	r.core.Tasks.Go(time.Hour, func(ctx context.Context) { cause = ctx.Err() }, func() { r.core.Report(msg.Probed{}) })
	r.Obey(msg.Stop{Signal: syscall.SIGKILL})
	r.core.SourceEnded(node.Remains{})
	r.loop.Pass(time.Second)
	r.expect("source ends by 9")
	r.loop.Pass(time.Second)
	r.loop.FinishWork()
	r.expect("Done")
	if cause == nil {
		t.Error("the task was not cancelled")
	}
}

// lingering returns a node whose rank has exited, and has left a process that holds its output.
func lingering(t *testing.T) (*rig, *pipe) {
	r := newRig(t)
	rank, stdout := r.runRank()
	r.core.Ranks.Exited(rank, msg.Exited{})
	r.writers, r.events = daemon, nil
	return r, stdout
}

func TestAFinishWaitsForTheOutputToEnd(t *testing.T) {
	r, stdout := lingering(t)
	r.Obey(msg.Finish{Linger: time.Hour, MustEnd: true, Grace: time.Second})
	r.loop.Pass(time.Minute)
	r.expect("Lingering")
	stdout.isHungUp = true
	stdout.ready()
	r.core.SourceEnded(node.Remains{Leftovers: daemon})
	r.loop.Pass(time.Hour)
	r.expect(`Output ""`, "source ends by 15", "Done")
	r.expectLast(msg.Done{Leftovers: daemon})
}

func TestOutputThatOutlastsItsBoundIsOverdue(t *testing.T) {
	r, _ := lingering(t)
	r.Obey(msg.Finish{Linger: 2 * time.Second, MustEnd: true, Grace: time.Second})
	r.loop.Pass(2 * time.Second)
	r.core.SourceEnded(node.Remains{Leftovers: daemon})
	r.expect("source ends by 15", `Output ""`, "Done")
	r.expectLast(msg.Done{Overdue: daemon})
}

func TestASlowReaderStretchesTheWait(t *testing.T) {
	r, stdout := lingering(t)
	stdout.isFlooded = true
	read := stdout.ready
	for range 100 { // That uses up the credit.
		read()
	}
	stdout.isFlooded, r.events = false, nil
	r.Obey(msg.Finish{Linger: time.Second, Grace: time.Hour})
	r.loop.Pass(time.Minute)
	r.expect()
	r.Obey(msg.Credit{Bytes: msg.OutputWindow})
	r.loop.Pass(2 * time.Second)
	r.expect("source ends by 15")
}

func TestDaemonsThatAreToBeKeptGetNoSignal(t *testing.T) {
	r, _ := lingering(t)
	r.Obey(msg.Finish{Linger: time.Second, KeepDaemons: true})
	r.loop.Pass(time.Hour)
	r.expect("source spares")
}

func TestAStopLingersOnlyIfAllRanksHaveExited(t *testing.T) {
	stop := msg.Stop{Signal: syscall.SIGTERM, Grace: time.Hour, Linger: time.Second}
	r, _ := lingering(t)
	r.Obey(stop)
	r.expect()
	r.loop.Pass(time.Second)
	r.expect("source ends by 15")

	r = newRig(t)
	r.runRank()
	r.Obey(stop)
	r.expect("source ends by 15")
}
