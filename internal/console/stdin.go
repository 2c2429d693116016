package console

import (
	"errors"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"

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
}

// NewStdin returns a Stdin that has read nothing. It calls deliver on the loop, with an empty piece for end of file.
// The first time that a line is typed it calls offer instead, and leaves the line, which may be meant for the shell.
func (c *Console) NewStdin(options spec.Node, offer func(), deliver func(piece []byte)) *Stdin {
	t := options.Terminal
	return &Stdin{console: c, terminal: t, byKey: options.Interactive && t.Stdin, offer: offer, deliver: deliver}
}

// Ask has one more piece read.
func (s *Stdin) Ask() {
	if s.asked == nil {
		s.asked = make(chan struct{}, 1)
		s.Resume()
		go s.relay() // it ends with the process, since a read of an inherited stream cannot be cancelled
	}
	s.asked <- struct{}{}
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
		s.console.loop.Post(s.offer)
	}
	buffer := make([]byte, 64<<10)
	for more := true; more; {
		<-s.asked
		var piece []byte
		piece, more = s.read(buffer)
		s.console.loop.Post(func() {
			if s.terminal.Stdin && !s.byKey && len(piece) > 0 && piece[len(piece)-1] == '\n' {
				s.console.lineTyped()
			}
			s.deliver(piece)
		})
	}
}

// read returns a piece, and whether more can follow it. What cannot be read has ended, as the write-only stdin of nohup.
func (s *Stdin) read(buffer []byte) (piece []byte, more bool) {
	for {
		if s.terminal.Stdin && !s.awaitTurn() {
			continue
		}
		switch n, err := unix.Read(unix.Stdin, buffer); {
		case n > 0:
			return slices.Clone(buffer[:n]), true
		case errors.Is(err, unix.EAGAIN):
			await(unix.Stdin, unix.POLLIN)
		case errors.Is(err, unix.EINTR), errors.Is(err, unix.EIO) && !inForeground():
		default:
			_, hungUp := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
			return nil, err == nil && hungUp == nil // a terminal goes on after Ctrl-D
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
