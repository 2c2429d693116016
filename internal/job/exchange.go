package job

import (
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/kvs"
)

// An exchange is all that ranks learn from each other through the job. It serves PMI and PMIx alike.
type exchange struct {
	nodes  *nodeTable
	roster *roster

	barriers   *barriers
	spaces     *spaces
	attributes *attributes
	names      *names.Publisher
	fetches    map[*rank][]msg.Fetch // that have been passed on to the node of that rank, and not answered
}

// newExchange takes the start of the spaces' names, and the store whose limit all that it holds counts against.
func newExchange(name string, budget *kvs.Store, step *step, nodes *nodeTable, roster *roster, verdict *verdict) *exchange {
	return &exchange{
		nodes: nodes, roster: roster,
		barriers:   newBarriers(step, nodes, roster, verdict),
		spaces:     newSpaces(name, budget),
		attributes: newAttributes(budget, nodes),
		names:      names.NewTable(budget).NewPublisher(),
		fetches:    map[*rank][]msg.Fetch{},
	}
}

func (e *exchange) receive(n *node, report msg.Report) {
	switch report := report.(type) {
	case msg.Fence:
		e.barriers.fence(n, report)
	case msg.Waiting:
		e.barriers.waiting(n, report.Barrier)
	case msg.Request:
		e.serve(n, report)
	case msg.Fetch:
		e.fetch(n, report)
	case msg.Fetched:
		e.fetched(report)
	}
}

func (e *exchange) serve(n *node, request msg.Request) {
	switch {
	case names.IsRequest(request):
		e.nodes.order(n, e.names.Serve(request))
	case isAttributeRequest(request):
		if r := e.roster.find(request.Proc); r != nil && r.domain != nil {
			e.attributes.serve(r, request)
		}
	default:
		e.nodes.order(n, e.spaces.serve(request))
	}
}

// fetch passes a request on to the node of the rank whose data is wanted.
func (e *exchange) fetch(n *node, request msg.Fetch) {
	request.For = n.index
	if r := e.roster.find(request.Proc); r != nil && !r.ended {
		e.fetches[r] = append(e.fetches[r], request)
		e.nodes.order(r.node(), request)
	} else {
		e.fetched(msg.Fetched{Fetch: request, Failure: msg.NoRank})
	}
}

// refuseFetchesOf is for a rank that has ended. libpmix would wait for ever for what it has not put.
func (e *exchange) refuseFetchesOf(r *rank) {
	if r.state != finalized {
		for _, request := range slices.Clone(e.fetches[r]) {
			e.fetched(msg.Fetched{Fetch: request, Failure: msg.NoRank})
		}
	}
	delete(e.fetches, r)
}

func (e *exchange) fetched(report msg.Fetched) {
	if r := e.roster.find(report.Proc); len(e.fetches[r]) > 0 {
		e.fetches[r] = slices.DeleteFunc(e.fetches[r], func(request msg.Fetch) bool { return request == report.Fetch })
	}
	if report.For >= 0 && report.For < len(e.nodes.all) {
		e.nodes.order(e.nodes.all[report.For], msg.Answer{ID: report.ID, Failure: report.Failure, Pair: kvs.Pair{Value: string(report.Data)}})
	}
}

// forget drops all that is held for a group that has been retired.
func (e *exchange) forget(g *group) {
	e.barriers.forget(g)
	e.spaces.store.Destroy(g.launch.Space)
	e.attributes.forget(g)
}

// close gives back all that is stored.
func (e *exchange) close() {
	e.names.Close()
	for _, store := range []*kvs.Store{e.spaces.store, e.attributes.store} {
		for _, name := range store.Names() {
			store.Destroy(name)
		}
	}
}
