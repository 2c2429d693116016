// Package link carries messages over a stream between two processes of Muster. A message is a plain struct, and whoever
// reads a link says which [Types] it takes.
//
// The stream must already be private and authenticated. A link is used either by one goroutine that blocks, with Write
// and Read, or from an event loop, with Attach and Send.
package link

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/muster/muster/ioloop"
)

// Each side starts with a greeting of fixed length. The version changes when an older peer would misread a message.
const (
	// GreetingStart is the same in all versions, so it also tells a binary of Muster from others.
	GreetingStart = "MUSTER LINK "
	greeting      = GreetingStart + "002\n"
)

const (
	// window is how many messages may be on their way from the reader to the loop.
	window = 16
	// fullQueue is how much may wait to be sent before the peer's messages are no longer read.
	fullQueue = 64 << 20
	// closeTimeout is how long Close waits for the peer to take what is left.
	closeTimeout = 10 * time.Second
)

// ErrStranger says that the peer is not Muster.
var ErrStranger = errors.New("the other end does not speak Muster's link protocol")

// A Handler is called on the loop.
type Handler interface {
	Received(message any)
	// Closed is the last call, whichever side has closed. The error is io.EOF for the peer's orderly close, and nil for ours.
	Closed(err error)
}

// An Idler is a stream that can wait for input in a shallow call. A goroutine keeps the largest stack that it has
// needed, which adds up over thousands of links, so the reader of such a stream leaves the waiting to a new one.
type Idler interface {
	// IsIdle reports whether a read would wait.
	IsIdle() bool
	// AwaitInput returns when a read may no longer wait.
	AwaitInput()
}

// A Link is one end of a stream.
type Link struct {
	stream  io.ReadWriteCloser
	decoder decoder

	loop       *ioloop.Loop
	types      Types
	lastShared identity // lastShared identifies the last shared part that has been sent.
	handler    Handler
	tokens     chan struct{} // The reader takes a token for each message, and the loop gives it back.
	owed       int           // owed counts the tokens that are held back while the queue is full.
	queue      *queue        // queue is nil when it is empty.
	writing    bool
	closing    *ioloop.Timer // closing is nil until Close.
	closed     bool
	input      noticingReader
}

// Open greets the peer and checks its greeting. It blocks. If it fails, the stream is still the caller's to close.
func Open(stream io.ReadWriteCloser) (*Link, error) {
	if _, err := io.WriteString(stream, greeting); err != nil {
		return nil, err
	}
	theirs := make([]byte, len(greeting))
	if _, err := io.ReadFull(stream, theirs); err != nil {
		return nil, err
	}
	version, isMuster := strings.CutPrefix(string(theirs), GreetingStart)
	if !isMuster {
		return nil, ErrStranger
	} else if string(theirs) != greeting {
		return nil, fmt.Errorf("the other end has version %q of Muster's link protocol, and this one %q; install the same release on both",
			version[:3], greeting[len(GreetingStart):][:3])
	}
	return &Link{stream: stream}, nil
}

// Write sends a message, and blocks until the stream has taken it. It is for before Attach.
func (l *Link) Write(message any) error {
	var data bytes.Buffer
	encode(&data, "", message)
	_, err := data.WriteTo(l.stream)
	return err
}

// Read waits for a message of one of the types. It is for before Attach.
func (l *Link) Read(types Types) (any, error) { return l.decoder.next(l.stream, types) }

// Attach hands the link over to a loop, from which alone it may be used from now on. It carries those types both ways.
func (l *Link) Attach(loop *ioloop.Loop, types Types, handler Handler) {
	l.loop, l.types, l.handler = loop, types, handler
	l.tokens = make(chan struct{}, window)
	l.input.reader = l.stream
	for range window {
		l.tokens <- struct{}{}
	}
	go l.readAll() // It ends when the stream is closed.
}

func (l *Link) readAll() {
	for {
		if stream, canIdle := l.stream.(Idler); canIdle && stream.IsIdle() {
			go func() {
				stream.AwaitInput()
				l.readAll()
			}()
			return
		}
		_, isOpen := <-l.tokens
		if !isOpen {
			return
		}
		message, err := l.decoder.next(&l.input, l.types)
		if err != nil {
			l.loop.Post(func() { l.end(err) })
			return
		}
		l.loop.Post(func() {
			_, isPing := message.(Ping)
			if !isPing && l.closing == nil && !l.closed {
				l.handler.Received(message)
			}
			l.owed++
			l.repay()
		})
	}
}

// repay gives the reader its tokens back, as long as the queue has room.
func (l *Link) repay() {
	for ; l.owed > 0 && !l.closed && (l.queue == nil || l.queue.size() < fullQueue); l.owed-- {
		l.tokens <- struct{}{}
	}
}

// Send queues a message, and keeps nothing of it. Once the link is closed it does nothing.
func (l *Link) Send(message any) {
	if !l.maySend(message) {
		return
	}
	l.openQueue()
	encode(&l.queue.tail, "", message)
}

// maySend reports whether the link is still open for sending. It panics if the link does not carry the message's type.
func (l *Link) maySend(message any) bool {
	if !l.types.has(message) {
		panic(fmt.Sprintf("this link does not carry a %T", message))
	}
	return !l.closed && l.closing == nil
}

// openQueue makes a queue if there is none, and sees that it will be written.
func (l *Link) openQueue() {
	if l.queue == nil {
		l.queue = new(queue)
		l.loop.Defer(l.flush) // One write then takes all that this turn of the loop sends.
	}
}

func (l *Link) flush() {
	if l.writing || l.closed {
		return
	}
	if l.queue == nil {
		if l.closing != nil {
			l.hangUp()
		}
		return
	}
	batch := l.queue
	l.queue, l.writing = nil, true
	l.repay()
	go func() {
		_ = batch.writeTo(l.stream) // The reader meets the same fault, after the peer's last messages.
		l.loop.Post(func() {
			l.writing = false
			l.flush()
		})
	}()
}

// Close ends an attached link once what is queued has been sent. No more messages are received.
func (l *Link) Close() {
	if l.closing == nil && !l.closed {
		l.closing = l.loop.After(closeTimeout, func() { l.end(nil) })
		l.loop.Defer(l.flush)
	}
}

// Abort ends an attached link at once.
func (l *Link) Abort() { l.end(nil) }

// IsFlushed reports whether the stream has taken all that has been sent.
func (l *Link) IsFlushed() bool { return l.queue == nil && !l.writing }

// hangUp lets the peer close first where it can: closing a socket with unread input would reset it, and lose our last messages.
func (l *Link) hangUp() {
	half, canHalfClose := l.stream.(interface{ CloseWrite() error })
	if !canHalfClose {
		l.end(nil)
		return
	}
	l.writing = true
	go func() { _ = half.CloseWrite() }() // If this fails, so does the reader.
}

func (l *Link) end(err error) {
	if l.closed {
		return
	}
	if l.closing != nil {
		err = nil
	}
	l.closed, l.queue = true, nil
	l.closing.Stop()
	close(l.tokens)
	go func() { _ = l.stream.Close() }() // Closing a TLS stream writes, and so may block.
	l.handler.Closed(err)
}
