package node

import (
	"context"
	"time"

	"github.com/muster/muster/internal/loop"
)

// Tasks is a node's work that may block. It is done off the loop, and must touch nothing that belongs to the loop.
//
// A node that ends waits for its tasks, but only for taskPatience, since one may be stuck in a dead file system. So the
// function that follows a task may find the node done.
type Tasks struct {
	loop loop.Loop
	idle func() // is called whenever the last task has ended

	unfinished int
	cancels    []context.CancelFunc
	inTurn     []task // the first is under way
}

type task struct{ work, then func() }

// Go does work that heeds its context, and afterwards has the loop call then. The context ends after timeout, or when the
// node is stopped.
func (t *Tasks) Go(timeout time.Duration, work func(context.Context), then func()) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	t.cancels = append(t.cancels, cancel)
	t.unfinished++
	t.loop.Go(func() { work(ctx) }, func() {
		cancel()
		t.finish(then)
	})
}

// InTurn is for work on files. One piece is done at a time and in order, so that however many wait, they take one thread.
func (t *Tasks) InTurn(work, then func()) {
	t.unfinished++
	t.inTurn = append(t.inTurn, task{work, then})
	if len(t.inTurn) == 1 {
		t.beginTurn()
	}
}

func (t *Tasks) beginTurn() {
	first := t.inTurn[0]
	t.loop.Go(first.work, func() {
		t.inTurn[0] = task{}
		t.inTurn = t.inTurn[1:]
		if len(t.inTurn) > 0 {
			t.beginTurn()
		}
		t.finish(first.then)
	})
}

func (t *Tasks) finish(then func()) {
	then() // The task still counts meanwhile, since this may add another.
	t.unfinished--
	if t.isIdle() {
		t.cancels = nil
		t.idle()
	}
}

func (t *Tasks) isIdle() bool { return t.unfinished == 0 }

func (t *Tasks) cancel() {
	for _, cancel := range t.cancels {
		cancel()
	}
}
