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

// pipeSize is how much a pipe holds before its writer waits.
const pipeSize = 64 << 10

// A pipe is a node's end of a rank's stdout, and a [streams.ReadEnd].
type pipe struct {
	process *process
	ready   func()

	unread      []byte
	hasRoom     func() // for a writer that waits
	peerHasGone bool
}

// whenRoom, write and hangUp are for the rank.
func (p *pipe) whenRoom(do func()) {
	if len(p.unread) < pipeSize {
		do()
	} else {
		p.hasRoom = do
	}
}

func (p *pipe) write(data []byte) {
	p.unread = append(p.unread, data...)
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
	if do := p.hasRoom; do != nil {
		p.hasRoom = nil
		p.process.world.at(p.process.Now(), func() { p.whenRoom(do) })
	}
	return n, nil
}

func (p *pipe) OtherEnd() (name string, isTerminal bool) {
	if p.peerHasGone {
		return "", false
	}
	return "pipe", false
}

func (p *pipe) Close() { p.ready = nil }

// An inputPipe is a node's end of a rank's stdin, and a [streams.WriteEnd]. It is small, so that little input fills it.
type inputPipe struct {
	process *process
	ready   func()

	unread      []byte
	isReadable  func() // for a reader that waits
	hasEnded    bool
	peerHasGone bool
}

// whenReadable, read and hangUp are for the rank.
func (p *inputPipe) whenReadable(do func()) {
	p.isReadable = do
	p.wakeRank()
}

func (p *inputPipe) read(most int) []byte {
	data := p.unread[:min(most, len(p.unread))]
	p.unread = p.unread[len(data):]
	p.wakeNode()
	return data
}

func (p *inputPipe) hangUp() {
	p.peerHasGone = true
	p.wakeNode()
}

func (p *inputPipe) wakeRank() {
	if do := p.isReadable; do != nil && (len(p.unread) > 0 || p.hasEnded) {
		p.isReadable = nil
		p.process.world.at(p.process.Now(), do)
	}
}

func (p *inputPipe) wakeNode() {
	p.process.soon(func() {
		if p.ready != nil {
			p.ready()
		}
	})
}

func (p *inputPipe) Write(data []byte) (int, error) {
	room := 2*inputPiece - len(p.unread)
	switch {
	case p.peerHasGone || len(data) == 0:
		return 0, nil
	case room == 0:
		return 0, streams.ErrNotReady
	}
	n := min(room, len(data))
	p.unread = append(p.unread, data[:n]...)
	p.wakeRank()
	return n, nil
}

func (p *inputPipe) Await(ready func()) error {
	p.ready = ready
	return nil
}

func (p *inputPipe) EndInput() {
	p.hasEnded, p.ready = true, nil
	p.wakeRank()
}

func (p *inputPipe) TakeBack() []byte {
	unread := p.unread
	p.unread = nil
	return unread
}

func (p *inputPipe) Unread() int    { return len(p.unread) }
func (*inputPipe) IsTerminal() bool { return false }
func (*inputPipe) ReadsLines() bool { return false }
func (*inputPipe) WantsInput() bool { return false }
