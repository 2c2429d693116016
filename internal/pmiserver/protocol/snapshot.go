package protocol

import (
	"slices"

	"github.com/muster/muster/internal/snapshot"
	"github.com/muster/muster/kvs"
	"github.com/muster/muster/wire"
)

// Memory makes bytes into descriptors that ranks can map and cannot change.
type Memory interface {
	Share(data []byte) (fd int, ok bool)
	Unshare(fd int)
}

type snapshotState uint8

const (
	unasked snapshotState = iota // so jobs of stock clients pay nothing
	kept
	failed // for good: trying again would copy the whole space at every fence
)

// A sharedSnapshot is a group's space as of its last fence, for the clients that ask for it.
type sharedSnapshot struct {
	state    snapshotState
	stack    snapshot.Stack
	segments []segment // oldest first
	serial   int
}

type segment struct {
	fd, serial int
}

func (s *sharedSnapshot) update(memory Memory, changes []kvs.Pair) {
	if s.state != kept || len(changes) == 0 {
		return
	}
	older, top := s.stack.Push(changes)
	s.truncate(memory, older)
	fd, ok := memory.Share(snapshot.Encode(top))
	if !ok {
		s.truncate(memory, 0)
		*s = sharedSnapshot{state: failed}
		return
	}
	s.serial++
	s.segments = append(s.segments, segment{fd, s.serial})
}

func (s *sharedSnapshot) truncate(memory Memory, length int) {
	for _, dropped := range s.segments[length:] {
		memory.Unshare(dropped.fd)
	}
	s.segments = s.segments[:length]
}

func (s *Session) wantsSnapshot(request *wire.Message) bool {
	version, _ := request.Int("snapshot")
	return version == snapshot.Version && s.conn.PassesFiles()
}

// sendFenceReply finishes the reply to a barrier, with the segments that the client lacks if it wants them.
func (s *Session) sendFenceReply(reply wire.Builder, wantsSnapshot bool) {
	isSent := false
	if wantsSnapshot && !s.closed {
		isSent = s.sendWithSnapshot(reply)
	}
	if !isSent {
		s.lastSegment = 0
		s.send(reply)
	}
}

func (s *Session) sendWithSnapshot(reply wire.Builder) (sent bool) {
	shared := &s.group.snapshot
	if shared.state == unasked {
		shared.state = kept
		shared.update(s.server.memory, slices.Collect(s.group.space.All()))
	}
	if shared.state != kept {
		return false
	}
	var fds []int
	for _, segment := range shared.segments {
		if segment.serial > s.lastSegment {
			fds = append(fds, segment.fd)
		}
	}
	reply = reply.Int("kept", len(shared.segments)-len(fds)).Int("added", len(fds))
	if len(fds) == 0 {
		s.send(reply)
		return true
	}
	data := reply.End()
	sent = s.conn.WriteFiles(data, fds)
	if sent {
		s.trace("reply", data)
		s.lastSegment = shared.serial
	}
	return sent
}
