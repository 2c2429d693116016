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
)

// backgroundPause is how often mpiexec looks whether the terminal has become its own. A shell's fg sends no signal to a
// job that is running.
const backgroundPause = 100 * time.Millisecond

// Stdin reads mpiexec's stdin for ranks that cannot inherit it, a piece each time it is asked to. Its methods belong to
// the loop. The reads are made by one goroutine, which has at most one request at a time.
type Stdin struct {
	console  *Console
	terminal spec.Terminal
	byKey    bool  // The rank's own terminal echoes and edits, so keys are passed on one by one.
	origin   int64 // origin is where a file stood at the start. It is negative if stdin is no file.
	offer    func()
	deliver  func(piece []byte)

	keyboard keyboard
	released bool // The keyboard is not to be taken again in this attempt.

	asked   chan struct{} // asked takes requests to the goroutine. It is nil until that has been started.
	wanted  bool          // Ask has been called, and no piece has been delivered since.
	reading bool          // A read is under way.
	stale   bool          // That read is for an earlier attempt, and the file is to be rewound after it.
	held    [][]byte      // held has the piece, if there is one, that came when none was wanted.
}

// NewStdin returns a Stdin that has read nothing. It calls deliver on the loop, with an empty piece for end of file.
// The first time that a line is typed it calls offer instead, and leaves the line, which may be meant for the shell.
// It may block, and is called before the loop runs.
func (c *Console) NewStdin(options spec.Node, offer func(), deliver func(piece []byte)) *Stdin {
	origin, _ := unix.Seek(unix.Stdin, 0, io.SeekCurrent)
	return &Stdin{
		console: c, terminal: options.Terminal, byKey: options.Interactive && options.Terminal.Stdin,
		origin: origin, offer: offer, deliver: deliver,
	}
}

// Ask has one more piece read.
func (s *Stdin) Ask() {
	if s.asked == nil {
		s.asked = make(chan struct{}, 1)
		go s.relay() // It ends with the process, since a read of an inherited stream cannot be cancelled.
	}
	s.Resume()
	s.wanted = true
	switch {
	case len(s.held) > 0:
		piece := s.held[0]
		s.held = nil
		s.reading = true
		s.console.loop.Defer(func() { s.arrived(piece) })
	case !s.reading:
		s.reading = true
		s.asked <- struct{}{}
	}
}

// Restart prepares for another attempt at the job. That reads a file from the start, and anything else from where it is.
func (s *Stdin) Restart() {
	s.wanted = false
	s.released = false
	if s.origin < 0 || s.terminal.Stdin {
		return
	}
	s.held = nil
	s.stale = s.reading
	if !s.stale {
		// This only sets an offset, and could wait only for a read that is under way. It has worked before, so it cannot fail.
		_, _ = unix.Seek(unix.Stdin, s.origin, io.SeekStart)
	}
}

// endRead notes that a read has ended, and reports whether its result is wanted.
func (s *Stdin) endRead() (wanted bool) {
	wanted = s.wanted
	s.wanted = false
	s.reading = false
	return wanted
}

func (s *Stdin) arrived(piece []byte) {
	wanted := s.endRead()
	switch {
	case s.stale:
		s.Restart()
		if wanted {
			s.Ask()
		}
	case wanted:
		s.deliver(piece)
	default:
		s.held = [][]byte{piece}
	}
}

// Suspend leaves the terminal as it was found. The caller calls it before it exits, too.
func (s *Stdin) Suspend() { s.keyboard.want(false) }

// Resume undoes Suspend.
func (s *Stdin) Resume() { s.keyboard.want(s.byKey && s.asked != nil && !s.released) }

// ReleaseKeys is Suspend for good.
func (s *Stdin) ReleaseKeys() {
	s.released = true
	s.Suspend()
}

// relay is the goroutine that reads. It posts what it has read to the loop.
func (s *Stdin) relay() {
	runtime.LockOSThread()
	sys.ForbidTerminalStops()

	if s.terminal.Stdin && !s.byKey {
		<-s.asked
		for typed := false; !typed; {
			typed = s.awaitTurn()
		}
		s.console.loop.Post(func() {
			wanted := s.endRead()
			if wanted {
				s.offer()
			}
		})
	}
	buffer := make([]byte, 64<<10)
	for range s.asked {
		piece := s.read(buffer)
		s.console.loop.Post(func() {
			if s.terminal.Stdin && !s.byKey && len(piece) > 0 && piece[len(piece)-1] == '\n' {
				s.console.lineTyped()
			}
			s.arrived(piece)
		})
		if len(piece) == 0 && s.terminal.Stdin && !term.IsTerminal(unix.Stdin) { // The terminal has hung up. After Ctrl-D it goes on.
			return
		}
	}
}

// read returns an empty piece at the end. What cannot be read has ended, as the write-only stdin of nohup has.
func (s *Stdin) read(buffer []byte) (piece []byte) {
	for {
		if s.terminal.Stdin && !s.awaitTurn() {
			continue
		}
		n, err := unix.Read(unix.Stdin, buffer)
		switch {
		case n > 0:
			return slices.Clone(buffer[:n])
		case errors.Is(err, unix.EAGAIN):
			sys.AwaitReadable(unix.Stdin)
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EIO) && !inForeground():
		default:
			return nil
		}
	}
}

// awaitTurn waits for input on the terminal, and reports whether it is meant for mpiexec.
func (s *Stdin) awaitTurn() bool {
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
