package simulation

import (
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/spec"
)

// A helper is a [node.Service] that stands for muster-pmix. As libpmix does, it says nothing of a fence until all of its ranks
// are in it, and it stops waiting only for one that had connected.
type helper struct {
	source  *source
	groups  map[int]*helperGroup
	spawner *rank
	dead    map[msg.Proc]bool // that its ranks have been told of
}

type helperGroup struct {
	*node.Group
	awaited    int // of its ranks here
	waiting    []*rank
	isReported bool
}

// call is how a rank asks for something.
func (h *helper) call(r *rank, do func(g *helperGroup)) {
	h.source.notify(func() {
		if g := h.groups[r.Proc.Group]; g != nil && r.IsRunning() {
			do(g)
		}
	})
}

func (h *helper) tell(r *rank, report msg.Report) {
	h.call(r, func(*helperGroup) {
		h.source.core.Report(report)
		r.proceed()
	})
}

func (h *helper) fence(r *rank) {
	h.call(r, func(g *helperGroup) {
		g.waiting = append(g.waiting, r)
		h.reportIfFull(g)
	})
}

func (h *helper) spawn(r *rank, command msg.Command) {
	h.call(r, func(*helperGroup) {
		h.spawner = r
		h.source.core.Report(msg.Spawn{Proc: r.Proc, ID: msg.RequestID{Service: msg.PMIx}, Commands: []msg.Command{command}})
	})
}

func (h *helper) reportIfFull(g *helperGroup) {
	living := 0
	for _, r := range g.waiting {
		if r.IsRunning() {
			living++
		}
	}
	if living > 0 && living == g.awaited && !g.isReported {
		g.isReported = true
		fence := msg.Fence{Barrier: msg.Barrier{BarrierID: msg.BarrierID{Service: msg.PMIx, Group: g.Launch.Group}}}
		if h.source.process.world.scenario.has(relays) {
			fence.Blob = make([]byte, relayedSize)
		}
		h.source.core.Report(fence)
	}
}

func (h *helper) Add(g *node.Group) error {
	h.groups[g.Group] = &helperGroup{Group: g, awaited: len(g.Ranks)}
	return nil
}

func (h *helper) Obey(order msg.Order) {
	switch order := order.(type) {
	case msg.FenceDone:
		if w := h.source.process.world; w.scenario.has(relays) && order.Failure == "" && len(order.Blobs) == 0 {
			w.breaks("a fence brings its data", "%s has got a fence without its blobs", h.source.process.host)
		}
		if g := h.groups[order.Barrier.Group]; g != nil {
			for _, r := range g.waiting {
				r.proceed()
			}
			g.waiting, g.isReported = nil, false
		}
	case msg.Answer:
		h.spawner.proceed()
	case msg.Failed:
		for _, number := range order.Ranks {
			h.dead[msg.Proc{Group: order.Group, Rank: number}] = true
		}
	case msg.Retire:
		delete(h.groups, order.Group)
	}
}

func (h *helper) RankEnded(r *node.Rank) {
	if g := h.groups[r.Proc.Group]; g != nil && r.HasConnected() {
		g.awaited--
		h.reportIfFull(g)
	}
}

func (*helper) Prepare(_ *node.Group, done func(error)) { done(nil) }
func (*helper) RankEnv(*node.Rank) spec.Env             { return nil }
func (*helper) Waits() []msg.Wait                       { return nil }
func (*helper) Close(done func())                       { done() }
