package job_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// A commWorld is a job under -restart rank, whose ranks use package comm.
type commWorld struct {
	*world
	t      *testing.T
	lastID uint64
}

func commJob(ranks int) spec.Job {
	what := jobOf(ranks)
	what.Node.RestartsRanks, what.Recovery.MaxRestarts = true, 9
	return what
}

// newCommWorld returns when all ranks have left Init.
func newCommWorld(t *testing.T, what spec.Job) *commWorld {
	w := &commWorld{world: newWorldOf(what, place.New(what, "h")), t: t}
	for number := range what.Apps[0].Ranks {
		w.join(rank(number))
	}
	return w
}

func (w *commWorld) join(p msg.Proc) {
	w.from(w.nodeOf[rank(p.Rank)], msg.Inited{Proc: p})
	w.ask(p, journal.Join)
	w.askWith(p, journal.Message{Kind: journal.Announce, Data: []byte("its address")})
}

func (w *commWorld) ask(p msg.Proc, kind journal.Kind) (id uint64) {
	return w.askWith(p, journal.Message{Kind: kind})
}

func (w *commWorld) askWith(p msg.Proc, request journal.Message) (id uint64) {
	w.lastID++
	request.ID = w.lastID
	w.from(w.nodeOf[rank(p.Rank)], msg.Journaled{Proc: p, Message: request})
	return request.ID
}

// store has a request carried out, or fail.
func (w *commWorld) store(p msg.Proc, request journal.Message, err error) {
	w.askWith(p, request)
	w.step(job.Stored{Request: w.latest.Storage[0], Err: err})
}

// revive kills a process, and returns the next when that has left Init.
func (w *commWorld) revive(p msg.Proc) msg.Proc {
	w.from(w.nodeOf[rank(p.Rank)], msg.Exited{Proc: p, Signal: syscall.SIGKILL})
	w.pass(time.Minute)
	next := lastOrder[msg.RestartRank](w.world).Proc
	w.join(next)
	return next
}

func (w *commWorld) wantAnswered(want bool, ids ...uint64) {
	w.t.Helper()
	for _, id := range ids {
		got := slices.ContainsFunc(ordersOf[msg.Journaled](w.world), func(o msg.Journaled) bool { return o.Message.ID == id })
		if got != want {
			w.t.Fatalf("request %d has had its answer: %v, want %v", id, got, want)
		}
	}
}

// wantDue checks all ranks that have been told so far that a checkpoint is due.
func (w *commWorld) wantDue(want ...int) {
	w.t.Helper()
	var got []int
	for _, o := range ordersOf[msg.Journaled](w.world) {
		if o.Message.Kind == journal.Due {
			got = append(got, o.Rank)
		}
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("checkpoints have been due at ranks %v, want %v", got, want)
	}
}

func (w *commWorld) wantStatus(status int, part string) {
	w.t.Helper()
	if w.latest.Status != status || !strings.Contains(strings.Join(w.notices, "\n"), part) {
		w.t.Fatalf("the status is %d and the lines are %q; want %d and %q", w.latest.Status, w.notices, status, part)
	}
}

func TestNoRankIsReleasedUntilAllHaveCaughtUp(t *testing.T) {
	w := newCommWorld(t, commJob(3))
	one, two := w.revive(rank(1)), w.revive(rank(2))
	first := w.ask(one, journal.CaughtUp)
	w.wantAnswered(false, first)

	twoAgain := w.revive(two)
	late := w.ask(two, journal.CaughtUp)
	w.wantAnswered(false, first, late)

	last := w.ask(twoAgain, journal.CaughtUp)
	w.wantAnswered(true, first, last)
}

func TestARankThatDiesAfterCatchingUpIsBehindAgain(t *testing.T) {
	w := newCommWorld(t, commJob(2))
	zero, one := w.revive(rank(0)), w.revive(rank(1))
	w.ask(zero, journal.CaughtUp)
	w.hangUp(rank(0))
	w.wantAnswered(false, w.ask(one, journal.CaughtUp))
}

func TestCloseWaitsForTheNextProcessOfARankThatHasDiedInIt(t *testing.T) {
	w := newCommWorld(t, commJob(2))
	w.ask(rank(1), journal.Close)
	one := w.revive(rank(1))
	first := w.ask(rank(0), journal.Close)
	w.wantAnswered(false, first)
	w.ask(one, journal.CaughtUp)
	w.wantAnswered(true, first, w.ask(one, journal.Close))
}

func TestRecordsMakeACheckpointDueAndAreBounded(t *testing.T) {
	w := newCommWorld(t, commJob(2))
	batch := journal.Message{Kind: journal.Append, Data: make([]byte, journal.MaxData)}
	record := func(mebibytes int) {
		for range mebibytes << 20 / journal.MaxData {
			w.store(rank(1), batch, nil)
		}
	}
	record(32)
	w.wantDue()
	record(32)
	w.wantDue(1)
	w.store(rank(1), journal.Message{Kind: journal.Commit}, nil)
	record(64)
	w.store(rank(1), journal.Message{Kind: journal.Commit}, errors.New("the disk is full"))
	w.wantStatus(0, "")
	w.store(rank(1), batch, nil)
	w.wantStatus(msg.StatusFailed, "has reached the limit of 64 MiB for the records")
}

func TestARecordThatCannotBeKeptFailsTheJob(t *testing.T) {
	w := newCommWorld(t, commJob(2))
	w.store(rank(1), journal.Message{Kind: journal.Append, Data: []byte("a record")}, errors.New("the disk is full"))
	w.wantStatus(msg.StatusInternal, "cannot keep the records of rank 1: the disk is full")
}

func TestCheckpointsAreDueRankAfterRank(t *testing.T) {
	what := commJob(3)
	what.Recovery.CheckpointInterval = 3 * time.Hour
	w := newCommWorld(t, what)
	for turn := range 3 {
		w.wantDue([]int{0, 1, 2}[:turn]...)
		w.pass(time.Hour)
	}
	w.store(rank(1), journal.Message{Kind: journal.Commit}, nil)
	for range 3 {
		w.pass(time.Hour)
	}
	w.wantDue(0, 1, 2, 1) // The others are due still.
	w.revive(rank(2))
	w.wantDue(0, 1, 2, 1, 2)
}
