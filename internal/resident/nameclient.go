package resident

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/kvs"
)

// nameServerTime is what a name server has to let a job in, and then for each answer.
const nameServerTime = 10 * time.Second

// A NameClient has a resident server answer a job's requests for names. The server keeps them for as long as the link
// lasts, so they go however mpiexec ends.
type NameClient struct {
	address string
	link    *link.Link // nil once it is lost
	loop    *ioloop.Loop
	events  NameEvents

	ownAddress  string // ownAddress is that of the present attempt, once it has sent a letter.
	isHangingUp bool
	lastID      uint64
	pending     map[uint64]nameRequest // The keys are this client's own numbers, since two nodes may use the same ID.
}

// NameEvents are called on the loop.
type NameEvents struct {
	Say    func(line string)
	Mailed func(msg.Letter)
	Closed func()
}

type nameRequest struct {
	request msg.Request
	then    func(msg.Answer)
	overdue *ioloop.Timer
}

// DialNames connects to the name server of a job. It blocks, and comes before any rank starts.
func DialNames(ctx context.Context, cluster spec.Cluster) (*NameClient, error) {
	secret, err := trust.ReadSecret(cluster.SecretFile)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, nameServerTime)
	defer cancel()
	dialer := tcplink.Dialer{Address: cluster.NameServer, Secret: secret, HostTimeout: cmp.Or(cluster.HostTimeout, spec.DefaultHostTimeout)}
	server, err := dialer.Dial(ctx)
	if err == nil {
		err = server.Write(UseNames{})
	}
	if err != nil {
		return nil, fmt.Errorf("name server: %w", err)
	}
	return &NameClient{address: cluster.NameServer, link: server.Link, pending: map[uint64]nameRequest{}}, nil
}

// Attach hands the client over to a loop.
func (c *NameClient) Attach(loop *ioloop.Loop, events NameEvents) {
	c.loop, c.events = loop, events
	c.link.Attach(loop, link.NewTypes(Messages()...), c)
}

// Ask passes a request for a name on. It calls then later, and once, unless [NameClient.Forget] comes first.
func (c *NameClient) Ask(request msg.Request, then func(msg.Answer)) {
	c.lastID++
	id := c.lastID
	overdue := c.loop.After(nameServerTime, func() {
		c.events.Say(fmt.Sprintf("the name server at %s has not answered within %v", c.address, nameServerTime))
		c.answer(id, "", msg.NoNameServer)
	})
	c.pending[id] = nameRequest{request, then, overdue}
	if c.link == nil {
		c.loop.Defer(func() { c.answer(id, "", msg.NoNameServer) })
		return
	}
	request.ID = msg.RequestID{Number: id}
	c.link.Send(request)
}

// Post sends a letter to another job.
func (c *NameClient) Post(letter msg.Letter) {
	if c.link != nil {
		c.ownAddress = letter.From
		c.link.Send(letter)
	}
}

// Forget takes back the names and the address of an attempt that has ended.
func (c *NameClient) Forget() {
	if c.link == nil {
		return
	}
	c.link.Send(EndAttempt{})
	for _, asked := range c.pending {
		asked.overdue.Stop()
	}
	clear(c.pending)
	c.ownAddress = ""
}

// HangUp is for a job that is done. Its last letters get a moment to leave, since they tell its peers that it has ended well.
func (c *NameClient) HangUp() {
	if c.link != nil && c.ownAddress != "" {
		c.isHangingUp = true
		c.link.Close()
		c.loop.After(lastMessagesTime, c.link.Abort)
	}
}

// IsHangingUp holds from [NameClient.HangUp] until [NameEvents.Closed].
func (c *NameClient) IsHangingUp() bool { return c.isHangingUp }

func (c *NameClient) answer(id uint64, port, failure string) {
	asked, isPending := c.pending[id]
	if !isPending {
		return
	}
	delete(c.pending, id)
	asked.overdue.Stop()
	asked.then(msg.Answer{Proc: asked.request.Proc, ID: asked.request.ID, Pair: kvs.Pair{Value: port}, Failure: failure})
}

// Received is part of [link.Handler].
func (c *NameClient) Received(message any) {
	switch message := message.(type) {
	case msg.Answer:
		c.answer(message.ID.Number, message.Value, message.Failure)
	case msg.Letter:
		if message.To == c.ownAddress { // Any other is for an attempt that has ended.
			c.events.Mailed(message)
		}
	}
}

// Closed is part of [link.Handler]. The job runs on, since it may have no more need of names.
func (c *NameClient) Closed(err error) {
	c.link = nil
	defer c.events.Closed()
	if c.isHangingUp {
		c.isHangingUp = false
		return
	}
	c.events.Say(fmt.Sprintf("lost the name server at %s, and the names on it: %v", c.address, tcplink.Cause(err)))
	for id := range c.pending {
		c.answer(id, "", msg.NoNameServer)
	}
}
