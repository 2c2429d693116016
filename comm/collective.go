package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/comm/internal/protocol"
)

// A kind is a kind of collective.
type kind int

const (
	barrier kind = iota
	broadcast
	reduce
	allreduce
	gather
	scatter
	allgather
	allToAll
)

func (k kind) String() string {
	names := [...]string{"Barrier", "Broadcast", "Reduce", "Allreduce", "Gather", "Scatter", "Allgather", "AllToAll"}
	if k < 0 || int(k) >= len(names) {
		return "another collective"
	}
	return names[k]
}

func (k kind) tag() int { return protocol.AnyCollective - 1 - int(k) }

func kindOf(tag int) kind { return kind(protocol.AnyCollective - 1 - tag) }

// collective is what the collectives of a World share.
type collective struct {
	turn    chan struct{} // has an element while one is under way
	scratch []byte
}

// A round is one rank's part in one collective. Each pair's messages keep their order, so those of the next cannot mix with these.
type round struct {
	*World
	ctx  context.Context
	kind kind
}

var errOutOfStep = errors.New("an earlier collective has failed here, so the ranks are out of step")

// beginRound is to be followed by [round.end], unless it fails.
func (w *World) beginRound(ctx context.Context, k kind, root int) (round, error) {
	r := round{w, ctx, k}
	if err := w.checkRank(root); err != nil {
		return r, r.describe(fmt.Errorf("the root is %d, and %w", root, err))
	}
	if err := r.takeTurn(); err != nil {
		return r, r.describe(err)
	}
	w.pump.mu.Lock() // Nothing changes that the background goroutine cares for.
	err := w.refusal()
	if w.pump.engine.IsOutOfStep {
		err = errOutOfStep
	}
	w.pump.mu.Unlock()
	if err == nil && w.size == 1 && w.recovery == nil { // No send or receive will look.
		err = ctx.Err()
	}
	if err != nil {
		<-w.collective.turn
	}
	return r, r.describe(err)
}

func (r round) takeTurn() error {
	select {
	case r.collective.turn <- struct{}{}:
		return nil
	default:
	}
	if r.recovery != nil {
		return fmt.Errorf("%w: another collective is under way", ErrOverlap)
	}
	select {
	case r.collective.turn <- struct{}{}:
		return nil
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

func (r round) end(err error) error {
	if err != nil {
		r.pump.do(func() { r.pump.engine.IsOutOfStep = true })
	}
	<-r.collective.turn
	return r.describe(err)
}

func (r round) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("comm: %v: %w", r.kind, err)
}

// after returns the rank at that distance, which may be negative, going round.
func (r round) after(distance int) int { return (r.rank + distance + r.size) % r.size }

func (r round) sendTo(peer int, data []byte) error { return r.send(r.ctx, peer, r.kind.tag(), data) }

func (r round) receiveFrom(peer int, buf []byte) ([]byte, error) {
	return r.checked(r.receive(r.ctx, peer, protocol.AnyCollective, buf))
}

func (r round) swap(to int, data []byte, from int, buf []byte) ([]byte, error) {
	m, sendErr, receiveErr := r.exchange(r.ctx, &half{to, r.kind.tag(), data}, &half{from, protocol.AnyCollective, buf})
	return r.checked(m, cmp.Or(receiveErr, sendErr))
}

func (r round) checked(m Message, err error) ([]byte, error) {
	if err == nil && m.Tag != r.kind.tag() {
		err = fmt.Errorf("rank %d has called %v in its place", m.From, kindOf(m.Tag))
	}
	return m.Data, err
}

// Barrier returns when every rank has called it.
func (w *World) Barrier(ctx context.Context) error {
	r, err := w.beginRound(ctx, barrier, 0)
	if err != nil {
		return err
	}
	for distance := 1; distance < w.size && err == nil; distance *= 2 {
		_, err = r.swap(r.after(distance), nil, r.after(-distance), nil)
	}
	return r.end(err)
}
