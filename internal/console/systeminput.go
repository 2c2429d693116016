package console

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// backgroundPause is how often mpiexec looks whether the terminal has become its own. A shell's fg sends no signal to a
// job that is running.
const backgroundPause = 100 * time.Millisecond

// A systemInput is the real [Input]. One goroutine makes the reads.
type systemInput struct {
	loop     *ioloop.Loop
	terminal spec.Terminal
	byKey    bool  // The rank's own terminal echoes and edits, so keys are passed on one by one.
	lends    bool  // See [spec.Node.LendsStdin].
	origin   int64 // origin is where a file stood at the start. It is negative if stdin is no file.
	keyboard keyboard
	requests chan readRequest // requests is nil until the goroutine has been started.
}

type readRequest struct {
	offset int
	done   func(Piece)
}

// SystemInput returns the real one. It may block.
func SystemInput(loop *ioloop.Loop, options spec.Node) Input {
	origin, _ := unix.Seek(unix.Stdin, 0, io.SeekCurrent)
	return &systemInput{loop: loop, terminal: options.Terminal, byKey: options.Interactive && options.Terminal.Stdin, lends: options.LendsStdin, origin: origin}
}

func (s *systemInput) Kind() InputKind {
	switch {
	case s.terminal.Stdin:
		return TerminalInput
	case s.origin >= 0:
		return FileInput
	}
	return PipeInput
}

func (s *systemInput) Read(offset int, done func(Piece)) {
	if s.requests == nil {
		s.requests = make(chan readRequest, 1)
		go s.serve() // It ends with the process, since a read of an inherited stream cannot be cancelled.
	}
	s.requests <- readRequest{offset, done}
}

// LeaveAt only sets an offset, and so does not block. It has worked before, so it cannot fail.
func (s *systemInput) LeaveAt(offset int) {
	_, _ = unix.Seek(unix.Stdin, s.origin+int64(offset), io.SeekStart)
}

func (s *systemInput) TakeKeys(isWanted bool) { s.keyboard.want(s.byKey && isWanted) }

func (s *systemInput) serve() {
	runtime.LockOSThread()
	sys.ForbidTerminalStops()

	if s.terminal.Stdin && !s.byKey {
		request := <-s.requests
		for typed := false; !typed; {
			typed = s.awaitTurn()
		}
		s.loop.Post(func() { request.done(Piece{IsOffer: true}) })
	}
	buffer := make([]byte, 64<<10)
	for request := range s.requests {
		piece := s.read(buffer, request.offset)
		piece.Limit = len(buffer)
		s.loop.Post(func() { request.done(piece) })
		if len(piece.Data) == 0 && s.terminal.Stdin && !term.IsTerminal(unix.Stdin) { // The terminal has hung up. After Ctrl-D it goes on.
			return
		}
	}
}

// read returns nothing at the end. What cannot be read has ended, as the write-only stdin of nohup has.
func (s *systemInput) read(buffer []byte, offset int) Piece {
	for {
		if s.terminal.Stdin && !s.awaitTurn() {
			continue
		}
		n, isLent, err := s.readOnce(buffer, offset)
		switch {
		case n > 0 && isLent:
			return Piece{Data: slices.Clone(buffer[:n]), Take: func(count int) { sys.SkipInput(unix.Stdin, count) }}
		case n > 0:
			return Piece{Data: slices.Clone(buffer[:n])}
		case errors.Is(err, unix.EAGAIN):
			sys.AwaitReadable(unix.Stdin)
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EIO) && !inForeground():
		default:
			return Piece{}
		}
	}
}

func (s *systemInput) readOnce(buffer []byte, offset int) (n int, isLent bool, err error) {
	if s.Kind() == FileInput {
		n, err = unix.Pread(unix.Stdin, buffer, s.origin+int64(offset))
		return n, false, err
	}
	if s.lends && offset < spec.LentInput {
		n, isLent, err = sys.PeekInput(unix.Stdin, buffer)
	}
	if !isLent {
		n, err = unix.Read(unix.Stdin, buffer)
	}
	return n, isLent, err
}

// awaitTurn waits for input on the terminal, and reports whether it is meant for mpiexec.
func (s *systemInput) awaitTurn() bool {
	s.keyboard.retake()
	if inForeground() {
		sys.AwaitReadable(unix.Stdin)
	}
	isForPager := !s.terminal.Stdout && !s.byKey && sys.PassesKeys(unix.Stdin) // An example is `mpiexec app | less`.
	if isForPager || !inForeground() {
		time.Sleep(backgroundPause)
		return false
	}
	return true
}
