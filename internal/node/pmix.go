package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/pmi/nodemap"
)

// A pmixHost serves PMIx to the ranks of a node that it is offered to.
type pmixHost struct {
	node      *Node
	namespace string // of the first group that it is offered to
	relay     *pmix.Relay
	site      pmix.Site
	choice    program.LibpmixChoice

	// These depend on what the first rank to connect has loaded and can see.
	library string
	folder  string // for Open MPI's temporary files

	called     bool         // by a rank, so the helper is wanted
	helper     *pmix.Helper // nil unless it runs
	unanswered int          // registrations
	fetches    []msg.Fetch  // that wait for the helper
}

// wake starts the helper at the first connection.
func (p *pmixHost) wake() {
	n := p.node
	if p.called || n.ending.stage != active || n.keeper == nil {
		return
	}
	p.called = true
	var library, scratch string
	choice, keeper := p.choice, n.keeper.PID()
	n.offLoop(time.Minute, func(context.Context) {
		client := program.FirstClient(keeper)
		library = choice.Settle(client)
		scratch, _ = sys.ScratchFolder(client.PID()) // where none is shared, each rank makes the folder for itself
	}, func() {
		p.library, p.folder = library, p.folderIn(scratch)
		if path := pmix.FindHelper(n.IsAgent); path == "" && n.options.HelperAtTop {
			n.report(msg.WantHelper{})
		} else {
			p.start(pmix.Launch{Path: path})
		}
	})
}

func (p *pmixHost) start(how pmix.Launch) {
	n := p.node
	if n.ending.stage != active || n.keeper == nil {
		return
	}
	var err error
	switch {
	case how.Path == "" && len(how.Program) == 0:
		err = fmt.Errorf("a rank speaks PMIx, as Open MPI does, but %w", pmix.ErrNoHelper)
	case p.library == "":
		err = fmt.Errorf("a rank speaks PMIx, as Open MPI does, but %w", pmix.ErrNoLibrary)
	default:
		err = p.makeFolders()
	}
	if err == nil {
		how.Library, how.Folder, how.Host, how.Helpers = p.library, p.folder, p.site.Host, n.Parent.Helpers
		p.helper, err = pmix.StartHelper(n.IO, how, pmix.HelperEvents{Received: p.received, Ended: p.ended})
	}
	if err != nil {
		p.fail(err)
		return
	}
	for _, id := range slices.SortedFunc(maps.Keys(n.groups), cmp.Compare) {
		p.register(n.groups[id])
	}
	for _, launch := range n.introduced {
		p.helper.Send(n.registration(launch))
	}
	for _, fetch := range p.fetches {
		p.helper.Send(fetch)
	}
	p.fetches = nil
}

func (p *pmixHost) makeFolders() error {
	for _, folder := range []string{p.folder, cmp.Or(p.site.BackingFolder, p.folder)} {
		if err := sys.MakePrivateFolder(folder); err != nil {
			return err
		}
		p.node.keeper.Remove(keeper.Literal(folder), false)
	}
	return nil
}

// register waits for the helper and for the group's map, and is called again when either comes.
func (p *pmixHost) register(g *group) {
	if p == nil || p.helper == nil || len(g.offers) == 0 || g.abandoned || g.Map == "" {
		return
	}
	order := p.node.registration(g.Launch)
	order.Crowded = g.crowded
	for _, number := range g.Ranks {
		order.CPUs = append(order.CPUs, g.ranks[number].seat.CPUs)
	}
	p.node.removeLater(g, program.LeftoverFiles(program.PMIx, pmix.Namespace(g.Namespace, g.Group))...)
	if nodes, err := nodemap.Parse(g.Map, g.Size); err == nil && nodes.LocalSize(g.Ranks[0]) > len(g.Ranks) { // the helper reports a bad map
		p.relay.SharesHost = true
	}
	p.unanswered++
	p.relay.LeadTo(0)
	p.helper.Send(order)
}

func (n *Node) registration(launch msg.Launch) pmix.Register {
	order := pmix.Register{
		Group: launch.Group, Namespace: pmix.Namespace(launch.Namespace, launch.Group), Size: launch.Size, Universe: n.universeOf(launch),
		Map: launch.Map, HostNames: launch.HostNames, Ranks: launch.Ranks, Spawner: launch.Spawner, ByNode: launch.ByNode,
	}
	for _, app := range launch.Apps {
		order.Apps = append(order.Apps, pmix.RegisteredApp{Size: app.Ranks, Dir: app.Dir, Command: pmix.InfoText(app.Args)})
	}
	return order
}

func (n *Node) introduce(launch msg.Launch) {
	if n.introduced[launch.Group] = launch; n.pmix != nil && n.pmix.helper != nil {
		n.pmix.helper.Send(n.registration(launch))
	}
}

// takes passes an order on if the helper is to hear of it, and reports whether the node's own server need not.
func (p *pmixHost) takes(order msg.Order) bool {
	if p == nil {
		return false
	}
	isHelpers, exclusive := false, false
	switch order := order.(type) {
	case msg.Helper:
		p.start(pmix.Launch{Program: order.Program})
	case msg.Answer:
		isHelpers, exclusive = order.ID.Service == msg.PMIx, order.ID.Service == msg.PMIx
	case msg.FenceDone:
		isHelpers, exclusive = order.Barrier.Service == msg.PMIx, order.Barrier.Service == msg.PMIx
	case msg.Retire:
		isHelpers = true
	case msg.Fetch:
		if isHelpers = true; p.helper == nil {
			p.fetches = append(p.fetches, order)
		}
	}
	if isHelpers && p.helper != nil {
		p.helper.Send(order)
	}
	return exclusive
}

func (p *pmixHost) received(message any) {
	switch message := message.(type) {
	case pmix.Registered:
		if p.unanswered--; p.unanswered == 0 {
			p.relay.LeadTo(message.Port)
		}
	case pmix.Sync: // the helper lets a rank go on only when what it has reported is ahead of that rank's exit
		if p.helper != nil {
			p.helper.Send(message)
		}
	case msg.Inited:
		if g := p.node.groups[message.Group]; g != nil && g.ranks[message.Rank] != nil {
			g.ranks[message.Rank].hasConnected = true
		}
		if p.node.ending.stage < draining {
			p.node.report(message)
		}
	case msg.Aborted:
		if g := p.node.groups[message.Group]; g != nil && g.ranks[message.Rank] != nil {
			p.node.relay(message)
		}
	case msg.Spawn:
		if p.node.groups[message.Group] != nil {
			p.node.relay(message)
		}
	case msg.Report:
		if p.node.ending.stage < draining {
			p.node.report(message)
		}
	}
}

func (p *pmixHost) fail(err error) {
	if n := p.node; n.ending.stage < stopping {
		n.report(msg.Broken{Cause: "on " + p.site.Host + ", " + cmp.Or(n.limitBehind(err), err.Error())})
	}
}

func (p *pmixHost) ended(cause error) {
	p.helper = nil
	p.fail(cause)
	p.node.drainIfStopped()
}

// close reports whether the helper is gone. If it is not, it soon will be.
func (p *pmixHost) close() bool {
	if p == nil {
		return true
	}
	if p.relay.Close(); p.helper != nil {
		p.helper.Kill()
	}
	return p.helper == nil
}
