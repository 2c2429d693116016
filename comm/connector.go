package comm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/comm/internal/transport"
)

// A directory knows where the ranks are. It returns errDown for one that is to start again.
type directory func(ctx context.Context, peer int) (transport.Identity, transport.Address, error)

var errDown = errors.New("it is not running")

const (
	shortestRetry = time.Millisecond
	longestRetry  = time.Second
	// hangUpPatience is how long a listener that hangs up is tried again, without logging.
	hangUpPatience = 5 * time.Second
)

// A connector makes the links that the engine asks for, and takes those that peers make. The pump's lock guards it.
//
// Invariant: two processes have at most one link. If both dial at once, the lower rank declines the other's connection.
type connector struct {
	pump     *pump
	endpoint *transport.Endpoint
	rank     int
	find     directory
	// patience is how long a peer that should be running is tried before the job fails. It is 0 without logging.
	patience time.Duration
	fail     func(cause string)

	ctx     context.Context
	cancel  context.CancelFunc
	dialers sync.WaitGroup
	peers   map[int]*connection
}

// A connection is the state of the link to one peer.
type connection struct {
	start     int // of its newest process that is known
	isLinked  bool
	isJoining bool               // This side has shown its proof, and waits for the verdict.
	stopDial  context.CancelFunc // is nil unless a goroutine is dialling
}

func (c *connector) connection(peer int) *connection {
	if c.peers[peer] == nil {
		c.peers[peer] = new(connection)
	}
	return c.peers[peer]
}

// Connect is part of [protocol.Host].
func (c *connector) Connect(peer int) {
	conn := c.connection(peer)
	if conn.isLinked || conn.stopDial != nil || c.ctx.Err() != nil {
		return
	}
	ctx, cancel := context.WithCancel(c.ctx)
	conn.stopDial = cancel
	c.dialers.Go(func() { c.dial(ctx, peer) })
}

func (c *connector) lost(peer int) { c.connection(peer).isLinked = false }

// moved is for a peer that has a new process. The link to the last may never show its end, if that host was cut off.
func (c *connector) moved(peer transport.Identity) {
	conn := c.peers[peer.Rank]
	if conn == nil || (conn.start >= peer.Start && conn.isLinked) {
		return
	}
	conn.start = max(conn.start, peer.Start)
	conn.endDial()
	c.pump.detach(peer.Rank, errDown)
}

func (conn *connection) endDial() {
	if conn.stopDial != nil {
		conn.stopDial()
	}
	conn.stopDial, conn.isJoining = nil, false
}

func (c *connector) link(peer transport.Identity, link transport.Link) {
	conn := c.connection(peer.Rank)
	conn.endDial()
	conn.start, conn.isLinked = peer.Start, true
	c.pump.attach(peer.Rank, link)
}

// unlessEnded runs a dialler's step under the lock, unless a link or another dialler has taken its place.
func (c *connector) unlessEnded(ctx context.Context, step func()) (hasRun bool) {
	c.pump.do(func() {
		hasRun = ctx.Err() == nil
		if hasRun {
			step()
		}
	})
	return hasRun
}

// dial tries until its context ends, as it does when there is a link.
func (c *connector) dial(ctx context.Context, peer int) {
	if peer == c.rank {
		c.unlessEnded(ctx, func() { c.link(transport.Identity{Rank: peer}, transport.NewLoopback()) })
		return
	}
	began := time.Now()
	for pause := shortestRetry; ctx.Err() == nil; pause = min(2*pause, longestRetry) {
		err := c.dialOnce(ctx, peer)
		var again <-chan time.Time
		switch {
		case err == nil, errors.Is(err, errDown): // The job says when it has moved.
		case c.mayPass(err, time.Since(began)):
			again = time.After(pause)
		default:
			c.unlessEnded(ctx, func() { c.giveUp(peer, err) })
		}
		select {
		case <-again:
		case <-ctx.Done():
		}
	}
}

// mayPass reports whether it is worth trying again after so long.
func (c *connector) mayPass(err error, tried time.Duration) bool {
	_, hasHungUp := errors.AsType[*transport.HungUpError](err)
	switch {
	case errors.Is(err, transport.ErrDeclined):
		return true
	case errors.Is(err, unix.EMFILE):
		return false
	}
	return tried < c.patience || (hasHungUp && tried < hangUpPatience)
}

func (c *connector) giveUp(peer int, err error) {
	c.connection(peer).endDial()
	if c.patience > 0 || errors.Is(err, unix.EMFILE) {
		c.fail(fmt.Sprintf("cannot reach rank %d: %v", peer, err))
	} else {
		c.pump.detach(peer, fmt.Errorf("it cannot be reached: %w", err))
	}
}

func (c *connector) dialOnce(ctx context.Context, peer int) error {
	identity, address, err := c.find(ctx, peer)
	if err != nil {
		return err
	}
	callee, err := c.endpoint.Dial(ctx, identity, address)
	if err != nil {
		return err
	}
	if !c.unlessEnded(ctx, func() { c.connection(peer).isJoining = true }) {
		callee.Close()
		return nil
	}
	link, err := callee.Join(ctx)
	isWanted := c.unlessEnded(ctx, func() {
		c.connection(peer).isJoining = false
		if err == nil {
			c.link(identity, link)
		}
	})
	if !isWanted && err == nil {
		c.pump.do(link.Close)
	}
	return err
}

// take decides on a rank that has dialled this one.
func (c *connector) take(caller *transport.Caller) {
	c.pump.do(func() {
		conn := c.connection(caller.Rank)
		isTaken := conn.isLinked || (conn.isJoining && c.rank < caller.Rank)
		if caller.Start < conn.start || (caller.Start == conn.start && isTaken) || c.ctx.Err() != nil {
			return
		}
		link, err := caller.Accept()
		switch {
		case err == nil:
			c.link(caller.Identity, link)
		case !errors.Is(err, transport.ErrDeclined):
			c.fail(fmt.Sprintf("cannot take the connection of rank %d: %v", caller.Rank, err))
		}
	})
}

func (c *connector) serve() {
	c.endpoint.Serve(c.take, func(err error) {
		c.pump.do(func() { c.fail("cannot take connections: " + err.Error()) })
	})
}

// close makes and takes no more links.
func (c *connector) close() {
	c.pump.do(c.cancel)
	c.endpoint.Close()
	c.dialers.Wait()
}
