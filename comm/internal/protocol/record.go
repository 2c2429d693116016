package protocol

import (
	"context"
	"errors"
)

type recordKind = frameKind

// The kinds of record. One is stored as a frame is, with its peer, its tag and its count for the three numbers.
const (
	// chosen is the message that a receive from AnySource has taken. The count is its number, and the tag is the receive's.
	chosen recordKind = iota + 1
	// receiveCut is a receive that its context has ended. Of the peer's first count messages, it found none left to take.
	receiveCut
	// sendCut is a send that its context has ended, after count messages to that peer.
	sendCut
	// contact comes before the first message to a peer. It tells a new process whom to ask how far its predecessor has come.
	contact
	// concurrency says that the program has had two calls under way at once.
	concurrency
	// imageFollows starts a checkpoint.
	imageFollows
)

// A record is something that could have been otherwise, and that a new process must know.
type record struct {
	kind       recordKind
	peer, tag  int
	count      int64
	isDeadline bool // for a cut: the context's deadline has passed, and it was not cancelled
}

func cutRecord(kind recordKind, c *Call, count int64, err error) record {
	return record{kind: kind, peer: c.Peer, tag: c.Tag, count: count, isDeadline: errors.Is(err, context.DeadlineExceeded)}
}

func (r record) err() error {
	if r.isDeadline {
		return context.DeadlineExceeded
	}
	return context.Canceled
}

func (r record) frame() frame {
	return frame{kind: r.kind, flag: r.isDeadline, a: int64(r.peer), b: int64(r.tag), c: r.count}
}

func recordIn(f frame) record {
	return record{kind: f.kind, isDeadline: f.flag, peer: int(f.a), tag: int(f.b), count: f.c}
}
