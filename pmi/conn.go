package pmi

import (
	"context"
	"fmt"
	"slices"

	"github.com/muster/muster/wire"
)

// A conn carries requests to a server, one at a time.
//
// It never sends ahead of a reply, not even during a barrier: given two requests in one read, the Hydra of MPICH 3
// forgets the second, and Intel's takes it for part of the first.
//
// A conn has no goroutine. What a cancelled exchange leaves undone, the next one finishes first.
type conn struct {
	socket socket

	turn    lock // held through an exchange; guards the next four
	owed    string
	input   []byte
	decoder wire.Decoder
	broken  error

	writing lock // apart from turn, so that an abort can pass a barrier; guards unsent
	unsent  []byte
}

func newConn(s socket) *conn {
	return &conn{socket: s, turn: newLock(), writing: newLock()}
}

// exchange sends a request, which may be empty, and returns the reply, whose command must be replyCmd.
func (c *conn) exchange(ctx context.Context, request []byte, replyCmd string) (reply, error) {
	if err := c.turn.acquire(ctx); err != nil {
		return reply{}, err
	}
	defer c.turn.release()
	if c.broken != nil {
		return reply{}, c.broken
	}
	if c.owed != "" {
		if _, err := c.collect(ctx); err != nil {
			return reply{}, err
		}
	}
	if err := c.writing.acquire(ctx); err != nil {
		return reply{}, err
	}
	c.unsent, c.owed = append(c.unsent, request...), replyCmd
	c.writing.release()
	return c.collect(ctx)
}

// collect sends what is unsent, and reads the reply that is owed.
func (c *conn) collect(ctx context.Context) (reply, error) {
	if err := c.post(ctx, nil); err != nil {
		return reply{}, err
	}
	r, err := c.read(ctx)
	if err != nil {
		return reply{}, err
	}
	if r.cmd != c.owed && r.refusal() == nil { // a server may refuse under any name
		c.broken = fmt.Errorf("the server sent %.40q where %s was due", r.cmd, c.owed)
		return reply{}, c.broken
	}
	c.owed = ""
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

func (c *conn) read(ctx context.Context) (reply, error) {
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
		n, err := c.socket.receive(ctx, c.input[len(c.input):cap(c.input)])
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
