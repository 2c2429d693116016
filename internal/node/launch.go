package node

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// A group is the node's share of a group of ranks.
type group struct {
	msg.Launch
	programs  map[int]*keeper.Program // by app; what its ranks have in common
	ranks     map[int]*rank           // by number
	unstarted int
	abandoned bool // no more of its ranks are to start
}

func (n *Node) launch(order msg.Launch) {
	if n.ending.stage != active {
		return
	}
	g := &group{Launch: order, programs: map[int]*keeper.Program{}, ranks: map[int]*rank{}, unstarted: len(order.Ranks)}
	n.groups[g.Group] = g
	err := n.server.Add(order)
	if err == nil && g.Index == 0 && n.options.Singleton != nil {
		err = n.adopt(g, *n.options.Singleton)
	} else if err == nil {
		err = n.enqueue(g)
	}
	if err != nil {
		n.abandon(g, err)
	}
	n.startSome()
}

// enqueue finds all that can be wrong with a launch before any rank of it starts.
func (n *Node) enqueue(g *group) (err error) {
	if n.keeper == nil { // first, so that it starts up meanwhile
		if n.keeper, err = n.Parent.Start(n.Loop, listener{n}); err != nil {
			return err
		}
	}
	if n.options.Port && n.port == nil {
		if n.port, err = n.listen(); err != nil {
			return err
		}
	}
	seats, err := n.seats(g)
	if err != nil {
		return err
	}
	apps, crowded := spec.AppNumbers(g.Apps, g.Ranks), n.isCrowded(g.Neighbors)
	for local, app := range apps {
		if _, known := g.programs[app]; !known {
			if g.programs[app], err = n.prepare(g, g.Apps[app], seats[local], crowded); err != nil {
				return err
			}
		}
	}
	if err := n.descriptors.reserve(len(g.Ranks)); err != nil {
		return err
	}
	for local, number := range g.Ranks {
		r := &rank{node: n, group: g, proc: msg.Proc{Group: g.Group, Rank: number}, app: apps[local], local: local, seat: seats[local]}
		g.ranks[number], n.queue = r, append(n.queue, r)
	}
	return nil
}

func (n *Node) prepare(g *group, app spec.App, seat place.Seat, crowded bool) (*keeper.Program, error) {
	env := n.groupEnv(g, app, crowded).Without(func(name string) bool {
		_, isSeats := spec.Env(seat.Env).Lookup(name)
		return isSeats
	})
	path, err := findProgram(app)
	return &keeper.Program{Path: path, Args: app.Args, Dir: app.Dir, Env: env, PMISocket: !n.options.Port}, err
}

// startSome keeps the keeper's window full.
func (n *Node) startSome() {
	for len(n.queue) > 0 && n.starting < keeper.Window && n.ending.stage == active && n.keeper != nil {
		r := n.queue[0]
		n.queue[0], n.queue = nil, n.queue[1:]
		if r.group.abandoned {
			n.descriptors.release(descriptorsPerRank)
			continue
		}
		n.lastID++
		n.starting++
		r.id, n.ranks[n.lastID] = n.lastID, r
		n.keeper.Start(r.id, r.group.programs[r.app], keeper.Rank{
			Env: append(n.rankEnv(r), r.seat.Env...), CPUs: r.seat.CPUs, InheritStdin: r.proc.Index == 0 && r.proc.Rank == 0 && !n.options.StdinIsTerminal,
		})
	}
}

func (n *Node) abandon(g *group, err error) {
	if g.abandoned {
		return
	}
	g.abandoned = true
	failure := msg.LaunchFailed{Group: g.Group, Status: msg.StatusInternal, Cause: err.Error()}
	if refusal, isRefusal := errors.AsType[*refusal](err); isRefusal {
		failure.Status = refusal.status
	} else if limit := n.limitBehind(err); limit != "" {
		failure.Cause = "cannot start all ranks: reached " + limit
	}
	n.report(failure)
}

func (n *Node) retire(id msg.Group) {
	g := n.groups[id]
	if g == nil {
		return
	}
	g.abandoned = true
	for _, r := range g.ranks {
		r.hangUp()
		if r.running && n.keeper != nil {
			n.keeper.Signal(r.id, unix.SIGKILL)
		}
	}
	n.server.Remove(id)
	delete(n.groups, id)
}

// listener is how a node hears from its keeper.
type listener struct{ *Node }

func (n listener) Started(id keeper.ID, pid int, files keeper.Files) {
	r := n.ranks[id]
	g := r.group
	n.starting--
	r.running = true
	n.log.Debug("started", "group", g.Index, "rank", r.proc.Rank, "pid", pid)
	n.report(msg.Started{Proc: r.proc, PID: pid, CPUs: r.seat.CPUs})
	if err := r.attach(files); err != nil {
		n.abandon(g, err)
	}
	if n.groups[g.Group] == nil { // retired while the order was on its way
		n.keeper.Signal(id, unix.SIGKILL)
	} else if g.unstarted--; g.unstarted == 0 && !g.abandoned {
		n.report(msg.Launched{Group: g.Group})
	}
	n.startSome()
}

func (n listener) StartFailed(id keeper.ID, errno syscall.Errno) {
	r := n.ranks[id]
	n.starting--
	delete(n.ranks, id)
	r.hangUp()
	n.descriptors.release(descriptorsPerRank)
	n.abandon(r.group, explainExec(r.group.programs[r.app], errno))
	n.startSome()
}

func (n listener) Exited(id keeper.ID, status unix.WaitStatus) {
	r := n.ranks[id]
	if r == nil { // its descriptors never arrived
		return
	}
	delete(n.ranks, id)
	r.running = false
	r.flushOutput()
	if r.conn != nil { // its finalize or abort may still be unread
		r.conn.Drain()
	}
	r.hangUp()
	n.descriptors.release(1)
	report := msg.Exited{Proc: r.proc, Code: status.ExitStatus()}
	if status.Signaled() {
		report.Code, report.Signal = 0, status.Signal()
	}
	n.log.Debug("exited", "group", r.proc.Index, "rank", r.proc.Rank, "code", report.Code, "signal", int(report.Signal))
	n.report(report)
}
