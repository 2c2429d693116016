package node

import (
	"cmp"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

// A group is the node's share of a group of ranks.
type group struct {
	msg.Launch
	programs    map[int]*keeper.Program // by app; what its ranks have in common
	ranks       map[int]*rank           // by number
	unstarted   int
	reinits     reinits
	offers      map[*keeper.Program]*pmix.Offer // for those that are offered PMIx
	whyNoPMIx   string                          // if a program that may need it is not
	mpi         spec.MPIUse                     // see [msg.Launched]
	crowded     bool
	terminals   bool     // its ranks' stdout is one
	sharedFiles []string // the patterns of those that its MPI library may leave behind
	abandoned   bool     // no more of its ranks are to start
}

func (n *Node) launch(order msg.Launch) {
	if n.ending.stage != active {
		return
	}
	g := &group{
		Launch: order, programs: map[int]*keeper.Program{}, offers: map[*keeper.Program]*pmix.Offer{},
		ranks: map[int]*rank{}, unstarted: len(order.Ranks),
	}
	n.groups[g.Group] = g
	err := n.server.Add(order)
	switch {
	case err != nil:
	case g.Group == 0 && n.options.Singleton != nil:
		err = n.adopt(g, *n.options.Singleton)
	case n.port != nil && n.port.public != nil:
		err = n.port.expect(g)
	default:
		err = n.enqueue(g)
	}
	if err != nil {
		n.abandon(g, err)
	}
	n.startSome()
}

// enqueue finds all that can be wrong with a launch before any rank of it starts.
func (n *Node) enqueue(g *group) (err error) {
	if err := n.needKeeper(); err != nil {
		return err
	}
	if err := n.descriptors.screen(g.Neighbors); err != nil {
		return err
	}
	if err := n.prepareCheckpoints(g); err != nil {
		return err
	}
	n.memory.begin(n.System)
	// Half of the terminals are left for people to log in on.
	g.terminals = n.options.Terminal.Stdout && g.Neighbors <= n.System.FreeTerminals()/2
	if n.options.Port && n.port == nil {
		if n.port, err = n.listen(); err != nil {
			return err
		}
	}
	seats, err := n.seats(g)
	if err != nil {
		return err
	}
	apps := spec.AppNumbers(g.Apps, g.Ranks)
	g.crowded = n.isCrowded(g.Neighbors)
	for local, app := range apps {
		if _, known := g.programs[app]; !known {
			if g.programs[app], err = n.prepare(g, g.Apps[app], seats[local]); err != nil {
				return err
			}
		}
	}
	ranks, descriptors := make([]*rank, len(g.Ranks)), 0
	for local, number := range g.Ranks {
		r := &rank{node: n, group: g, proc: msg.Proc{Group: g.Group, Rank: number}, app: apps[local], local: local, seat: seats[local]}
		g.ranks[number], ranks[local] = r, r
		descriptors += r.streamCount() + r.connectionCount()
	}
	if err := n.descriptors.reserve(descriptors, len(ranks), g.Neighbors); err != nil {
		return err
	}
	n.reserveThreads(g.Neighbors)
	n.pmix.register(g)
	n.queue = append(n.queue, ranks...)
	return nil
}

// mergesStderr is true on a terminal, too, where it keeps the order of a rank's two streams.
func (n *Node) mergesStderr(g *group) bool {
	return n.options.MergeStderr || (g.terminals && n.options.Terminal.Stderr)
}

func (n *Node) prepare(g *group, app spec.App, seat place.Seat) (*keeper.Program, error) {
	app.PMIx = cmp.Or(app.PMIx, n.options.PMIx)
	found, err := program.Find(app)
	if err != nil {
		return nil, err
	}
	env := n.groupEnv(g, app, found).Without(func(name string) bool {
		_, isSeats := spec.Env(seat.Env).Lookup(name)
		return isSeats
	})
	if n.options.Placement.Torch {
		env = env.MarkSupplied("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
	}
	command := &keeper.Program{
		Path: found.Path, Args: app.Args, Dir: app.Dir, Env: env,
		PMISocket: !n.options.Port, Terminal: g.terminals, MergeStderr: n.mergesStderr(g),
		Debuggable: n.options.Debuggable, Held: n.options.Hold, Replaceable: n.options.RestartsRanks,
	}
	if err = n.offerPMIx(g, app, found, command); g.mpi != spec.NoMPI && n.options.RestartsRanks {
		err = &program.Refusal{Status: msg.StatusUsage, Text: "-restart rank cannot be used for " + app.Args[0] + ": it links MPI, and no MPI library lets a rank rejoin"}
	}
	return command, err
}

// startSome keeps the keeper's window full.
func (n *Node) startSome() {
	for len(n.queue) > 0 && n.starting < keeper.Window && n.ending.stage == active && n.keeper != nil {
		r := n.queue[0]
		n.queue[0], n.queue = nil, n.queue[1:]
		if r.group.abandoned {
			n.descriptors.release(r.streamCount() + r.connectionCount())
			continue
		}
		n.lastID++
		n.starting++
		r.id, n.ranks[n.lastID] = n.lastID, r
		n.keeper.Start(r.id, r.group.programs[r.app], keeper.Rank{
			Env: append(n.rankEnv(r), r.seat.Env...), CPUs: r.seat.CPUs, Stdin: n.stdinOf(r),
			Rows: n.options.Terminal.Rows, Columns: n.options.Terminal.Columns,
		})
	}
}

func (n *Node) abandon(g *group, err error) {
	if g.abandoned {
		return
	}
	g.abandoned = true
	failure := msg.LaunchFailed{Group: g.Group, Status: msg.StatusInternal, Cause: err.Error()}
	if refusal, isRefusal := errors.AsType[*program.Refusal](err); isRefusal {
		failure.Status = refusal.Status
	} else if limit := n.limitBehind(err); limit != "" {
		failure.Cause = "cannot start all ranks: reached " + limit
	}
	n.report(failure)
}

func (n *Node) retire(id int) {
	g := n.groups[id]
	if g == nil {
		return
	}
	g.abandoned = true
	for _, r := range g.ranks {
		r.hangUp()
		n.signal(r, unix.SIGKILL)
	}
	if n.keeper != nil {
		for _, pattern := range g.sharedFiles {
			n.keeper.Remove(pattern, true)
		}
	}
	n.server.Remove(id)
	delete(n.groups, id)
}
