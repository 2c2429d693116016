package node

import (
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A launcher takes a group through its parts: the services add it, the source and then each service prepare it, and the
// source starts its ranks. Other orders go on while a part takes its time.
type launcher struct {
	parts  *Parts
	ranks  *Ranks
	ending *ending
}

// A preparer is a source or a service.
type preparer interface {
	Prepare(g *Group, done func(error))
}

func (l *launcher) launch(order msg.Launch) {
	if l.ending.stage != Active {
		return
	}
	g := &Group{Launch: order}
	l.ranks.groups[g.Group] = g
	preparers := []preparer{l.parts.Source}
	for _, service := range l.parts.Services {
		if err := service.Add(g); err != nil {
			l.ranks.LaunchFailed(g, err)
			return
		}
		preparers = append(preparers, service)
	}
	l.prepare(g, preparers)
}

func (l *launcher) prepare(g *Group, preparers []preparer) {
	if len(preparers) == 0 {
		l.start(g, firstRanks(g))
		return
	}
	preparers[0].Prepare(g, func(err error) {
		switch {
		case l.ending.stage != Active || g.isAbandoned:
		case err != nil:
			l.ranks.LaunchFailed(g, err)
		default:
			l.prepare(g, preparers[1:])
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
	}
	return ranks
}

func (l *launcher) restart(proc msg.Proc) {
	dead := l.ranks.Find(proc)
	if l.ending.stage != Active || dead == nil || l.ranks.live[dead] {
		return
	}
	l.start(dead.Group, []*Rank{{Proc: proc, Group: dead.Group, Local: dead.Local, Program: dead.Program}})
}

func (l *launcher) start(g *Group, ranks []*Rank) {
	if g.members == nil {
		g.members = make([]*Rank, len(g.Ranks))
	}
	for _, r := range ranks {
		g.members[r.Local] = r
		l.ranks.live[r] = true
	}
	if err := l.parts.Source.Start(ranks); err != nil {
		for _, r := range ranks {
			l.ranks.NotStarted(r)
		}
		l.ranks.LaunchFailed(g, err)
	}
}
