package job

import (
	"slices"
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/kvs"
)

// A domain is the ranks of a group that share memory: a node of the node map. Several nodes of the job may serve it.
type domain struct {
	number  int
	live    int
	waiting map[string][]msg.Request // for an attribute, by its key
	stuck   int                      // ranks that wait, and can do nothing else meanwhile
}

// serveAttribute keeps the attributes of all of a group's domains in one space, where no request for a space reaches them.
func (j *Job) serveAttribute(request msg.Request) {
	g, r := j.find(request.Proc)
	if r == nil || r.domain == nil {
		return
	}
	d, answer := r.domain, msg.Answer{Proc: request.Proc, ID: request.ID}
	key := strconv.Itoa(d.number) + " " + request.Key
	space := j.attributes.Space(g.spaceName)
	if space == nil {
		var err error
		if space, err = j.attributes.Create(g.spaceName); err != nil {
			answer.Failure = msg.PutFailure(err)
			j.order(r.node, answer)
			return
		}
	}
	var found bool
	switch answer.Value, found = space.Get([]byte(key)); {
	case request.Op == msg.OpPutAttribute:
		if answer.Failure = msg.PutFailure(space.Set(kvs.Pair{Key: key, Value: request.Value})); answer.Failure == "" {
			j.releaseWaiters(g, d, request.Key, msg.Answer{Pair: request.Pair})
		}
	case found:
	case request.Op == msg.OpGetAttribute || len(key) > maxAwaitedKey:
		answer.Failure = msg.NoKey
	default:
		if d.waiting == nil {
			d.waiting = map[string][]msg.Request{}
		}
		if d.waiting[request.Key] = append(d.waiting[request.Key], request); !request.Tagged {
			d.stuck++
		}
		j.releaseIfHopeless(g, d)
		return
	}
	j.order(r.node, answer)
}

// maxAwaitedKey is the longest key that can ever be put.
const maxAwaitedKey = 1 << 10

func (j *Job) releaseWaiters(g *group, d *domain, key string, answer msg.Answer) {
	for _, waiter := range d.waiting[key] {
		if !waiter.Tagged {
			d.stuck--
		}
		answer.Proc, answer.ID = waiter.Proc, waiter.ID
		j.order(g.ranks[waiter.Rank].node, answer)
	}
	delete(d.waiting, key)
}

// releaseIfHopeless ends every wait when no rank is left that could put anything.
func (j *Job) releaseIfHopeless(g *group, d *domain) {
	if g.mapped && d.stuck >= d.live {
		for key := range d.waiting {
			j.releaseWaiters(g, d, key, msg.Answer{Failure: msg.NoKey})
		}
	}
}

// stopWaiting forgets what a rank waits for, since its connection is gone.
func (d *domain) stopWaiting(rank int) {
	for key, waiters := range d.waiting {
		d.waiting[key] = slices.DeleteFunc(waiters, func(waiter msg.Request) bool {
			if waiter.Rank == rank && !waiter.Tagged {
				d.stuck--
			}
			return waiter.Rank == rank
		})
		if len(d.waiting[key]) == 0 {
			delete(d.waiting, key)
		}
	}
}
