package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/muster/muster/comm/internal/protocol"
	"github.com/muster/muster/pmi"
)

// The wildcards of [World.Recv].
const (
	AnySource = protocol.AnySource
	AnyTag    = protocol.AnyTag
)

// Test for these errors with [errors.Is].
var (
	// ErrPeerGone means that a rank which the call needs has died, cannot be reached, or has called Close.
	ErrPeerGone = protocol.ErrPeerGone
	// ErrOverlap means that two goroutines have made calls whose order a replay could not repeat.
	ErrOverlap = protocol.ErrOverlap
	// ErrClosed means that Close has been called on the World.
	ErrClosed = errors.New("the world has been closed")
)

// A Message is what [World.Recv] returns. Data is the caller's to keep.
type Message struct {
	From, Tag int
	Data      []byte
}

// A World is one rank's connection to all ranks of its job. [Init] makes it.
type World struct {
	rank, size int
	client     *pmi.Client
	pump       *pump
	connector  *connector
	recovery   *recovery // nil without -restart rank
	collective collective

	// The pump's lock guards these.
	calls    int // that are under way
	isSaving bool
	isClosed bool
}

// Rank returns this process's number, from 0.
func (w *World) Rank() int { return w.rank }

// Size returns the number of ranks.
func (w *World) Size() int { return w.size }

// Send sends data to a rank, which may be this one. The tag is any number that is not negative. Data may be reused on return.
//
// Send does not wait for the matching Recv, unless that rank has too much of this one's that it has not received: see the
// package's budget. A message whose Send returns the context's error has not been sent, and never will be.
func (w *World) Send(ctx context.Context, to, tag int, data []byte) error {
	err := w.checkSend(to, tag)
	if err == nil {
		err = w.send(ctx, to, tag, data)
	}
	return describeSend(to, err)
}

// Recv returns the oldest message from a rank with a tag, and waits for one if there is none. Either may be a wildcard.
// Of two messages from one rank that both match, the one that was sent first is received first.
//
// The message's Data is the start of buf if it fits in len(buf), or in cap(buf) if buf is empty. Otherwise it is new memory.
// If Recv fails, it has taken no message, though it may have written to buf.
func (w *World) Recv(ctx context.Context, from, tag int, buf []byte) (m Message, err error) {
	err = w.checkReceive(from, tag)
	if err == nil {
		m, err = w.receive(ctx, from, tag, buf)
	}
	return m, describeReceive(from, err)
}

// SendRecv does a Send and a Recv at once, so that ranks can exchange messages of any length without waiting for each other.
// Data and buf must not overlap. Each half succeeds or fails by itself: if only the send fails, the message is still returned.
func (w *World) SendRecv(ctx context.Context, to, sendTag int, data []byte, from, recvTag int, buf []byte) (Message, error) {
	if err := cmp.Or(describeSend(to, w.checkSend(to, sendTag)), describeReceive(from, w.checkReceive(from, recvTag))); err != nil {
		return Message{}, err
	}
	m, sendErr, receiveErr := w.exchange(ctx, &half{to, sendTag, data}, &half{from, recvTag, buf})
	return m, cmp.Or(describeReceive(from, receiveErr), describeSend(to, sendErr))
}

func (w *World) checkRank(rank int) error {
	if rank < 0 || rank >= w.size {
		return fmt.Errorf("the ranks go from 0 to %d", w.size-1)
	}
	return nil
}

func (w *World) checkSend(to, tag int) error {
	if tag < 0 {
		return fmt.Errorf("the tag %d is negative", tag)
	}
	return w.checkRank(to)
}

func (w *World) checkReceive(from, tag int) error {
	switch {
	case tag < 0 && tag != AnyTag:
		return fmt.Errorf("the tag %d is negative", tag)
	case from == AnySource:
		return nil
	}
	return w.checkRank(from)
}

func describeSend(to int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("comm: send to rank %d: %w", to, err)
}

