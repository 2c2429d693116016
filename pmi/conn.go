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

	turn    lock // held through an exchange; guards the next four
	owed    debt
	input   []byte
	decoder wire.Decoder
	broken  error

	writing lock // apart from turn, so that an abort can pass a barrier; guards unsent
	unsent  []byte
}

// A debt is the replies that the server has yet to give.
type debt struct {
	cmd   string
	count int
	note  func(reply) // if not nil, is shown each of them, even if another exchange comes to read it
}

func newConn(s socket) *conn {
	return &conn{socket: s, turn: newLock(), writing: newLock()}
}

// exchange sends a request, which may be empty, and returns the reply, whose command must be replyCmd.
func (c *conn) exchange(ctx context.Context, request []byte, replyCmd string) (reply, error) {
	return c.exchangeInto(ctx, request, replyCmd, nil)
}

// exchangeForDescriptors is exchange that also returns the descriptors that came with the reply, for the caller to close.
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
	c.unsent, c.owed = append(c.unsent, request...), debt{cmd: replyCmd, count: 1}
	c.writing.release()
	return c.collect(ctx, descriptors)
}

// pipeline sends pieces of several requests until nextPiece has none, and shows note the replies to each piece before it
// takes the next. A piece that has been taken is sent, by a later exchange if ctx ends. Only Muster can bear this.
func (c *conn) pipeline(ctx context.Context, replyCmd string, note func(reply), nextPiece func() (requests []byte, count int)) error {
	if err := c.takeTurn(ctx); err != nil {
		return err
	}
	defer c.turn.release()
	for {
		if err := c.writing.acquire(ctx); err != nil {
			return err
		}
		requests, count := nextPiece()
		c.unsent, c.owed = append(c.unsent, requests...), debt{replyCmd, count, note}
		c.writing.release()
		if count == 0 {
			return nil
		}
		if _, err := c.collect(ctx, nil); err != nil {
			return err
		}
	}
}

// takeTurn returns with the turn held and no reply owed, or with an error.
func (c *conn) takeTurn(ctx context.Context) error {
	if err := c.turn.acquire(ctx); err != nil {
		return err
	}
	err := c.broken
	if err == nil && c.owed.count > 0 {
		_, err = c.collect(ctx, nil)
	}
	if err != nil {
		c.turn.release()
	}
	return err
}

// collect sends what is unsent, reads the replies that are owed, and returns the last.
func (c *conn) collect(ctx context.Context, descriptors *[]int) (r reply, err error) {
	if err := c.post(ctx, nil); err != nil {
		return reply{}, err
	}
	for ; c.owed.count > 0; c.owed.count-- {
		if r, err = c.read(ctx, descriptors); err != nil {
			return reply{}, err
		}
		if r.cmd != c.owed.cmd && r.refusal() == nil { // a server may refuse under any name
			c.broken = fmt.Errorf("the server sent %.40q where %s was due", r.cmd, c.owed.cmd)
			return reply{}, c.broken
		}
		if c.owed.note != nil {
			c.owed.note(r)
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
