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
	agent *overlay.Agent // is nil in mpiexec

	pending      []func()
	deferred     []func()
	isRunning    bool
	stalledUntil time.Time
	isDead       bool

	wasFrozen       bool // with its ranks and keepers
	isKnownAsAbsent bool // Its parent has heard that it is to be frozen.

	links    []*linkEnd         // An agent's uplink is first.
	accept   func(overlay.Conn) // is nil until it listens for other agents
	sources  []*source
	lease    *happening
	leaseEnd time.Time
}

// run is one turn of the process's loop. It waits while the process is stalled.
func (p *process) run(fn func()) {
	p.pending = append(p.pending, fn)
	if p.isRunning {
		return
	}
	p.isRunning = true
	for p.takeTurns(&p.pending) && p.takeTurns(&p.deferred) && len(p.pending)+len(p.deferred) > 0 {
		if p.world.random.IntN(preemptions) == 0 { // What happens meanwhile is handled ahead of what is deferred, as in ioloop.
			p.world.at(p.world.within(time.Millisecond), func() { p.run(func() {}) })
			break
		}
	}
	p.isRunning = false
}

// preemptions says that a process loses its CPU after one in so many turns.
const preemptions = 4

// takeTurns makes the calls that are in a queue now, and reports whether the process can go on.
func (p *process) takeTurns(queue *[]func()) bool {
	for range len(*queue) {
		if p.isDead || p.world.now.Before(p.stalledUntil) {
			return false
		}
		next := (*queue)[0]
		*queue = (*queue)[1:]
		next()
	}
	return true
}

func (p *process) Now() time.Time  { return p.world.now }
func (p *process) Defer(fn func()) { p.deferred = append(p.deferred, fn) }

func (p *process) After(delay time.Duration, fn func()) loop.Timer {
	isCancelled := false // It may be so while it waits for a stall to end.
	h := p.world.at(p.world.now.Add(delay), func() {
		p.run(func() {
			if !isCancelled {
				fn()
			}
		})
	})
	return loop.Timer{Cancel: func() { h.do, isCancelled = nil, true }}
}

func (p *process) Go(work, then func()) {
	p.world.at(p.world.within(time.Millisecond), func() {
		work()
		p.run(then)
	})
}

// soon is for what the kernel wakes the loop for.
func (p *process) soon(fn func()) {
	p.world.at(p.world.within(100*time.Microsecond), func() { p.run(fn) })
}

func (p *process) uplink() *linkEnd { return p.links[0] }

func (p *process) stallFor(length time.Duration) {
	p.stalledUntil = later(p.stalledUntil, p.world.now.Add(length))
	p.world.at(p.stalledUntil, func() { p.run(func() {}) })
}

func (p *process) freezeRanksFor(length time.Duration) {
	for _, s := range p.sources {
		for _, r := range s.unreaped {
			r.freeze(+1)
			p.world.at(p.world.now.Add(length), func() { r.freeze(-1) })
		}
	}
}

// wasFrozenUnnoticed reports whether its host is past the end of the promises: it could neither keep time nor say so.
func (p *process) wasFrozenUnnoticed() bool { return p.wasFrozen && !p.isKnownAsAbsent }

// renewLease stands for the keepers' leases.
func (p *process) renewLease(term time.Duration) {
	end := p.world.now.Add(term)
	if term > 0 && end.Before(p.leaseEnd) {
		return
	}
	if p.lease != nil {
		p.lease.do = nil
	}
	p.leaseEnd = end
	if term > 0 {
		p.lease = p.world.at(end, func() {
			for _, s := range p.sources {
				s.notify(func() { s.core.Report(msg.Broken{Cause: "on " + p.host + ", the keeper has killed the ranks"}) })
			}
			p.orphanKeepers()
		})
	}
}

func (p *process) orphanKeepers() {
	for _, s := range p.sources {
		s.orphan()
	}
}

// die closes the process's links, and has its keepers kill its ranks.
func (p *process) die() {
	if p.isDead {
		return
	}
	p.isDead = true
	p.renewLease(0)
	for _, end := range p.links {
		end.hangUp()
	}
	p.orphanKeepers()
}

// newNode is an [overlay.NewNode].
func (p *process) newNode(options spec.Node, log hclog.Logger, report func(msg.Report)) overlay.Node {
	config := node.Config{Loop: p, Files: &loop.Queue{Loop: p}, Log: log, Options: options, Report: report}
	return node.New(config, func(core node.Core) node.Parts {
		s := &source{core: core, process: p, notices: lane{clock: &p.world.clock}, unstarted: map[*node.Group]int{}}
		s.pmi = pmiserver.New(pmiserver.Config{Core: core, Hostname: p.host, MaxBytes: 1 << 20, Cleaner: node.NoCleaner{}})
		s.pmix = &helper{dead: map[msg.Proc]bool{}, source: s, groups: map[int]*helperGroup{}}
		p.sources = append(p.sources, s)
		return node.Parts{Source: s, Inspector: s, Services: node.Services{msg.PMI: s.pmi, msg.PMIx: s.pmix}}
	})
}
