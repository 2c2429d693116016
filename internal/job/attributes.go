package job

import (
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// maxAwaitedKey is the longest key that can ever be put.
const maxAwaitedKey = 1 << 10

func isAttributeRequest(request msg.Request) bool {
	return request.Op == msg.OpPutAttribute || request.Op == msg.OpGetAttribute || request.Op == msg.OpAwaitAttribute
}

// attributes holds PMI-2's node attributes. They live at the job, because the ranks that share memory need not share a
// node: several pmiserv join may run on one host, and one pmiserv -n may serve several hosts.
//
// Invariant: no rank waits for an attribute once every live rank of its domain does, since none could put it.
type attributes struct {
	nodes *nodeTable
	store *kvs.Store // a space for each group, with the attributes of all its domains
	waits map[*domain]*attributeWaits
}

// attributeWaits are the requests of one domain that wait for a put.
type attributeWaits struct {
	byKey   map[string][]msg.Request
	blocked int // ranks that wait, and can do nothing else meanwhile
}

func newAttributes(budget *kvs.Store, nodes *nodeTable) *attributes {
	return &attributes{nodes: nodes, store: budget.Sibling(), waits: map[*domain]*attributeWaits{}}
}

func (a *attributes) serve(r *rank, request msg.Request) {
	answer := msg.Answer{Proc: request.Proc, ID: request.ID}
	space, err := a.spaceOf(r.group)
	if err != nil {
		answer.Failure = msg.PutFailure(err)
		a.nodes.order(r.node(), answer)
		return
	}
	key := strconv.Itoa(r.domain.number) + " " + request.Key
	value, found := space.Get([]byte(key))
	switch {
	case request.Op == msg.OpPutAttribute:
		answer.Failure = msg.PutFailure(space.Set(kvs.Pair{Key: key, Value: request.Value}))
		if answer.Failure == "" {
			a.release(r.group, r.domain, request.Key, msg.Answer{Pair: request.Pair})
		}
	case found:
		answer.Value = value
	case request.Op == msg.OpGetAttribute || len(key) > maxAwaitedKey:
		answer.Failure = msg.NoKey
	default:
		a.await(r, request)
		return
	}
	a.nodes.order(r.node(), answer)
}

func (a *attributes) spaceOf(g *group) (*kvs.Space, error) {
	if space := a.store.Space(g.launch.Space); space != nil {
		return space, nil
	}
	return a.store.Create(g.launch.Space)
}

func (a *attributes) await(r *rank, request msg.Request) {
	waits := a.waits[r.domain]
	if waits == nil {
		waits = &attributeWaits{byKey: map[string][]msg.Request{}}
		a.waits[r.domain] = waits
	}
	waits.byKey[request.Key] = append(waits.byKey[request.Key], request)
	if !request.Tagged {
		waits.blocked++
	}
	a.releaseIfHopeless(r.group, r.domain)
}

// release gives every rank that waits for a key the answer.
func (a *attributes) release(g *group, d *domain, key string, answer msg.Answer) {
	waits := a.waits[d]
	if waits == nil {
		return
	}
	for _, request := range waits.byKey[key] {
		if !request.Tagged {
			waits.blocked--
		}
		answer.Proc, answer.ID = request.Proc, request.ID
		a.nodes.order(g.ranks[request.Rank].node(), answer)
	}
	delete(waits.byKey, key)
}

// releaseIfHopeless ends every wait of a domain that has no rank left that could put anything. Until the group has its
// map, more ranks may come to the domain.
func (a *attributes) releaseIfHopeless(g *group, d *domain) {
	if waits := a.waits[d]; waits != nil && g.isMapped && waits.blocked >= d.live {
		for key := range waits.byKey {
			a.release(g, d, key, msg.Answer{Failure: msg.NoKey})
		}
	}
}

// stopWaiting forgets what a rank waits for, since its connection is gone.
func (a *attributes) stopWaiting(r *rank) {
	waits := a.waits[r.domain]
	if waits == nil {
		return
	}
	for key, requests := range waits.byKey {
		var others []msg.Request
		for _, request := range requests {
			if request.Rank != r.number {
				others = append(others, request)
			} else if !request.Tagged {
				waits.blocked--
			}
		}
		waits.byKey[key] = others
		if len(others) == 0 {
			delete(waits.byKey, key)
		}
	}
}

func (a *attributes) forget(g *group) {
	a.store.Destroy(g.launch.Space)
	for _, d := range g.domains {
		delete(a.waits, d)
	}
}
