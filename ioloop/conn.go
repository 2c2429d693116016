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

// A Replier is a [Handler] whose peer may shut down its sending side, and still wait for replies.
type Replier interface {
	Handler
	// OwesReplies is asked at the end of the input, and again after each write. While it is true, the Conn stays open
	// for writing, and Resume still offers the unused input. Only of a Unix socket is it sure that the peer is still there.
	OwesReplies(isPeerSure bool) bool
}

// A Conn is a stream socket with buffers. It stops reading while the peer does not take what is written to it, and
// holds no buffer while it is idle.
type Conn struct {
	input
	handler Handler
	unused  []byte // input that the handler has not yet used
	output  []byte // output that the socket has not yet taken

	paused      bool
	withheld    bool // whether unused may hold messages that the handler has not seen
	inputEnded  bool // whether it is open only for a Replier's replies
	dropsWrites bool // whether the peer is known to read no more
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
	if c.inputEnded {
		c.watch.loop.Defer(c.closeIfServed)
	}
	if c.closed() || c.dropsWrites {
		return
	}
	if l := c.watch.loop; l.delivering == c && len(c.output) == 0 {
		l.replies = append(l.replies, data...)
		if len(l.replies) >= backlogLimit {
			c.sendReplies()
		}
		return
	}
	c.sendOrQueue(data)
}

// PassesFiles reports whether WriteFiles can ever succeed, which takes a Unix socket.
func (c *Conn) PassesFiles() bool { return c.isUnix }

// WriteFiles is Write with descriptors, which stay the caller's. If they cannot be sent at once, it writes nothing and
// reports false.
func (c *Conn) WriteFiles(data []byte, fds []int) bool {
	if c.watch.loop.delivering == c {
		c.sendReplies()
	}
	if !c.isUnix || c.closed() || len(c.output) > 0 {
		return false
	}
	sent, err := unix.SendmsgN(c.watch.fd, data, unix.UnixRights(fds...), nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	if err == nil {
		c.sendOrQueue(data[sent:])
	}
	return err == nil
}

// sendReplies sends what the running handler has written so far.
func (c *Conn) sendReplies() {
	l := c.watch.loop
	c.sendOrQueue(l.replies)
	l.replies = l.replies[:0]
}

func (c *Conn) sendOrQueue(data []byte) {
	if len(c.output) == 0 && len(data) > 0 {
		data = c.send(data)
	}
	if len(data) > 0 {
		c.output = append(c.output, data...)
		c.updateWatch()
	}
}

// Pause stops the calls of Received and Closed until Resume.
func (c *Conn) Pause() {
	c.paused = true
	c.updateWatch()
}

// Resume undoes any Pause, and has the input that the handler left unused offered to it again.
func (c *Conn) Resume() {
	c.paused = false
	c.withheld = len(c.unused) > 0
	c.updateWatch()
}

// Drain delivers the input that has already arrived, without waiting for the loop's next turn. It is for a peer that is
// known to be gone, so whatever is written from now on is dropped. It must not be called from any Conn's handler.
func (c *Conn) Drain() {
	c.dropsWrites = true
	c.output = nil
	c.deliverWithheld()
	const maxReads = 64 // more than a socket holds, and a bound in case a child of the peer goes on writing
	for range maxReads {
		if !c.wantsInput() || c.inputEnded {
			break
		}
		if gotInput := c.read(); !gotInput {
			break
		}
	}
	c.updateWatch()
}

// Close closes the socket and drops what is unsent. A second call does nothing.
func (c *Conn) Close() {
	if c.watch.loop.delivering == c {
		c.sendReplies()
	}
	c.close()
	c.unused, c.output = nil, nil
}

func (c *Conn) closed() bool { return c.watch.fd < 0 }

func (c *Conn) wantsInput() bool { return !c.closed() && !c.paused && len(c.output) < backlogLimit }

func (c *Conn) ready(events Events) {
	if events&Writable != 0 {
		c.output = c.send(c.output)
		if len(c.output) == 0 {
			c.output = nil
		}
		c.updateWatch()
		c.closeIfServed()
	}
	if events&Readable != 0 {
		c.deliverWithheld()
	}
	if events&Readable != 0 && c.wantsInput() && !c.inputEnded {
		c.read()
	}
}

// send writes what the socket takes at once, and returns the rest. If the peer is gone, it drops all.
func (c *Conn) send(data []byte) []byte {
	sent, err := send(c.watch.fd, data)
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		c.dropsWrites = true
		return nil
	}
	return data[sent:]
}

// read reads once, delivers the input, and reports whether there was any.
func (c *Conn) read() bool {
	data, err := c.next()
	switch {
	case errors.Is(err, unix.EAGAIN):
	case err != nil:
		c.fail(os.NewSyscallError("recv", err))
	case len(data) == 0:
		c.endInput()
	case len(c.unused) == 0:
		c.unused = append([]byte(nil), c.deliver(data)...)
	default:
		c.unused = c.deliver(append(c.unused, data...))
	}
	c.scheduleDiscard()
	return len(data) > 0
}

// deliver gives data to the handler, and returns what that has left unused. The replies to all of it are sent together.
func (c *Conn) deliver(data []byte) []byte {
	c.watch.loop.delivering = c
	defer func() {
		c.sendReplies()
		c.watch.loop.delivering = nil
	}()
	for len(data) > 0 && !c.closed() {
		if !c.wantsInput() {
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
		c.closeIfServed()
	}
}

// updateWatch asks for the events that the present state needs.
func (c *Conn) updateWatch() {
	if c.closed() {
		return
	}
	var events Events
	if len(c.output) > 0 {
		events |= Writable
	}
	if c.wantsInput() && !c.inputEnded {
		events |= Readable
	}
	if c.wantsInput() && c.withheld {
		c.watch.loop.Defer(c.deliverWithheld)
	}
	if err := c.watch.Set(events); err != nil {
		c.watch.loop.Defer(func() { c.fail(err) })
	}
}

func (c *Conn) endInput() {
	if _, isReplier := c.handler.(Replier); !isReplier || c.isPeerGone() {
		c.fail(io.EOF)
		return
	}
	c.inputEnded = true
	c.updateWatch()
	c.closeIfServed()
}

// isPeerGone reports whether the peer is known to have closed both directions.
func (c *Conn) isPeerGone() bool {
	polled := []unix.PollFd{{Fd: int32(c.watch.fd)}}
	_, _ = unix.Poll(polled, 0) // If it fails, nothing is known.
	return c.dropsWrites || polled[0].Revents&unix.POLLHUP != 0
}

func (c *Conn) closeIfServed() {
	if !c.inputEnded || c.closed() || c.paused {
		return
	}
	if c.dropsWrites || (len(c.output) == 0 && !c.withheld && !c.handler.(Replier).OwesReplies(c.isUnix)) {
		c.fail(io.EOF)
	}
}

func (c *Conn) fail(err error) {
	if !c.closed() {
		c.Close()
		c.handler.Closed(err)
	}
}
