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
)

// backgroundPause is how often mpiexec looks whether the terminal has become its own. A shell's fg sends no signal to a
// job that is running.
const backgroundPause = 100 * time.Millisecond

// Stdin reads mpiexec's stdin for ranks that cannot inherit it, a piece each time it is asked to.
type Stdin struct {
	console  *Console
	terminal spec.Terminal
	byKey    bool // the rank's own terminal echoes and edits
	keyboard keyboard
	released bool
	offer    func()
	deliver  func(piece []byte)
	asked    chan struct{} // nil until the reader has been started

	origin  int64    // where a file was at the start; negative if stdin is none
	wanted  bool     // Ask has not had its piece
	reading bool     // the reader has not had its say
	stale   bool     // and the file is to be rewound when it has
	held    [][]byte // a piece that no one wants yet
}

// NewStdin returns a Stdin that has read nothing. It calls deliver on the loop, with an empty piece for end of file.
// The first time that a line is typed it calls offer instead, and leaves the line, which may be meant for the shell.
func (c *Console) NewStdin(options spec.Node, offer func(), deliver func(piece []byte)) *Stdin {
	t := options.Terminal
	origin, _ := unix.Seek(unix.Stdin, 0, io.SeekCurrent)
	return &Stdin{origin: origin, console: c, terminal: t, byKey: options.Interactive && t.Stdin, offer: offer, deliver: deliver}
}

// Ask has one more piece read.
func (s *Stdin) Ask() {
	if s.asked == nil {
		s.asked = make(chan struct{}, 1)
		go s.relay() // it ends with the process, since a read of an inherited stream cannot be cancelled
	}
	s.Resume()
	if s.wanted = true; len(s.held) > 0 {
		piece := s.held[0]
		s.held, s.reading = nil, true
		s.console.loop.Defer(func() { s.arrived(piece) })
	} else if !s.reading {
		s.reading = true
		s.asked <- struct{}{}
	}
}

// Restart is for another attempt at the job. That reads a file from the start, and anything else from where it is.
func (s *Stdin) Restart() {
	if s.wanted, s.released = false, false; s.origin < 0 || s.terminal.Stdin {
		return
	}
	if s.held, s.stale = nil, s.reading; !s.stale {
		_, _ = unix.Seek(unix.Stdin, s.origin, io.SeekStart) // it has worked before
	}
}

// settle ends a read, and reports whether its result is wanted.
func (s *Stdin) settle() (wanted bool) {
	wanted, s.wanted, s.reading = s.wanted, false, false
	return wanted
}

func (s *Stdin) arrived(piece []byte) {
	switch wanted := s.settle(); {
	case s.stale:
		if s.Restart(); wanted {
			s.Ask()
		}
	case wanted:
		s.deliver(piece)
	default:
		s.held = [][]byte{piece}
	}
}

// Suspend leaves the terminal as it was found. It is for the end too.
func (s *Stdin) Suspend() { s.keyboard.want(false) }

// Resume undoes Suspend.
func (s *Stdin) Resume() { s.keyboard.want(s.byKey && s.asked != nil && !s.released) }

// ReleaseKeys is Suspend for good.
func (s *Stdin) ReleaseKeys() {
	s.released = true
	s.Suspend()
}

func (s *Stdin) relay() {
	// With SIGTTIN blocked, reading a terminal from the background is an error, and does not stop the process.
	runtime.LockOSThread()
	var blocked unix.Sigset_t
	blocked.Val[0] = 1 << (unix.SIGTTIN - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &blocked, nil) // fails only for a bad argument

	if s.terminal.Stdin && !s.byKey {
		<-s.asked
		for typed := false; !typed; {
			typed = s.awaitTurn()
		}
		s.console.loop.Post(func() {
			if s.settle() {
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
		if len(piece) == 0 && s.terminal.Stdin && !term.IsTerminal(unix.Stdin) { // it has hung up; after Ctrl-D it goes on
			return
		}
	}
}

// read returns an empty piece at the end. What cannot be read has ended, as the write-only stdin of nohup.
func (s *Stdin) read(buffer []byte) (piece []byte) {
	for {
		if s.terminal.Stdin && !s.awaitTurn() {
			continue
		}
		switch n, err := unix.Read(unix.Stdin, buffer); {
		case n > 0:
			return slices.Clone(buffer[:n])
		case errors.Is(err, unix.EAGAIN):
			await(unix.Stdin, unix.POLLIN)
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EIO) && !inForeground():
		default:
			return nil
		}
	}
}

// awaitTurn waits for input on the terminal, and reports whether it is meant for mpiexec.
func (s *Stdin) awaitTurn() bool {
	if s.keyboard.retake(); inForeground() {
		await(unix.Stdin, unix.POLLIN)
	}
	settings, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	isPagers := err == nil && settings.Lflag&unix.ICANON == 0 && !s.terminal.Stdout && !s.byKey // as in `mpiexec app | less`
	if isPagers || !inForeground() {
		time.Sleep(backgroundPause)
		return false
	}
	return true
}
