package overlay

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/spec"
)

// killWait is how long a host has to answer an order to kill. Closing its link has the same effect.
const killWait = 2 * time.Second

// A router is the agents below mpiexec, or below another agent. It starts those next to it, and passes messages to and
// from all of them. It goes by agents alone, and knows nothing of jobs.
//
// Invariant: each agent that it has been asked to start is in routes until it has been reported lost, which happens once.
type router struct {
	loop      loop.Loop
	connector Connector
	self      AgentID
	from      string // " from HOST" in an agent, since a login that fails there may work from mpiexec's host
	ownName   string // names this process for the user
	up        func(from Address, message any)
	emptied   func() // is called when the last branch has ended

	routes   map[AgentID]*branch
	branches []*branch // oldest first
	unbegun  []*branch // to be started together
}

func newRouter(l loop.Loop, connector Connector, self AgentID, up func(Address, any), emptied func()) *router {
	return &router{loop: l, connector: connector, self: self, ownName: "mpiexec", up: up, emptied: emptied, routes: map[AgentID]*branch{}}
}

// send passes a message down. The first for an agent is its [StartAgent].
func (r *router) send(to Address, message any) {
	if start, isStart := message.(StartAgent); isStart {
		r.addRoute(to.Agent, start)
	}
	if b := r.routes[to.Agent]; b != nil { // Without a route it is lost, and its job is about to hear of that.
		b.send(to, message)
	}
}

func (r *router) addRoute(agent AgentID, start StartAgent) {
	b := r.routes[start.Parent]
	if start.Parent == r.self {
		b = &branch{router: r, agent: agent, start: start, depths: map[AgentID]int{r.self: -1}}
		r.branches = append(r.branches, b)
		r.unbegun = append(r.unbegun, b)
		if len(r.unbegun) == 1 {
			r.loop.Defer(r.begin)
		}
	}
	if b == nil {
		lost := AgentLost{Cause: "cannot start " + start.Host.Name + ": the host above it is lost", Blame: job.BlameRelay}
		r.loop.Defer(func() { r.up(Address{Agent: agent}, lost) })
		return
	}
	r.routes[agent] = b
	b.agents = append(b.agents, agent)
	b.depths[agent] = b.depths[start.Parent] + 1
}

// begin starts all the branches of one turn of the loop together, since Slurm starts them in one step.
func (r *router) begin() {
	branches := slices.DeleteFunc(r.unbegun, func(b *branch) bool { return b.hasEnded })
	r.unbegun = nil
	if len(branches) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	together := &batch{starting: len(branches), cancel: cancel}
	hosts := make([]spec.Host, len(branches))
	for i, b := range branches {
		hosts[i], b.batch = b.start.Host, together
	}
	r.connector.Connect(ctx, hosts, func(i int, conn Conn, err error) { branches[i].started(conn, err) })
}

func (r *router) isEmpty() bool { return len(r.branches) == 0 }

// isFlushed reports whether all that has been sent has left this process.
func (r *router) isFlushed() bool {
	return !slices.ContainsFunc(r.branches, func(b *branch) bool { return b.conn != nil && !b.conn.IsFlushed() })
}

// hangUp closes the link to an agent, if it is next to this process. Those beyond it then close in turn.
func (r *router) hangUp(agent AgentID) {
	if b := r.routes[agent]; b != nil && b.agent == agent {
		b.hangUp()
	}
}

func (r *router) abortAll() {
	for _, b := range slices.Clone(r.branches) {
		if b.conn != nil {
			b.conn.Abort()
		}
	}
}
