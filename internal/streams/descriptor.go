package streams

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// A descriptor is the end of a real pipe, or the master of a real terminal. It counts itself in an account while it is open.
type descriptor struct {
	fd        int // -1 once it is closed
	direction ioloop.Events
	watch     *ioloop.Watch
	ready     func()
	account   *limits.Account
}

// open closes the descriptor if it fails.
func (d *descriptor) open(io *ioloop.Loop, events ioloop.Events) (err error) {
	d.watch, err = io.Watch(d.fd, events, func(ioloop.Events) { d.ready() })
	if err != nil {
		sys.Close(d.fd)
		return err
	}
	d.account.Take(1)
	return nil
}

// Await is part of [End].
func (d *descriptor) Await(ready func()) error {
	if ready == nil {
		return d.watch.Set(0)
	}
	d.ready = ready
	return d.watch.Set(d.direction)
}

// Close is part of [ReadEnd].
func (d *descriptor) Close() {
	d.watch.Close()
	d.fd = -1
	d.account.Release(1)
}

// An OutputDescriptor is a real [ReadEnd].
type OutputDescriptor struct{ descriptor }

// OpenReadEnd takes over fd, even if it fails. Await must follow before the loop's next turn.
func OpenReadEnd(io *ioloop.Loop, account *limits.Account, fd int) (*OutputDescriptor, error) {
	d := &OutputDescriptor{descriptor{fd: fd, direction: ioloop.Readable, account: account}}
	return d, d.open(io, ioloop.Readable)
}

// Read is part of [ReadEnd].
func (d *OutputDescriptor) Read(buffer []byte) (int, error) {
	n, err := ioloop.Read(d.fd, buffer)
	if errors.Is(err, unix.EAGAIN) {
		return 0, ErrNotReady
	}
	return n, err
}

// OtherEnd is part of [ReadEnd].
func (d *OutputDescriptor) OtherEnd() (name string, isTerminal bool) {
	if sys.HungUp(d.fd) {
		return "", false
	}
	return sys.OtherEnd(d.fd)
}

// InterruptTerminal is Ctrl-C for whichever process group has the terminal. It fails once the descriptor is closed.
func (d *OutputDescriptor) InterruptTerminal() error { return sys.InterruptTerminal(d.fd) }

// ResizeTerminal fails once the descriptor is closed.
func (d *OutputDescriptor) ResizeTerminal(rows, columns int) error {
	return sys.ResizeTerminal(d.fd, rows, columns)
}

// An inputDescriptor is a real [WriteEnd].
type inputDescriptor struct {
	descriptor
	isTerminal bool
	readEnd    int // stands in for a closed pipe that is not empty; -1 otherwise
}

// OpenWriteEnd takes over fd, even if it fails.
func OpenWriteEnd(io *ioloop.Loop, account *limits.Account, fd int, isTerminal bool) (WriteEnd, error) {
	d := &inputDescriptor{descriptor{fd: fd, direction: ioloop.Writable, account: account}, isTerminal, -1}
	if err := d.open(io, 0); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *inputDescriptor) Write(data []byte) (int, error) {
	n, err := unix.Write(d.fd, data)
	// A terminal that nobody has open is always ready, and yet full.
	if errors.Is(err, unix.EAGAIN) && (!d.isTerminal || !sys.HungUp(d.fd)) {
		return 0, ErrNotReady
	}
	return max(n, 0), err
}

func (d *inputDescriptor) IsTerminal() bool { return d.isTerminal }
func (d *inputDescriptor) ReadsLines() bool { return sys.ReadsLines(d.fd) }
func (d *inputDescriptor) WantsInput() bool { return sys.WantsInput(d.fd) }

func (d *inputDescriptor) Unread() int {
	if d.isTerminal {
		return 0
	}
	return sys.CountInPipe(max(d.fd, d.readEnd))
}

// EndInput opens the read end only now, since until then it would hide that the rank has closed its own.
func (d *inputDescriptor) EndInput() {
	if d.Unread() > 0 {
		d.readEnd = sys.OpenReadEndOf(d.fd)
	}
	if d.readEnd >= 0 {
		d.account.Take(1)
	}
	d.Close()
}

func (d *inputDescriptor) TakeBack() []byte {
	if d.readEnd < 0 {
		return nil
	}
	unread := make([]byte, d.Unread())
	n, _ := ioloop.Read(d.readEnd, unread) // A process that the rank has left may have been quicker.
	sys.Close(d.readEnd)
	d.readEnd = -1
	d.account.Release(1)
	return unread[:n]
}
