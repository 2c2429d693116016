package resident

import (
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

const nameSpace = "names"

// names are what the jobs of `mpiexec -nameserver` have published.
type names struct{ store *kvs.Store }

func newNames(store *kvs.Store) *names { return &names{store} }

func (n *names) open(l *link.Link) link.Handler {
	return &publisher{store: n.store, link: l, own: map[string]bool{}}
}

func (n *names) status() []string {
	services := []string{}
	for _, pair := range sortedPairs(n.store, nameSpace) {
		services = append(services, pair.Key)
	}
	return services
}

// A publisher is one job's connection.
type publisher struct {
	store *kvs.Store
	link  *link.Link
	own   map[string]bool
}

// Received is part of [link.Handler].
func (p *publisher) Received(message any) {
	request, isRequest := message.(msg.Request)
	if !isRequest {
		p.link.Close()
		return
	}
	answer := msg.Answer{Proc: request.Proc, ID: request.ID}
	answer.Value, answer.Failure = p.serve(request)
	p.link.Send(answer)
}

func (p *publisher) serve(request msg.Request) (port, failure string) {
	port, published := getValue(p.store, nameSpace, request.Key)
	switch {
	case request.Op == msg.OpLookup && published:
		return port, ""
	case request.Op == msg.OpPublish && published:
		return "", msg.ServiceTaken
	case request.Op == msg.OpPublish:
		if failure = msg.PutFailure(setPair(p.store, nameSpace, request.Pair)); failure == "" {
			p.own[request.Key] = true
		}
		return "", failure
	case request.Op == msg.OpUnpublish && p.own[request.Key]:
		delete(p.own, request.Key)
		deleteKey(p.store, nameSpace, request.Key)
		return "", ""
	}
	return "", msg.NoService
}

// Closed is part of [link.Handler].
func (p *publisher) Closed(error) {
	for service := range p.own {
		deleteKey(p.store, nameSpace, service)
	}
}
