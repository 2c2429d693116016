package run

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
	"github.com/muster/muster/kvs"
)

// nameServerTime is what a name server has to let a job in, and then for each answer.
const nameServerTime = 10 * time.Second

// A nameServer answers requests for names in the job's place. It keeps a job's names for as long as the link lasts, so
// they go however mpiexec ends.
type nameServer struct {
	address string
	link    *link.Link // nil once lost
	loop    *ioloop.Loop
	say     func(line string)
	obey    func(node int, order msg.Order)

	published map[string]bool // or at least tried
	lastID    uint64
	pending   map[uint64]nameRequest // by our own ID, since those of two nodes may be the same
}

type nameRequest struct {
	node    int
	answer  msg.Answer // with the node's ID
	overdue *ioloop.Timer
}

// dialNameServer blocks, and comes before any rank starts. It returns nil for a job that keeps its own names.
func dialNameServer(what spec.Job) (*nameServer, error) {
	if what.Cluster.NameServer == "" {
		return nil, nil
	}
	secret, err := trust.ReadSecret(what.Cluster.SecretFile)
	if err != nil {
		return nil, err
	}
	patience := nameServerTime
	if what.Timeout > 0 {
		patience = min(patience, what.Timeout)
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	server, err := tcplink.Dialer{
		Address: what.Cluster.NameServer, Secret: secret, HostTimeout: cmp.Or(what.Cluster.HostTimeout, spec.DefaultHostTimeout),
	}.Dial(ctx)
	if err == nil {
		err = server.Write(resident.UseNames{})
	}
	if err != nil {
		return nil, fmt.Errorf("name server: %w", err)
	}
	return &nameServer{address: what.Cluster.NameServer, link: server.Link, pending: map[uint64]nameRequest{}, published: map[string]bool{}}, nil
}

func (n *nameServer) attach(loop *ioloop.Loop, say func(string), obey func(int, msg.Order)) {
	if n == nil {
		return
	}
	n.loop, n.say, n.obey = loop, say, obey
	n.link.Attach(loop, link.NewTypes(resident.Messages()...), n)
}

// takes passes a report on if it is a request for a name. A nil nameServer takes none.
func (n *nameServer) takes(node int, report msg.Report) bool {
	if n == nil {
		return false
	}
	request, isRequest := report.(msg.Request)
	if !isRequest || request.Op != msg.OpPublish && request.Op != msg.OpLookup && request.Op != msg.OpUnpublish {
		return false
	}
	switch request.Op {
	case msg.OpPublish:
		n.published[request.Key] = true
	case msg.OpUnpublish:
		delete(n.published, request.Key)
	}
	n.lastID++
	id := n.lastID
	n.pending[id] = nameRequest{node, msg.Answer{Proc: request.Proc, ID: request.ID}, n.loop.After(nameServerTime, func() {
		n.say(fmt.Sprintf("the name server at %s has not answered within %v", n.address, nameServerTime))
		n.answer(id, "", msg.NoNameServer)
	})}
	if request.ID = id; n.link != nil {
		n.link.Send(request)
	} else {
		n.loop.Defer(func() { n.answer(id, "", msg.NoNameServer) })
	}
	return true
}

// forget takes back the names of an attempt that has ended. The server lets a job remove only its own.
func (n *nameServer) forget() {
	if n == nil || n.link == nil {
		return
	}
	for service := range n.published {
		n.link.Send(msg.Request{Op: msg.OpUnpublish, Pair: kvs.Pair{Key: service}})
	}
	for _, request := range n.pending {
		request.overdue.Stop()
	}
	clear(n.published)
	clear(n.pending)
}

func (n *nameServer) answer(id uint64, port, failure string) {
	request, isPending := n.pending[id]
	if !isPending {
		return
	}
	delete(n.pending, id)
	request.overdue.Stop()
	request.answer.Value, request.answer.Failure = port, failure
	n.obey(request.node, request.answer)
}

// Received is part of [link.Handler].
func (n *nameServer) Received(message any) {
	if answer, isAnswer := message.(msg.Answer); isAnswer {
		n.answer(answer.ID, answer.Value, answer.Failure)
	}
}

// Closed is part of [link.Handler]. The job runs on, since it may have no more need of names.
func (n *nameServer) Closed(err error) {
	n.link = nil
	n.say(fmt.Sprintf("lost the name server at %s, and the names on it: %v", n.address, tcplink.Cause(err)))
	for id := range n.pending {
		n.answer(id, "", msg.NoNameServer)
	}
}
