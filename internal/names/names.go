// Package names is the table behind MPI_Publish_name and MPI_Lookup_name. A job keeps one of its own, and a resident
// server keeps one for all the jobs that use it. It does no I/O.
package names

import (
	"slices"
	"strings"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// spaceName is that of the one space of a table's store. It exists only while it has a name.
const spaceName = "names"

// IsRequest reports whether a request is for a table of names.
func IsRequest(request msg.Request) bool {
	return request.Op == msg.OpPublish || request.Op == msg.OpLookup || request.Op == msg.OpUnpublish
}

// A Table maps the names of services to their ports.
type Table struct {
	store       *kvs.Store
	owners      map[string]*Publisher // of each name
	closedPorts portList
}

// NewTable returns an empty table whose size counts against the limit of a store. No space of that store can reach it.
func NewTable(budget *kvs.Store) *Table {
	return &Table{store: budget.Sibling(), owners: map[string]*Publisher{}}
}

// Services returns the published names, in byte order.
func (t *Table) Services() []string {
	services := []string{}
	if space := t.store.Space(spaceName); space != nil {
		for pair := range space.All() {
			services = append(services, pair.Key)
		}
	}
	slices.Sort(services)
	return services
}

func (t *Table) lookUp(service string) (port string, found bool) {
	if space := t.store.Space(spaceName); space != nil {
		return space.Get([]byte(service))
	}
	return "", false
}

func (t *Table) add(name kvs.Pair) (err error) {
	defer t.dropIfEmpty()
	space := t.store.Space(spaceName)
	if space == nil {
		space, err = t.store.Create(spaceName)
		if err != nil {
			return err
		}
	}
	return space.Set(name)
}

func (t *Table) remove(service string) {
	delete(t.owners, service)
	t.store.Space(spaceName).Delete([]byte(service))
	t.dropIfEmpty()
}

func (t *Table) dropIfEmpty() {
	if space := t.store.Space(spaceName); space != nil && space.Len() == 0 {
		t.store.Destroy(spaceName)
	}
}

// A Publisher is one job's use of a table. It sees all names, and can unpublish only its own.
type Publisher struct {
	table *Table
	ports portList // that it has offered
}

// NewPublisher returns a publisher that has no names yet.
func (t *Table) NewPublisher() *Publisher { return &Publisher{table: t} }

// Serve answers a request.
func (p *Publisher) Serve(request msg.Request) msg.Answer {
	t, answer := p.table, msg.Answer{Proc: request.Proc, ID: request.ID}
	port, isPublished := t.lookUp(request.Key)
	switch {
	case request.Op == msg.OpLookup && isPublished:
		answer.Value = port
		if strings.HasPrefix(port, ReadOnce) {
			t.remove(request.Key)
		}
	case request.Op == msg.OpLookup && t.closedPorts.hasPortOf(request.Key):
		answer.Failure = msg.PeerGone
	case request.Op == msg.OpPublish && isPublished:
		answer.Failure = msg.ServiceTaken
	case request.Op == msg.OpPublish:
		answer.Failure = msg.PutFailure(t.add(request.Pair))
		if answer.Failure == "" {
			t.owners[request.Key] = p
			p.noteOffer(portOffered(request.Key, request.Value), request.Value)
		}
	case request.Op == msg.OpUnpublish && t.owners[request.Key] == p:
		t.remove(request.Key)
	default:
		answer.Failure = msg.NoService
	}
	return answer
}

// noteOffer also opens a port again if its job accepts there, since the job that has ended may only have passed it on.
func (p *Publisher) noteOffer(port, value string) {
	p.ports.add(port)
	if strings.HasPrefix(value, ReadOnce) {
		p.table.closedPorts = slices.DeleteFunc(p.table.closedPorts, func(closed string) bool { return closed == port })
	}
}

// ClosePorts is for the end of an Open MPI job. From now on, nobody waits for it at a port that it has offered.
func (p *Publisher) ClosePorts() {
	for _, port := range p.ports {
		p.table.closedPorts.add(port)
	}
	p.ports = nil
}

// Close removes the publisher's names.
func (p *Publisher) Close() {
	for service, owner := range p.table.owners {
		if owner == p {
			p.table.remove(service)
		}
	}
}