func describeReceive(from int, err error) error {
	switch {
	case err == nil:
		return nil
	case from == AnySource:
		return fmt.Errorf("comm: receive from any rank: %w", err)
	}
	return fmt.Errorf("comm: receive from rank %d: %w", from, err)
}

// A half is a send or a receive.
type half struct {
	peer, tag int
	data      []byte
}

func (w *World) send(ctx context.Context, to, tag int, data []byte) error {
	if ctx.Err() == nil && w.sendAtOnce(to, tag, data) {
		return nil
	}
	_, err, _ := w.exchange(ctx, &half{to, tag, data}, nil)
	return err
}

func (w *World) receive(ctx context.Context, from, tag int, buf []byte) (Message, error) {
	if from != AnySource && ctx.Err() == nil {
		if itsTag, length, isReceived := w.receiveAtOnce(from, tag, buf); isReceived {
			return Message{From: from, Tag: itsTag, Data: buf[:length]}, nil
		}
	}
	m, _, err := w.exchange(ctx, nil, &half{from, tag, buf})
	return m, err
}

// isIdle reports whether a call may take one of the engine's shortcuts. The caller has the pump's lock.
func (w *World) isIdle() bool { return w.calls == 0 && !w.isClosed && !w.isSaving }

func (w *World) sendAtOnce(to, tag int, data []byte) (isSent bool) {
	p := w.pump
	p.lock()
	isSent = w.isIdle() && p.engine.SendAtOnce(to, tag, data)
	p.wasUsed = true
	p.unlock()
	return isSent
}

func (w *World) receiveAtOnce(from, tag int, buf []byte) (itsTag, length int, isReceived bool) {
	const looks = 2000 // They take about a microsecond.
	p := w.pump
	p.lock()
	if w.isIdle() {
		itsTag, length, isReceived = p.engine.ReceiveAtOnce(from, tag, buf, looks)
	}
	p.wasUsed = true
	p.unlock()
	return itsTag, length, isReceived
}

// exchange does one half or both, with any tag.
func (w *World) exchange(ctx context.Context, out, in *half) (m Message, sendErr, receiveErr error) {
	if out != nil && w.recovery != nil {
		isSending := &w.recovery.isSending[out.peer]
		if isSending.Swap(true) {
			err := fmt.Errorf("%w: another send to rank %d is under way", ErrOverlap, out.peer)
			return m, err, err
		}
		defer isSending.Store(false)
	}
	ended := ctx.Err()
	p := w.pump
	p.lock()
	defer p.unlock()
	if err := w.refusal(); err != nil && cmp.Or(out, in).tag != protocol.ClosingTag {
		return m, err, err
	}
	if w.calls > 0 {
		p.engine.NoteConcurrency()
	}
	w.calls++
	waiter := p.newWaiter()
	if in != nil {
		waiter.receive = protocol.Call{Peer: in.peer, Tag: in.tag, Data: in.data}
		p.engine.Receive(&waiter.receive, ended)
	}
	if out != nil {
		waiter.send = protocol.Call{Peer: out.peer, Tag: out.tag, Data: out.data}
		p.engine.Send(&waiter.send, ended)
	}
	p.await(ctx, waiter)
	w.calls--
	sendErr, receiveErr = waiter.send.Err, waiter.receive.Err
	if receiveErr == nil {
		m = Message{From: waiter.receive.Peer, Tag: waiter.receive.Tag, Data: waiter.receive.Data}
	}
	p.forget(waiter)
	return m, sendErr, receiveErr
}

// refusal returns why no call can begin now, or nil. The caller has the pump's lock.
func (w *World) refusal() error {
	switch {
	case w.isClosed:
		return ErrClosed
	case w.isSaving:
		return fmt.Errorf("%w: a Checkpoint is under way", ErrOverlap)
	}
	return w.pump.engine.Refusal()
}
