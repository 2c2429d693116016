// Package names is the table behind MPI_Publish_name and MPI_Lookup_name. A job keeps one of its own, and a resident
// server keeps one for all the jobs that use it. It does no I/O.
package names

import (
	"slices"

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
	store *kvs.Store
}

// NewTable returns an empty table whose size counts against the limit of a store. No space of that store can reach it.
func NewTable(budget *kvs.Store) *Table { return &Table{store: budget.Sibling()} }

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
	t.store.Space(spaceName).Delete([]byte(service))
	t.dropIfEmpty()
}

func (t *Table) dropIfEmpty() {
	if space := t.store.Space(spaceName); space != nil && space.Len() == 0 {
		t.store.Destroy(spaceName)
	}
}

// A Publisher is one job's use of a table. It sees all names, and can remove only its own.
type Publisher struct {
	table *Table
	own   map[string]bool
}

// NewPublisher returns a publisher that has no names yet.
func (t *Table) NewPublisher() *Publisher { return &Publisher{table: t, own: map[string]bool{}} }

// Serve answers a request.
func (p *Publisher) Serve(request msg.Request) msg.Answer {
	answer := msg.Answer{Proc: request.Proc, ID: request.ID}
	port, isPublished := p.table.lookUp(request.Key)
	switch {
	case request.Op == msg.OpLookup && isPublished:
		answer.Value = port
	case request.Op == msg.OpPublish && isPublished:
		answer.Failure = msg.ServiceTaken
	case request.Op == msg.OpPublish:
		answer.Failure = msg.PutFailure(p.table.add(request.Pair))
		if answer.Failure == "" {
			p.own[request.Key] = true
		}
	case request.Op == msg.OpUnpublish && p.own[request.Key]:
		delete(p.own, request.Key)
		p.table.remove(request.Key)
	default:
		answer.Failure = msg.NoService
	}
	return answer
}

// Close removes the publisher's names.
func (p *Publisher) Close() {
	for service := range p.own {
		p.table.remove(service)
	}
	clear(p.own)
}
