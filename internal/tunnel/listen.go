package tunnel

import (
	"errors"
	"syscall"
	"time"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/ioloop"
)

// Listen hands over each connection that this process's own user makes to an abstract socket, for as long as the loop runs.
func Listen(loop *ioloop.Loop, name string, accepted func(socket int)) error {
	listener, err := sys.ListenAbstract(name)
	if err != nil {
		return err
	}
	var watch *ioloop.Watch
	watch, err = loop.Watch(listener, ioloop.Readable, func(ioloop.Events) {
		socket, err := sys.AcceptAbstract(listener)
		if errors.Is(err, syscall.EAGAIN) {
			return
		}
		if err != nil { // Descriptors are short, and the loop would spin.
			_ = watch.Set(0)
			loop.After(100*time.Millisecond, func() { _ = watch.Set(ioloop.Readable) })
			return
		}
		if _, err := sys.OwnUsersPeer(socket); err != nil {
			sys.Close(socket)
			return
		}
		accepted(socket)
	})
	if err != nil {
		sys.Close(listener)
	}
	return err
}
