package simulation

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/pmiserver"
	"github.com/muster/muster/internal/spec"
)

// A process is mpiexec or an agent. It is the [loop.Loop] of the code that runs in it.
type process struct {
	world *world
	host  string

	deferred []func()
	links    []*linkEnd
	sources  []*source
	isDead   bool
}

// run is one turn of the process's loop.
func (p *process) run(fn func()) {
	p.deferred = append(p.deferred, fn)
	for len(p.deferred) > 0 && !p.isDead {
		next := p.deferred[0]
		p.deferred = p.deferred[1:]
		next()
	}
}

func (p *process) Now() time.Time  { return p.world.now }
func (p *process) Defer(fn func()) { p.deferred = append(p.deferred, fn) }

func (p *process) After(delay time.Duration, fn func()) loop.Timer {
	h := p.world.at(p.world.now.Add(delay), func() { p.run(fn) })
	return loop.Timer{Cancel: func() { h.do = nil }}
}

func (p *process) Go(work, then func()) {
	p.world.at(p.world.within(time.Millisecond), func() {
		work()
		p.run(then)
	})
}

// die closes the process's links, and has its keepers kill its ranks.
func (p *process) die() {
	if p.isDead {
		return
	}
	p.isDead = true
	for _, end := range p.links {
		end.hangUp()
	}
	for _, s := range p.sources {
		s.orphan()
	}
}

// newNode is an [overlay.NewNode].
func (p *process) newNode(options spec.Node, log hclog.Logger, report func(msg.Report)) overlay.Node {
	return node.New(node.Config{Loop: p, Files: &loop.Queue{Loop: p}, Log: log, Options: options, Report: report}, func(core node.Core) node.Parts {
		pmi := pmiserver.New(pmiserver.Config{Core: core, Hostname: p.host, MaxBytes: 1 << 20, Cleaner: node.NoCleaner{}})
		s := &source{core: core, process: p, pmi: pmi, notices: lane{clock: &p.world.clock}, unstarted: map[*node.Group]int{}}
		p.sources = append(p.sources, s)
		return node.Parts{Source: s, Inspector: node.NoInspector{}, Services: node.Services{msg.PMI: pmi}}
	})
}

// soon is for what the kernel wakes the loop for.
func (p *process) soon(fn func()) {
	p.world.at(p.world.within(100*time.Microsecond), func() { p.run(fn) })
}
