package comm

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/muster/muster/internal/journal"
)

// A jobClient is a rank's connection to its job under -restart rank. Any goroutine may call it, and only ask waits.
type jobClient struct {
	conn    net.Conn
	running sync.WaitGroup

	mu      sync.Mutex
	wake    sync.Cond // for the writer
	unsent  []byte
	lastID  uint64
	pending map[uint64]func(journal.Message, error)
	err     error // once the connection has ended
}

// dialJob takes the value of [journal.Variable]. It calls notice with each notice, and last with an empty one and the error.
func dialJob(ctx context.Context, variable string, notice func(journal.Message, error)) (c *jobClient, ticket int64, err error) {
	ticketText, socket, _ := strings.Cut(variable, " ")
	ticket, err = strconv.ParseInt(ticketText, 10, 64)
	if err != nil {
		return nil, 0, fmt.Errorf("%s is not as mpiexec has set it", journal.Variable)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", "@"+socket)
	if err != nil {
		return nil, 0, fmt.Errorf("reach the job, as -restart rank needs: %w", err)
	}
	c = &jobClient{conn: conn, pending: map[uint64]func(journal.Message, error){}}
	c.wake.L = &c.mu
	c.running.Go(c.write)
	c.running.Go(func() { c.read(notice) })
	return c, ticket, nil
}

// post sends a request, whose Data it only borrows. If then is not nil, it gets the reply on the client's own goroutine,
// unless the connection had ended before.
func (c *jobClient) post(request journal.Message, then func(journal.Message, error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	c.lastID++
	request.ID = c.lastID
	if then != nil {
		c.pending[request.ID] = then
	}
	c.unsent = request.Append(c.unsent)
	c.wake.Signal()
	return nil
}

// An answer is a reply, or why there is none.
type answer struct {
	reply journal.Message
	err   error
}

// begin sends a request, and returns what waits for the reply.
func (c *jobClient) begin(request journal.Message) (await func(context.Context) (journal.Message, error)) {
	answered := make(chan answer, 1)
	if err := c.post(request, func(reply journal.Message, err error) { answered <- answer{reply, err} }); err != nil {
		answered <- answer{err: err}
	}
	return func(ctx context.Context) (journal.Message, error) {
		select {
		case a := <-answered:
			return a.reply, a.err
		case <-ctx.Done():
			return journal.Message{}, ctx.Err()
		}
	}
}

func (c *jobClient) ask(ctx context.Context, request journal.Message) (journal.Message, error) {
	return c.begin(request)(ctx)
}

func (c *jobClient) write() {
	var sending []byte
	for {
		c.mu.Lock()
		for len(c.unsent) == 0 && c.err == nil {
			c.wake.Wait()
		}
		sending, c.unsent = c.unsent, sending[:0]
		hasEnded := c.err != nil
		c.mu.Unlock()
		if hasEnded {
			return
		}
		if _, err := c.conn.Write(sending); err != nil { // The reader sees the end too.
			return
		}
	}
}

func (c *jobClient) read(notice func(journal.Message, error)) {
	var message journal.Message
	scanner := bufio.NewScanner(c.conn)
	scanner.Buffer(nil, 2*journal.MaxData)
	scanner.Split(func(stream []byte, _ bool) (length int, token []byte, err error) {
		message, length, err = journal.Decode(stream)
		if length > 0 {
			token = stream[:length]
		}
		return length, token, err
	})
	for scanner.Scan() {
		message.Data = bytes.Clone(message.Data)
		if message.Kind == journal.Reply || message.Kind == journal.Refusal {
			c.answer(message)
		} else {
			notice(message, nil)
		}
	}

	err := errors.New("the job has ended")
	c.mu.Lock()
	unanswered := c.pending
	c.err, c.pending = err, nil
	c.wake.Signal()
	c.mu.Unlock()
	for _, then := range unanswered {
		then(journal.Message{}, err)
	}
	notice(journal.Message{}, err)
}

func (c *jobClient) answer(reply journal.Message) {
	c.mu.Lock()
	then := c.pending[reply.ID]
	delete(c.pending, reply.ID)
	c.mu.Unlock()
	switch {
	case then == nil:
	case reply.Kind == journal.Refusal:
		then(journal.Message{}, errors.New(string(reply.Data)))
	default:
		then(reply, nil)
	}
}

func (c *jobClient) close() {
	_ = c.conn.Close()
	c.running.Wait()
}
