package streams

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/limits"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// A Descriptor is the end of a real pipe, or the master of a real terminal. It counts itself in an account while it is open.
type Descriptor struct {
	fd         int // -1 once it is closed
	isTerminal bool
	direction  ioloop.Events
	watch      *ioloop.Watch
	ready      func()
	account    *limits.Account
}

// OpenReadEnd takes over fd, even if it fails. Await must follow before the loop's next turn.
func OpenReadEnd(io *ioloop.Loop, account *limits.Account, fd int) (*Descriptor, error) {
	d := &Descriptor{fd: fd, direction: ioloop.Readable, account: account}
	return d, d.open(io, ioloop.Readable)
}

// OpenWriteEnd takes over fd, even if it fails.
func OpenWriteEnd(io *ioloop.Loop, account *limits.Account, fd int, isTerminal bool) (*Descriptor, error) {
	d := &Descriptor{fd: fd, isTerminal: isTerminal, direction: ioloop.Writable, account: account}
	return d, d.open(io, 0)
}

func (d *Descriptor) open(io *ioloop.Loop, events ioloop.Events) (err error) {
	d.watch, err = io.Watch(d.fd, events, func(ioloop.Events) { d.ready() })
	if err != nil {
		sys.Close(d.fd)
		return err
	}
	d.account.Take(1)
	return nil
}

// Await is part of [End].
func (d *Descriptor) Await(ready func()) error {
	if ready == nil {
		return d.watch.Set(0)
	}
	d.ready = ready
	return d.watch.Set(d.direction)
}

// Close is part of [End].
func (d *Descriptor) Close() {
	d.watch.Close()
	d.fd = -1
	d.account.Release(1)
}

// Read is part of [ReadEnd].
func (d *Descriptor) Read(buffer []byte) (int, error) {
	n, err := ioloop.Read(d.fd, buffer)
	if errors.Is(err, unix.EAGAIN) {
		return 0, ErrNotReady
	}
	return n, err
}

// OtherEnd is part of [ReadEnd].
func (d *Descriptor) OtherEnd() (name string, isTerminal bool) {
	if sys.HungUp(d.fd) {
		return "", false
	}
	return sys.OtherEnd(d.fd)
}

// Write is part of [WriteEnd].
func (d *Descriptor) Write(data []byte) (int, error) {
	n, err := unix.Write(d.fd, data)
	// A terminal that nobody has open is always ready, and yet full.
	if errors.Is(err, unix.EAGAIN) && (!d.isTerminal || !sys.HungUp(d.fd)) {
		return 0, ErrNotReady
	}
	return max(n, 0), err
}

// IsTerminal is part of [WriteEnd].
func (d *Descriptor) IsTerminal() bool { return d.isTerminal }

// ReadsLines is part of [WriteEnd].
func (d *Descriptor) ReadsLines() bool { return sys.ReadsLines(d.fd) }

// WantsInput is part of [WriteEnd].
func (d *Descriptor) WantsInput() bool { return sys.WantsInput(d.fd) }

// InterruptTerminal is Ctrl-C for whichever process group has the terminal. It fails once the descriptor is closed.
func (d *Descriptor) InterruptTerminal() error { return sys.InterruptTerminal(d.fd) }

// ResizeTerminal fails once the descriptor is closed.
func (d *Descriptor) ResizeTerminal(rows, columns int) error {
	return sys.ResizeTerminal(d.fd, rows, columns)
}
