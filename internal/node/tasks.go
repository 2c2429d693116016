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
	loop  loop.Loop
	files *loop.Queue
	idle  func() // is called whenever the last task has ended

	unfinished int
	cancels    []context.CancelFunc
}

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

// InTurn is for work on files, which waits its turn in [Config.Files].
func (t *Tasks) InTurn(work, then func()) {
	t.unfinished++
	t.files.Go(work, func() { t.finish(then) })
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
