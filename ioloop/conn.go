package ioloop

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// backlogLimit is how much unsent data makes a Conn stop reading.
const backlogLimit = 64 << 10

// A Handler is told what happens on a [Conn].
type Handler interface {
	// Received is given all input that it has not yet used, and returns how much of it it has used now. It is called
	// again at once if it used some but not all, so it may take one message a call. It borrows data for the call,
	// and must bound what it leaves unused.
	Received(data []byte) (used int)
	// Closed is the last call. The error is io.EOF if the peer closed the connection. [Conn.Close] does not cause it.
	Closed(err error)
}

// A Conn is a stream socket with buffers. It stops reading while the peer does not take what is written to it, and
// holds no buffer while it is idle.
type Conn struct {
	input
	handler Handler
	unused  []byte // read, and not yet used
	output  []byte // written, and not yet sent

	paused   bool
	withheld bool // unused may hold messages that the handler has not seen
	deaf     bool // the peer no longer reads
}

// Conn starts to serve a connected stream socket, which it owns unless it fails. The socket may be in blocking mode.
func (l *Loop) Conn(socket int, handler Handler) (*Conn, error) {
	c := &Conn{handler: handler}
	if err := c.open(l, socket, c.ready); err != nil {
		return nil, err
	}
	return c, nil
}

// Write sends data, now or when the peer has room. It is dropped if the peer is gone, whose last input still arrives.
func (c *Conn) Write(data []byte) {
	if c.closed() || c.deaf {
		return
	}
	if l := c.watch.loop; l.gathering == c && len(c.output) == 0 {
		if l.gathered = append(l.gathered, data...); len(l.gathered) >= backlogLimit {
			c.sendGathered()
		}
		return
	}
	c.sendOrQueue(data)
}

// PassesFiles reports whether WriteFiles can ever succeed, which takes a Unix socket.
func (c *Conn) PassesFiles() bool { return c.local }

// WriteFiles is Write with descriptors, which stay the caller's. If they cannot be sent at once, it writes nothing and
// reports false.
func (c *Conn) WriteFiles(data []byte, fds []int) bool {
	if c.watch.loop.gathering == c {
		c.sendGathered()
	}
	if !c.local || c.closed() || len(c.output) > 0 {
		return false
	}
	sent, err := unix.SendmsgN(c.watch.fd, data, unix.UnixRights(fds...), nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	if err == nil {
		c.sendOrQueue(data[sent:])
	}
	return err == nil
}

func (c *Conn) sendGathered() {
	l := c.watch.loop
	c.sendOrQueue(l.gathered)
	l.gathered = l.gathered[:0]
}

func (c *Conn) sendOrQueue(data []byte) {
	if len(c.output) == 0 && len(data) > 0 {
		data = c.send(data)
	}
	if len(data) > 0 {
		c.output = append(c.output, data...)
		c.update()
	}
}

// Pause stops the calls of Received and Closed until Resume.
func (c *Conn) Pause() {
	c.paused = true
	c.update()
}

// Resume undoes any Pause, and has the input that the handler left unused offered to it again.
func (c *Conn) Resume() {
	c.paused, c.withheld = false, len(c.unused) > 0
	c.update()
}

// Drain delivers the input that has already arrived, without waiting for the loop's next turn. It is for a peer that is
// known to be gone, so whatever is written from now on is dropped. It must not be called from any Conn's handler.
func (c *Conn) Drain() {
	c.deaf, c.output = true, nil
	c.deliverWithheld()
	const mostReads = 64 // more than a socket holds, and a bound in case a child of the peer goes on writing
	for range mostReads {
		if !c.listening() || !c.read() {
			break
		}
	}
	c.update()
}

// Close closes the socket and drops what is unsent. A second call does nothing.
func (c *Conn) Close() {
	if c.watch.loop.gathering == c {
		c.sendGathered()
	}
	c.close()
	c.unused, c.output = nil, nil
}

func (c *Conn) closed() bool { return c.watch.fd < 0 }

func (c *Conn) listening() bool { return !c.closed() && !c.paused && len(c.output) < backlogLimit }

func (c *Conn) ready(events Events) {
	if events&Writable != 0 {
		if c.output = c.send(c.output); len(c.output) == 0 {
			c.output = nil
		}
		c.update()
	}
	if events&Readable != 0 {
		c.deliverWithheld()
	}
	if events&Readable != 0 && c.listening() {
		c.read()
	}
}

// send returns the part of data that has yet to be sent.
func (c *Conn) send(data []byte) []byte {
	sent, err := send(c.watch.fd, data)
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		c.deaf = true
		return nil
	}
	return data[sent:]
}

// read reports whether there was any input.
func (c *Conn) read() bool {
	data, err := c.next()
	switch {
	case errors.Is(err, unix.EAGAIN):
	case err != nil:
		c.fail(os.NewSyscallError("recv", err))
	case len(data) == 0:
		c.fail(io.EOF)
	case len(c.unused) == 0:
		c.unused = append([]byte(nil), c.deliver(data)...)
	default:
		c.unused = c.deliver(append(c.unused, data...))
	}
	c.settle()
	return len(data) > 0
}

// deliver returns what the handler has left of data.
// The replies to all of it are sent together.
func (c *Conn) deliver(data []byte) []byte {
	c.watch.loop.gathering = c
	defer func() {
		c.sendGathered()
		c.watch.loop.gathering = nil
	}()
	for len(data) > 0 && !c.closed() {
		if !c.listening() {
			c.withheld = true
			return data
		}
		used := c.handler.Received(data)
		if used == 0 {
			return data
		}
		data = data[used:]
	}
	return nil
}

func (c *Conn) deliverWithheld() {
	if c.withheld {
		c.withheld = false
		c.unused = c.deliver(c.unused)
	}
}

// update asks for the events that the present state needs.
func (c *Conn) update() {
	if c.closed() {
		return
	}
	var events Events
	if len(c.output) > 0 {
		events |= Writable
	}
	if c.listening() {
		events |= Readable
		if c.withheld {
			c.watch.loop.Defer(c.deliverWithheld)
		}
	}
	if err := c.watch.Set(events); err != nil {
		c.watch.loop.Defer(func() { c.fail(err) })
	}
}

func (c *Conn) fail(err error) {
	if !c.closed() {
		c.Close()
		c.handler.Closed(err)
	}
}
