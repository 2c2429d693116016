package pmi

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/wire"
)

// A conn carries requests to a server, one at a time.
//
// Outside pipeline it never sends ahead of a reply, not even during a barrier: given two requests in one read, the Hydra
// of MPICH 3 forgets the second, and Intel's takes it for part of the first.
//
// A conn has no goroutine. What a cancelled exchange leaves undone, the next one finishes first.
type conn struct {
	socket socket

	// turn is held through an exchange, and guards the next four fields.
	turn    lock
	due     dueReplies
	input   []byte
	decoder wire.Decoder
	broken  error // why the server's replies can no longer be trusted, or nil

	// writing guards unsent. It is separate from turn, so that an abort can be sent during a barrier.
	writing lock
	unsent  []byte
}

// dueReplies describes the replies that the server has yet to give.
type dueReplies struct {
	cmd     string
	count   int
	onReply func(reply) // If not nil, it is called with each, even if a later exchange reads it.
}

func newConn(s socket) *conn {
	return &conn{socket: s, turn: newLock(), writing: newLock()}
}

// exchange sends a request, which may be empty, and returns the reply, whose command must be replyCmd.
func (c *conn) exchange(ctx context.Context, request []byte, replyCmd string) (reply, error) {
	return c.exchangeInto(ctx, request, replyCmd, nil)
}

// exchangeForDescriptors does an exchange, and also returns the descriptors that came with the reply. The caller closes them.
func (c *conn) exchangeForDescriptors(ctx context.Context, request []byte, replyCmd string) (reply, []int, error) {
	var descriptors []int
	r, err := c.exchangeInto(ctx, request, replyCmd, &descriptors)
	if err != nil {
		closeAll(descriptors)
		return reply{}, nil, err
	}
	return r, descriptors, nil
}

func (c *conn) exchangeInto(ctx context.Context, request []byte, replyCmd string, descriptors *[]int) (reply, error) {
	if err := c.takeTurn(ctx); err != nil {
		return reply{}, err
	}
	defer c.turn.release()
	if err := c.writing.acquire(ctx); err != nil {
		return reply{}, err
	}
	c.unsent = append(c.unsent, request...)
	c.due = dueReplies{cmd: replyCmd, count: 1}
	c.writing.release()
	return c.collect(ctx, descriptors)
}

// pipeline sends batches of requests until nextBatch has none, and passes the replies to each batch to onReply before it
// takes the next. A batch that has been taken is sent, by a later exchange if ctx ends. Only Muster accepts batches.
func (c *conn) pipeline(ctx context.Context, replyCmd string, onReply func(reply), nextBatch func() (requests []byte, count int)) error {
	if err := c.takeTurn(ctx); err != nil {
		return err
	}
	defer c.turn.release()
	for {
		if err := c.writing.acquire(ctx); err != nil {
			return err
		}
		requests, count := nextBatch()
		c.unsent = append(c.unsent, requests...)
		c.due = dueReplies{cmd: replyCmd, count: count, onReply: onReply}
		c.writing.release()
		if count == 0 {
			return nil
		}
		if _, err := c.collect(ctx, nil); err != nil {
			return err
		}
	}
}

// takeTurn returns with the turn held and no reply due, or with an error.
func (c *conn) takeTurn(ctx context.Context) error {
	if err := c.turn.acquire(ctx); err != nil {
		return err
	}
	err := c.broken
	if err == nil && c.due.count > 0 {
		_, err = c.collect(ctx, nil)
	}
	if err != nil {
		c.turn.release()
	}
	return err
}

// collect sends what is unsent, reads the replies that are due, and returns the last.
func (c *conn) collect(ctx context.Context, descriptors *[]int) (r reply, err error) {
	if err := c.post(ctx, nil); err != nil {
		return reply{}, err
	}
	for ; c.due.count > 0; c.due.count-- {
		r, err = c.read(ctx, descriptors)
		if err != nil {
			return reply{}, err
		}
		if r.cmd != c.due.cmd && r.refusal() == nil { // A server may refuse under any name.
			c.broken = fmt.Errorf("the server sent %.40q where %s was due", r.cmd, c.due.cmd)
			return reply{}, c.broken
		}
		if c.due.onReply != nil {
			c.due.onReply(r)
		}
	}
	return r, nil
}

// post sends what is unsent and then message, without waiting for a turn or a reply.
func (c *conn) post(ctx context.Context, message []byte) error {
	if err := c.writing.acquire(ctx); err != nil {
		return err
	}
	defer c.writing.release()
	c.unsent = append(c.unsent, message...)
	for len(c.unsent) > 0 {
		n, err := c.socket.send(ctx, c.unsent)
		if err != nil {
			return err
		}
		c.unsent = c.unsent[n:]
	}
	return nil
}

func (c *conn) read(ctx context.Context, descriptors *[]int) (reply, error) {
	for {
		message, length, err := c.decoder.Decode(c.input)
		if err != nil {
			c.broken = fmt.Errorf("read the server's reply: %w", err)
			return reply{}, c.broken
		}
		if message != nil {
			r := copyReply(message)
			c.input = slices.Delete(c.input, 0, length)
			return r, nil
		}
		c.input = slices.Grow(c.input, 4096)
		n, err := c.socket.receive(ctx, c.input[len(c.input):cap(c.input)], descriptors)
		if err != nil {
			return reply{}, err
		}
		c.input = c.input[:len(c.input)+n]
	}
}

// A lock is a mutex that a context can stop waiting for.
type lock chan struct{}

func newLock() lock { return make(lock, 1) }

func (l lock) acquire(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l lock) release() { <-l }
