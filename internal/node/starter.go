package node

import (
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A starter takes a group through its parts: the services add it, the source and then each service prepare it, and the
// source starts its ranks. Other orders go on while a part takes its time.
type starter struct {
	parts        *Parts
	ranks        *Ranks
	ending       *ending
	checkpointer *checkpointer
}

// A preparer is a source or a service.
type preparer interface {
	Prepare(g *Group, done func(error))
}

func (st *starter) launch(order msg.Launch) {
	if st.ending.stage != Active {
		return
	}
	g := &Group{Launch: order}
	st.ranks.groups[g.Group] = g
	preparers := []preparer{st.parts.Source}
	for _, service := range st.parts.Services {
		if err := service.Add(g); err != nil {
			st.ranks.LaunchFailed(g, err)
			return
		}
		preparers = append(preparers, service)
	}
	st.prepare(g, preparers)
}

func (st *starter) prepare(g *Group, preparers []preparer) {
	if len(preparers) == 0 {
		st.start(g, firstRanks(g))
		return
	}
	preparers[0].Prepare(g, func(err error) {
		switch {
		case st.ending.stage != Active || g.isAbandoned:
		case err != nil:
			st.ranks.LaunchFailed(g, err)
		default:
			st.prepare(g, preparers[1:])
		}
	})
}

func firstRanks(g *Group) []*Rank {
	programs := map[int]*Program{}
	for _, p := range g.Programs {
		programs[p.Number] = p
	}
	ranks := make([]*Rank, len(g.Ranks))
	for local, app := range spec.AppNumbers(g.Apps, g.Ranks) {
		ranks[local] = &Rank{Proc: msg.Proc{Group: g.Group, Rank: g.Ranks[local]}, Group: g, Local: local, Program: programs[app]}
		if local < len(g.Starts) {
			ranks[local].Proc.Start = g.Starts[local]
		}
	}
	return ranks
}

func (st *starter) restart(proc msg.Proc) {
	dead := st.ranks.Find(proc)
	if st.ending.stage != Active || dead == nil || st.ranks.live[dead] {
		return
	}
	st.start(dead.Group, []*Rank{{Proc: proc, Group: dead.Group, Local: dead.Local, Program: dead.Program}})
}

func (st *starter) start(g *Group, ranks []*Rank) {
	if g.members == nil {
		g.members = make([]*Rank, len(g.Ranks))
	}
	for _, r := range ranks {
		g.members[r.Local] = r
		st.ranks.live[r] = true
	}
	st.checkpointer.ranksAdded(ranks)
	if err := st.parts.Source.Start(ranks); err != nil {
		for _, r := range ranks {
			st.ranks.NotStarted(r)
		}
		st.ranks.LaunchFailed(g, err)
	}
}
