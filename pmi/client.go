package pmi

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/pmi/nodemap"
	"github.com/muster/muster/wire"
)

// A Client is one rank's session with its process manager. [Init] makes it.
type Client struct {
	server   server
	dialect  dialect
	position position
	appNum   int
	spawned  bool
	kvsname  string

	// lifetime ends when Finalize stops waiting for the calls that are under way.
	lifetime    context.Context
	endLifetime context.CancelFunc
	calls       sync.WaitGroup

	mu             sync.Mutex
	finalized      bool
	lastCollective <-chan struct{} // closed when the newest collective has ended; nil before the first

	cache    cache   // used only under Muster
	ownPuts  ownPuts // used only under other servers
	gatherer gatherer
	nodeMap  atomic.Pointer[nodemap.Map]
}

// Init joins the job. It finds the server by PMI_FD or else by PMI_PORT, and with neither runs alone as rank 0 of 1.
// ctx governs only this call.
//
// Call [Client.Finalize] before exiting, or the process manager takes the exit for a failure. Under a server, a process
// has one Client at a time. Muster allows another Init after Finalize; Hydra does not.
func Init(ctx context.Context) (*Client, error) {
	s, pos, err := connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("pmi: init: %w", err)
	}
	_, alone := s.(*aloneServer)
	c := &Client{server: s, position: pos, spawned: !alone && os.Getenv("PMI_SPAWNED") == "1"}
	if err := c.greet(ctx); err != nil {
		s.release(ctx)
		return nil, fmt.Errorf("pmi: init: %w", err)
	}
	if c.dialect.muster {
		c.cache.open(s, c.kvsname)
	}
	c.gatherer = newGatherer(c)
	c.lifetime, c.endLifetime = context.WithCancel(context.Background())
	return c, nil
}

func (c *Client) greet(ctx context.Context) error {
	if err := c.position.check(); err != nil {
		return err
	}
	if err := c.learnDialect(ctx); err != nil {
		return err
	}
	r, err := ask(ctx, c.server, wire.Line(nil, "get_appnum").End(), "appnum")
	if err != nil {
		return err
	}
	c.appNum, err = r.number("appnum")
	if err != nil {
		return err
	}
	r, err = ask(ctx, c.server, wire.Line(nil, "get_my_kvsname").End(), "my_kvsname")
	if err != nil {
		return err
	}
	c.kvsname, err = r.text("kvsname")
	return err
}

func (c *Client) learnDialect(ctx context.Context) error {
	r, err := ask(ctx, c.server, wire.Line(nil, "init").Int("pmi_version", 1).Int("pmi_subversion", 1).End(), "response_to_init")
	if err != nil {
		return err
	}
	if version, _ := r.number("muster"); version >= 1 {
		c.dialect = musterDialect
		return nil
	}
	r, err = ask(ctx, c.server, wire.Line(nil, "get_maxes").End(), "maxes")
	if err != nil {
		return err
	}
	c.dialect, err = foreignDialect(r)
	return err
}

// Rank returns this process's number in its group, from 0.
func (c *Client) Rank() int { return c.position.rank }

// Size returns the number of ranks in the group: those that were started together with this one.
func (c *Client) Size() int { return c.position.size }

// AppNum returns which of the group's programs this rank runs, from 0. In "mpiexec a : b", b's ranks have 1.
func (c *Client) AppNum() int { return c.appNum }

// Spawned reports whether the group was started by another's [Client.Spawn] or MPI_Comm_spawn.
func (c *Client) Spawned() bool { return c.spawned }

// UniverseSize returns how many ranks the job has room for, spawned ones included, or -1 if the server does not say.
func (c *Client) UniverseSize(ctx context.Context) (int, error) {
	size := 0
	r, err := c.callServer(ctx, wire.Line(nil, "get_universe_size").End(), "universe_size")
	if err == nil {
		size, err = r.number("size")
	}
	return size, wrap(err, "universe size")
}

// Finalize waits for the calls that are under way, sends the puts that are still held, and tells the server that this
// rank is done with it. Like [Client.Barrier], it reports a held put that was refused.
//
// Whether or not it succeeds, the Client holds nothing afterwards, and further calls fail with [ErrFinalized].
func (c *Client) Finalize(ctx context.Context) error {
	c.mu.Lock()
	already := c.finalized
	c.finalized = true
	c.mu.Unlock()
	if already {
		return wrap(ErrFinalized, "finalize")
	}

	stop := context.AfterFunc(ctx, c.endLifetime)
	c.calls.Wait()
	stop()
	c.endLifetime()
	defer c.server.release(ctx)
	defer c.cache.close()
	_, err := c.askAfterPuts(ctx, wire.Line(nil, "finalize").End(), "finalize_ack")
	return wrap(cmp.Or(err, c.cache.takeRefusal()), "finalize")
}

// Abort ends the whole job, with code as its exit status and message on its standard error. It does not return, and
// deferred functions do not run. If there is no server to end the process, Abort exits by itself.
func (c *Client) Abort(code int, message string) {
	// The server has this long to act. An exit before it has acted could be taken for the job's first failure.
	const abortTimeout = 2 * time.Second
	const maxMessage = 4096

	request := wire.Line(nil, "abort").Int("exitcode", code)
	if c.dialect.muster && message != "" {
		request = request.Text("message", strings.ReplaceAll(message[:min(len(message), maxMessage)], "\n", " "))
	}
	ctx, cancel := context.WithTimeout(c.lifetime, abortTimeout)
	report := func() { fmt.Fprintf(os.Stderr, "rank %d aborted with code %d: %s\n", c.position.rank, code, message) }
	if !c.dialect.muster { // Hydra prints no message.
		report()
	}
	if err := c.server.post(ctx, request.End()); err == nil {
		<-ctx.Done()
	} else if c.dialect.muster {
		report()
	}
	cancel()
	if code != 0 && code%256 == 0 {
		code = 1 // The exit status has 8 bits, and must not pass for a success.
	}
	os.Exit(code)
}

// beginCall counts a call as under way, unless it is too late. The caller holds mu, and later calls c.calls.Done.
func (c *Client) beginCall(ctx context.Context) error {
	if c.finalized {
		return ErrFinalized
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.calls.Add(1)
	return nil
}

// runCall runs work as one call, which Finalize waits for or cuts short.
func (c *Client) runCall(ctx context.Context, work func(context.Context) error) error {
	c.mu.Lock()
	err := c.beginCall(ctx)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	defer c.calls.Done()
	bounded, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.lifetime, cancel)()
	err = work(bounded)
	cutShortByFinalize := err != nil && ctx.Err() == nil && bounded.Err() != nil
	if cutShortByFinalize {
		return ErrFinalized
	}
	return err
}

// callServer runs a call that consists of a single request.
func (c *Client) callServer(ctx context.Context, request []byte, replyCmd string) (r reply, err error) {
	err = c.runCall(ctx, func(ctx context.Context) error {
		r, err = c.askAfterPuts(ctx, request, replyCmd)
		return err
	})
	return r, err
}

// askAfterPuts sends the held puts and then a request. It is for a request that must not overtake them, because it may
// show them to this rank, or tell another to look for them.
func (c *Client) askAfterPuts(ctx context.Context, request []byte, replyCmd string) (reply, error) {
	if _, err := c.cache.flush(ctx); err != nil {
		return reply{}, err
	}
	return ask(ctx, c.server, request, replyCmd)
}

// wrap adds to err what was being done. It returns nil if err is nil.
func wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("pmi: %s: %w", fmt.Sprintf(format, args...), err)
}
