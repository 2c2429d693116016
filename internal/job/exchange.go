package job

import (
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
	fetches    *fetches

	// These are for other jobs.
	post     *post
	peers    *peers
	meetings *meetings
}

// newExchange returns one for the next attempt. All that it holds counts against the limit of the job's store.
func newExchange(l *lasting, nodes *nodeTable, roster *roster, verdict *verdict) *exchange {
	suffix := l.recovery.suffix()
	post := &post{step: l.step, address: l.spec.Namespace + suffix, isOpen: l.hasNameServer}
	peers := &peers{spec: l.spec, step: l.step, nodes: nodes, verdict: verdict, post: post, byName: map[string]*peer{}}
	meetings := &meetings{nodes: nodes, post: post, peers: peers}
	return &exchange{
		nodes: nodes, roster: roster, post: post, peers: peers, meetings: meetings,
		barriers:   newBarriers(l.step, nodes, roster, verdict, meetings),
		spaces:     newSpaces(l.name+suffix, l.store),
		attributes: newAttributes(l.store, nodes),
		names:      names.NewTable(l.store).NewPublisher(),
		fetches:    &fetches{nodes: nodes, roster: roster, post: post, atNodes: map[*rank][]msg.Fetch{}},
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
		e.fetches.fromNode(n, report)
	case msg.Fetched:
		e.fetches.answeredByNode(report)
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

// read takes a letter from another job.
func (e *exchange) read(letter msg.Letter) {
	switch peer := letter.From; {
	case letter.Arrival != nil:
		e.meetings.arrived(letter)
	case letter.Fetch != nil:
		e.fetches.fromPeer(peer, *letter.Fetch)
	case letter.Fetched != nil:
		e.fetches.answeredByPeer(peer, *letter.Fetched)
	case letter.Failed != nil:
		e.peers.failed(peer, *letter.Failed)
	case letter.IsDone:
		e.peers.done(peer)
	case letter.IsGone:
		e.peers.gone(peer)
		e.meetings.peerGone(peer)
		e.fetches.refuseAtPeers(func(asked string) bool { return asked == peer })
	}
}

// nameServerLost leaves connected jobs running, since their ranks talk without it.
func (e *exchange) nameServerLost() {
	e.post.isOpen = false
	e.meetings.refuseAll()
	e.fetches.refuseAtPeers(func(string) bool { return true })
}

// rankEnded is for one that has exited, or is lost with its host.
func (e *exchange) rankEnded(r *rank) {
	e.fetches.rankEnded(r)
	if r.state == inited {
		e.peers.rankDied(r)
	}
}

// forget drops all that is held for a group that has been retired.
func (e *exchange) forget(g *group) {
	e.barriers.closeDeserted()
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
