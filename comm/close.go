package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/comm/internal/protocol"
)

// Close returns when every rank has called it, and leaves the job. Calls that are under way fail with [ErrClosed], and messages
// that this rank has not received are dropped. If a rank has died, Close returns an error that matches [ErrPeerGone].
//
// Under -restart rank, no rank starts again once all have called Close. So write the program's results before it.
//
// Whether or not it succeeds, the World holds nothing afterwards.
func (w *World) Close(ctx context.Context) error {
	var err, death error
	w.pump.do(func() {
		if w.isClosed || w.isSaving {
			err = w.refusal()
			return
		}
		w.isClosed, death = true, w.pump.engine.Death()
		w.pump.engine.BeginClose(ErrClosed)
	})
	if err != nil {
		return fmt.Errorf("comm: close: %w", err)
	}
	if w.recovery != nil {
		err = w.recovery.awaitAll(ctx)
	} else {
		err = w.awaitAll(ctx)
	}
	w.release()
	if err == nil || errors.Is(err, ErrPeerGone) { // After any other error, the others must take this rank's exit for a failure.
		err = cmp.Or(death, err, w.client.Finalize(ctx))
	}
	if err != nil {
		return fmt.Errorf("comm: close: %w", err)
	}
	return nil
}

// awaitAll is a barrier over a tree, which takes one link for each rank. It goes on past a rank that is gone. A parent leaves after
// its children, since the reset of a TCP connection could destroy the message that lets a child go.
func (w *World) awaitAll(ctx context.Context) (first error) {
	tree := treeOf(w.rank, 0, w.size)
	hear := func(peer int) error {
		_, err := w.receive(ctx, peer, protocol.ClosingTag, nil)
		return err
	}
	for _, child := range tree.children {
		first = cmp.Or(first, hear(child.rank))
	}
	if !tree.isRoot {
		first = cmp.Or(first, w.send(ctx, tree.parent, protocol.ClosingTag, nil), hear(tree.parent))
	}
	for _, child := range tree.children {
		first = cmp.Or(first, w.send(ctx, child.rank, protocol.ClosingTag, nil))
	}
	for _, child := range tree.children {
		_ = hear(child.rank) // It ends when the link does.
	}
	return first
}

// release gives back all but the PMI client.
func (w *World) release() {
	if w.connector != nil {
		w.connector.close()
	}
	if w.recovery != nil {
		w.recovery.close()
	}
	w.pump.stop()
}
