package pmi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Allgather gives data to every rank of the group, and returns what each of them gave, by rank. The data may be any
// bytes, of a different length on each rank, or none. Allgather also acts as one [Client.Barrier].
//
// It never returns the data of another call. If a rank has died, or has been restarted after it had called Allgather,
// the error matches [ErrOutOfStep].
//
// With Muster's snapshot a rank makes the same few requests in a group of any size. Without it, each rank asks the
// server for each other's data, so the requests grow with the square of the size.
func (c *Client) Allgather(ctx context.Context, data []byte) ([][]byte, error) {
	data = bytes.Clone(data) // A cancelled call goes on without its caller.
	all, err := collective(ctx, c, func(ctx context.Context) ([][]byte, error) { return c.gatherer.gather(ctx, data) })
	if err == nil {
		err = c.cache.takeRefusal()
	}
	if err != nil {
		return nil, wrap(err, "allgather")
	}
	return all, nil
}

// gatherPrefix starts the keys of the shares. A rank's share is its data in base64, cut into pieces that each fit a value.
const gatherPrefix = "muster-gather-"

// A shareHeader starts piece 0 of a share. That piece is put last, so a share that has a header is whole.
type shareHeader struct {
	restarts int // how often the rank had been restarted when it put the share
	round    int // the number of the rank's gathers before this one
	pieces   int // 0 if the rank could not put its data
}

const (
	shareHeaderFormat = "%d.%d.%d"
	shareHeaderRoom   = 32
)

func (h shareHeader) String() string {
	return fmt.Sprintf(shareHeaderFormat+":", h.restarts, h.round, h.pieces)
}

// A gatherer numbers a rank's gathers, and takes from the other ranks only shares that have the same number. Only the
// running collective touches it.
type gatherer struct {
	client     *Client
	restarts   int
	nextRound  int
	knowsRound bool // whether nextRound counts the gathers of the rank's earlier clients too
}

func newGatherer(c *Client) gatherer {
	restarts, _ := strconv.Atoi(os.Getenv("MUSTER_RESTART_COUNT")) // No other launcher restarts a rank.
	return gatherer{client: c, restarts: restarts, knowsRound: !c.dialect.muster}
}

// gather joins its barrier whatever fails, so that the other ranks get an error and do not hang.
func (g *gatherer) gather(ctx context.Context, data []byte) ([][]byte, error) {
	c := g.client
	if c.position.size == 1 {
		return [][]byte{data}, c.fence(ctx)
	}
	if err := g.resumeRounds(ctx); err != nil {
		return nil, cmp.Or(c.fence(ctx), err)
	}
	round := g.nextRound
	g.nextRound++
	putErr := g.putShare(ctx, round, data)
	if putErr != nil {
		failure := shareHeader{restarts: g.restarts, round: round}
		_ = c.put(ctx, c.kvsname, g.key(round, c.position.rank, 0), failure.String()) // If this fails, the others still get an error.
	}
	if err := cmp.Or(putErr, c.fence(ctx)); err != nil {
		return nil, err
	}
	all := make([][]byte, c.position.size)
	for rank := range all {
		if rank == c.position.rank {
			all[rank] = data
			continue
		}
		share, err := g.getShare(ctx, round, rank)
		if err != nil {
			return nil, fmt.Errorf("data of rank %d: %w", rank, err)
		}
		all[rank] = share
	}
	return all, nil
}

// keySets is how many sets of keys the rounds take in turn under Muster, so that a long job does not fill the store. Two
// are enough: a rank that starts round N+2 has passed the barrier of round N+1, so every rank has read round N.
const keySets = 2

func (g *gatherer) key(round, rank, piece int) string {
	if g.client.dialect.muster { // Other servers refuse a second put, or go on serving the first.
		round %= keySets
	}
	return fmt.Sprintf("%s%d-%d-%d", gatherPrefix, round, rank, piece)
}

// resumeRounds goes on from the rounds of the rank's earlier clients, as after Finalize and Init. It cannot go on from those
// of a process that was killed: nothing tells whether the program means to repeat that process's last call, an earlier
// one or the next.
func (g *gatherer) resumeRounds(ctx context.Context) error {
	for set := 0; set < keySets && !g.knowsRound; set++ {
		earlier, _, err := g.getFirstPiece(ctx, set, g.client.position.rank)
		switch {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return err
		case earlier.restarts != g.restarts:
			return fmt.Errorf("%w: this rank has been restarted since its last Allgather", ErrOutOfStep)
		default:
			g.nextRound = max(g.nextRound, earlier.round+1)
		}
	}
	g.knowsRound = true
	return nil
}

// putShare sends each piece at once instead of holding it, because the others must learn of a refusal by the barrier.
func (g *gatherer) putShare(ctx context.Context, round int, data []byte) error {
	c := g.client
	text := base64.RawURLEncoding.EncodeToString(data)
	room := c.dialect.maxValue - shareHeaderRoom
	header := shareHeader{restarts: g.restarts, round: round, pieces: max((len(text)+room-1)/room, 1)}
	for piece := header.pieces - 1; piece >= 0; piece-- {
		value := text[piece*room : min((piece+1)*room, len(text))]
		if piece == 0 {
			value = header.String() + value
		}
		key := g.key(round, c.position.rank, piece)
		if err := c.dialect.checkKey(key); err != nil {
			return err
		}
		if err := c.put(ctx, c.kvsname, key, value); err != nil {
			return err
		}
	}
	return nil
}

func (g *gatherer) getShare(ctx context.Context, round, rank int) ([]byte, error) {
	header, start, err := g.getFirstPiece(ctx, round, rank)
	switch {
	case errors.Is(err, ErrNotFound), err == nil && header.round != round:
		return nil, fmt.Errorf("%w: that rank has died, has been restarted, or is not in this Allgather", ErrOutOfStep)
	case err != nil:
		return nil, err
	case header.pieces == 0:
		return nil, errors.New("that rank could not put it")
	}
	text := []byte(start)
	for piece := 1; piece < header.pieces; piece++ {
		value, err := g.client.get(ctx, g.client.kvsname, g.key(round, rank, piece))
		if err != nil {
			return nil, err
		}
		text = append(text, value...)
	}
	return base64.RawURLEncoding.AppendDecode(nil, text)
}

func (g *gatherer) getFirstPiece(ctx context.Context, round, rank int) (header shareHeader, text string, err error) {
	value, err := g.client.get(ctx, g.client.kvsname, g.key(round, rank, 0))
	if err != nil {
		return header, "", err
	}
	head, text, _ := strings.Cut(value, ":")
	if _, err := fmt.Sscanf(head, shareHeaderFormat, &header.restarts, &header.round, &header.pieces); err != nil {
		return header, "", fmt.Errorf("it starts with %.20q, not with a header", value)
	}
	return header, text, nil
}
