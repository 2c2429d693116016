package node

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/pmi/nodemap"
)

// A pmixHost serves PMIx to the ranks of a node that it is offered to.
type pmixHost struct {
	node    *Node
	relay   *pmix.Relay
	site    pmix.Site
	library string

	called     bool         // by a rank, so the helper is wanted
	helper     *pmix.Helper // nil unless it runs
	unanswered int          // registrations
	fetches    []msg.Fetch  // that wait for the helper
}

// offerPMIx adds to a program's environment if it needs PMIx, or may. One that needs it and cannot have it must not
// start: each of its ranks would run as a world of one, and seem to succeed.
func (n *Node) offerPMIx(g *group, app spec.App, program *keeper.Program) error {
	found := pmix.Inspect(program.FullPath(), app)
	g.linksMPI, g.runsMPI = g.linksMPI || found.LinksMPI, g.runsMPI || (found.LinksMPI && !found.OnlyNamed)
	asked := cmp.Or(app.PMIx, n.options.PMIx)
	if asked == spec.Never || (asked == spec.IfNeeded && found.Need == pmix.None) {
		return nil
	}
	library := found.Library
	if found.Need == pmix.None {
		library = pmix.Library(app.Env)
	}
	isSure := (found.Need == pmix.OpenMPI && !found.OnlyNamed) || asked == spec.Always
	if isSure && library == "" {
		return cannotServe(app, pmix.ErrNoLibrary)
	} else if isSure && !n.options.HelperAtTop && pmix.FindHelper(n.IsAgent) == "" {
		return cannotServe(app, pmix.ErrNoHelper)
	}
	if err := n.needRelay(g, library); err != nil && found.Need == pmix.Perhaps && !isSure {
		return nil // without loopback, it is hardly an MPI job
	} else if err != nil {
		return err
	}
	g.offered[program] = max(found.Need, pmix.Perhaps)
	program.Env = pmix.GroupEnv(program.Env, n.pmix.site, g.Launch, found.Need, g.crowded)
	return nil
}

func (r *rank) pmixNeed() pmix.Need { return r.group.offered[r.group.programs[r.app]] }

func cannotServe(app spec.App, missing error) error {
	return fmt.Errorf("%s needs PMIx, as Open MPI programs do, but %w", app.Args[0], missing)
}

func (n *Node) needRelay(g *group, library string) (err error) {
	if n.pmix == nil {
		p := &pmixHost{node: n}
		if p.relay, err = pmix.Listen(n.Loop, pmix.RelayEvents{Called: p.wake, Failed: p.fail}); err != nil {
			return err
		}
		// The joins of one host agree on the folder, since their ranks meet in it. Cliques do not. The namespace is a
		// secret, so a user who has seen the folder of another host or attempt cannot make this one first.
		name := sha256.Sum256(fmt.Appendln(nil, g.Namespace, n.options.Index, n.System.MemoryDomain()))
		folder := filepath.Join(scratchFolder(), fmt.Sprintf("muster-pmix-%x", name[:12]))
		p.site, n.pmix = pmix.Site{Address: p.relay.Address(), Host: cmp.Or(n.options.Name, n.Hostname), Folder: folder}, p
	}
	n.pmix.library = cmp.Or(n.pmix.library, library)
	return nil
}

// wake starts the helper at the first connection.
func (p *pmixHost) wake() {
	if p.called || p.node.ending.stage != active {
		return
	}
	p.called = true
	if path := pmix.FindHelper(p.node.IsAgent); path == "" && p.node.options.HelperAtTop {
		p.node.report(msg.WantHelper{Job: p.node.job})
	} else {
		p.start(pmix.Launch{Path: path})
	}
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
		err = makePrivate(p.site.Folder)
	}
	if err == nil {
		n.keeper.Remove(keeper.Literal(p.site.Folder), false)
		how.Library, how.Folder, how.Host, how.Start = p.library, p.site.Folder, p.site.Host, n.Parent.StartCommand
		p.helper, err = pmix.StartHelper(n.Loop, how, pmix.HelperEvents{Received: p.received, Ended: p.ended})
	}
	if err != nil {
		p.fail(err)
		return
	}
	for _, id := range slices.SortedFunc(maps.Keys(n.groups), func(a, b msg.Group) int { return a.Index - b.Index }) {
		p.register(n.groups[id])
	}
	for _, launch := range n.introduced {
		p.helper.Send(registration(launch))
	}
	for _, fetch := range p.fetches {
		p.helper.Send(fetch)
	}
	p.fetches = nil
}

func makePrivate(folder string) error {
	err := os.Mkdir(folder, 0o700)
	var stat unix.Stat_t
	if errors.Is(err, fs.ErrExist) && unix.Lstat(folder, &stat) == nil && stat.Mode == unix.S_IFDIR|0o700 && int(stat.Uid) == os.Geteuid() {
		return nil
	}
	return err
}

// register waits for the helper and for the group's map, and is called again when either comes.
func (p *pmixHost) register(g *group) {
	if p == nil || p.helper == nil || len(g.offered) == 0 || g.Map == "" {
		return
	}
	order := registration(g.Launch)
	order.Crowded = g.crowded
	if nodes, err := nodemap.Parse(g.Map, g.Size); err == nil && nodes.LocalSize(g.Ranks[0]) > len(g.Ranks) { // the helper reports a bad map
		p.relay.SharesHost = true
	}
	p.unanswered++
	p.relay.LeadTo(0)
	p.helper.Send(order)
}

func registration(launch msg.Launch) msg.Register {
	order := msg.Register{
		Group: launch.Group, Namespace: launch.Namespace, Size: launch.Size, Universe: launch.Universe,
		Map: launch.Map, Ranks: launch.Ranks, Spawner: launch.Spawner,
	}
	for _, app := range launch.Apps {
		order.AppSizes = append(order.AppSizes, app.Ranks)
	}
	return order
}

func (n *Node) introduce(launch msg.Launch) {
	if n.introduced[launch.Group] = launch; n.pmix != nil && n.pmix.helper != nil {
		n.pmix.helper.Send(registration(launch))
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
		isHelpers, exclusive = order.ID >= msg.FirstHelperID, order.ID >= msg.FirstHelperID
	case msg.FenceDone:
		isHelpers = strings.HasPrefix(order.Barrier, msg.HelperBarrier)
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
	case msg.Registered:
		if p.unanswered--; p.unanswered == 0 {
			p.relay.LeadTo(message.Port)
		}
	case msg.Ping: // the helper lets a rank go on only when what it has reported is ahead of that rank's exit
		if p.helper != nil {
			p.helper.Send(message)
		}
	case msg.Aborted:
		if g := p.node.groups[message.Group]; g != nil && g.ranks[message.Rank] != nil {
			p.node.relay(message)
		}
	case msg.Spawn:
		for i, command := range message.Commands { // Open MPI 4 passes its own variables on, and the folder is this host's
			message.Commands[i].Env = slices.DeleteFunc(command.Env, func(entry string) bool { return strings.HasSuffix(entry, "="+p.site.Folder) })
		}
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
		n.report(msg.Broken{Job: n.job, Cause: "on " + p.site.Host + ", " + cmp.Or(n.limitBehind(err), err.Error())})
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
