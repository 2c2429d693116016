package pmi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/muster/muster/wire"
)

// Barrier returns when every rank of the group has called it. After it, each rank can get what the others put before it.
//
// If the server has refused a put that was held, the rank still joins the barrier, and then Barrier returns that error.
func (c *Client) Barrier(ctx context.Context) error {
	_, err := collective(ctx, c, func(ctx context.Context) (struct{}, error) { return struct{}{}, c.fence(ctx) })
	if err == nil { // here and not in fence, whose result a cancelled call never sees
		err = c.cache.takeRefusal()
	}
	return wrap(err, "barrier")
}

// Allgather gives data to every rank of the group, and returns what each of them gave, by rank. The data may be any
// bytes, of a different length on each rank, or none. Allgather also acts as a [Client.Barrier].
//
// With Muster's snapshot a rank makes the same few requests in a group of any size. Without it, each rank asks the
// server for each other's data, so the requests grow with the square of the size.
func (c *Client) Allgather(ctx context.Context, data []byte) ([][]byte, error) {
	data = bytes.Clone(data) // a cancelled call goes on without its caller
	all, err := collective(ctx, c, func(ctx context.Context) ([][]byte, error) { return c.gather(ctx, data) })
	if err == nil {
		err = c.cache.takeRefusal()
	}
	if err != nil {
		return nil, wrap(err, "allgather")
	}
	return all, nil
}

// collective runs work after the collectives before it. If ctx ends, only the wait does: the other ranks count on this
// one's part, and a part left out would pair this rank's next collective with the wrong one of theirs.
func collective[T any](ctx context.Context, c *Client, work func(context.Context) (T, error)) (T, error) {
	var none, result T
	done := make(chan struct{})
	c.mu.Lock()
	err := c.admit(ctx)
	previous := c.lastCollective
	if err == nil {
		c.lastCollective = done
	}
	c.mu.Unlock()
	if err != nil {
		return none, err
	}

	go func() {
		defer c.calls.Done()
		defer close(done)
		if previous != nil {
			<-previous
		}
		if result, err = work(c.life); errors.Is(err, context.Canceled) {
			err = ErrFinalized
		}
	}()
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (c *Client) fence(ctx context.Context) error {
	if c.cache.isOpen() {
		return c.cache.fence(ctx)
	}
	covered := c.ownPuts.mark()
	if _, err := ask(ctx, c.server, wire.Line(nil, "barrier_in").End(), "barrier_out"); err != nil {
		return err
	}
	c.ownPuts.fence(covered)
	return nil
}

// A rank's share of a gather is its data in base64, cut into pieces that each fit a value. Piece 0 starts with the
// number of pieces and a colon.
const (
	gatherPrefix     = "muster-gather-"
	gatherHeaderRoom = 12
	gatherFailed     = "0:" // piece 0 of a rank that could not put the rest
)

func gatherKey(round, rank, piece int) string {
	return fmt.Sprintf("%s%d-%d-%d", gatherPrefix, round, rank, piece)
}

// gather joins both of its barriers whatever fails, so that the other ranks get an error and do not hang.
func (c *Client) gather(ctx context.Context, data []byte) ([][]byte, error) {
	if c.seat.size == 1 {
		return [][]byte{data}, c.fence(ctx)
	}
	// Under Muster every round has the same keys, so that a long job does not fill the store. Other servers refuse a
	// second put, or go on serving the first.
	round := 0
	if !c.dialect.muster {
		round = c.gathers
		c.gathers++
	}

	err := c.putShare(ctx, round, data)
	if err != nil {
		_ = c.put(ctx, c.kvsname, gatherKey(round, c.seat.rank, 0), gatherFailed) // its absence says as much
	}
	err = cmp.Or(err, c.fence(ctx))
	var all [][]byte
	for rank := 0; rank < c.seat.size && err == nil; rank++ {
		share := data
		if rank != c.seat.rank {
			if share, err = c.getShare(ctx, round, rank); err != nil {
				err = fmt.Errorf("data of rank %d: %w", rank, err)
			}
		}
		all = append(all, share)
	}
	// No rank may write the keys again while another still reads them.
	if err = cmp.Or(err, c.fence(ctx)); err != nil {
		return nil, err
	}
	return all, nil
}

// putShare holds no put, because the others must learn of a refusal by the first barrier.
func (c *Client) putShare(ctx context.Context, round int, data []byte) error {
	text := base64.RawURLEncoding.EncodeToString(data)
	room := c.dialect.maxValue - gatherHeaderRoom
	pieces := max((len(text)+room-1)/room, 1)
	for piece := range pieces {
		value := text[piece*room : min((piece+1)*room, len(text))]
		if piece == 0 {
			value = strconv.Itoa(pieces) + ":" + value
		}
		key := gatherKey(round, c.seat.rank, piece)
		if err := c.dialect.checkKey(key); err != nil {
			return err
		}
		if err := c.put(ctx, c.kvsname, key, value); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) getShare(ctx context.Context, round, rank int) ([]byte, error) {
	first, err := c.get(ctx, c.kvsname, gatherKey(round, rank, 0))
	if errors.Is(err, ErrNotFound) || first == gatherFailed {
		return nil, errors.New("that rank could not put it, or is not in Allgather")
	} else if err != nil {
		return nil, err
	}
	count, start, _ := strings.Cut(first, ":")
	pieces, err := strconv.Atoi(count)
	if err != nil {
		return nil, fmt.Errorf("it starts with %.20q, not with a count", first)
	}
	text := []byte(start)
	for piece := 1; piece < pieces; piece++ {
		value, err := c.get(ctx, c.kvsname, gatherKey(round, rank, piece))
		if err != nil {
			return nil, err
		}
		text = append(text, value...)
	}
	return base64.RawURLEncoding.AppendDecode(nil, text)
}
