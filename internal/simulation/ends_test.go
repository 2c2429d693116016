package simulation

import (
	"io"

	"github.com/muster/muster/internal/streams"
	"github.com/muster/muster/ioloop"
)

// A socket is a node's end of a rank's PMI connection, and a [pmiserver.Conn].
type socket struct {
	process *process
	handler ioloop.Handler // is nil until the node has heard of the rank
	replied func(reply string)

	unused      []byte
	peerHasGone bool
	isPaused    bool
	isClosed    bool
}

func (s *socket) attach(handler ioloop.Handler) {
	s.handler = handler
	s.wake()
}

// send and hangUp are for the rank.
func (s *socket) send(request string) {
	s.unused = append(s.unused, request...)
	s.wake()
}

func (s *socket) hangUp() {
	s.peerHasGone = true
	s.wake()
}

func (s *socket) wake() { s.process.soon(s.Drain) }

func (s *socket) isHeard() bool { return s.handler != nil && !s.isPaused && !s.isClosed }

func (s *socket) Drain() {
	for s.isHeard() && len(s.unused) > 0 {
		used := s.handler.Received(s.unused)
		if used == 0 {
			break
		}
		s.unused = s.unused[used:]
	}
	if s.isHeard() && s.peerHasGone {
		s.isClosed = true
		s.handler.Closed(io.EOF)
	}
}

func (s *socket) Write(reply []byte) {
	if !s.isClosed {
		s.replied(string(reply))
	}
}

func (s *socket) Resume() {
	s.isPaused = false
	s.wake()
}

func (s *socket) Pause()                      { s.isPaused = true }
func (s *socket) Close()                      { s.isClosed = true }
func (*socket) PassesFiles() bool             { return false }
func (*socket) WriteFiles([]byte, []int) bool { return false }

// A pipe is a node's end of a rank's stdout, and a [streams.ReadEnd].
type pipe struct {
	process *process
	ready   func()

	unread      []byte
	peerHasGone bool
}

// write and hangUp are for the rank.
func (p *pipe) write(text string) {
	p.unread = append(p.unread, text...)
	p.wake()
}

func (p *pipe) hangUp() {
	p.peerHasGone = true
	p.wake()
}

func (p *pipe) wake() {
	p.process.soon(func() {
		if p.ready != nil && (len(p.unread) > 0 || p.peerHasGone) {
			p.ready()
			p.wake()
		}
	})
}

func (p *pipe) Await(ready func()) error {
	p.ready = ready
	p.wake()
	return nil
}

func (p *pipe) Read(buffer []byte) (int, error) {
	if len(p.unread) == 0 && !p.peerHasGone {
		return 0, streams.ErrNotReady
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *pipe) OtherEnd() (name string, isTerminal bool) {
	if p.peerHasGone {
		return "", false
	}
	return "pipe", false
}

func (p *pipe) Close() { p.ready = nil }
