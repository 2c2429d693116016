package node

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/pmix"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// offerPMIx adds to a program's environment, unless it is known not to need PMIx: behind any wrapper there may be Open MPI,
// whose ranks would each run as a world of one, and seem to succeed. A program that is sure to need PMIx and cannot have
// it does not start. Any other needs neither the helper nor loopback until one of its ranks connects.
func (n *Node) offerPMIx(g *group, app spec.App, found program.Program, command *keeper.Program) error {
	profile := found.Profile
	runsMPI := profile.Use >= spec.MPILinked
	g.mpi = max(g.mpi, profile.Use)
	asked := app.PMIx
	if asked == spec.Never {
		g.whyNoPMIx = "it needs PMIx, as Open MPI programs do, and -no-pmix withholds that"
		return nil
	} else if asked == spec.IfNeeded && profile.OnlyPMI {
		return nil
	}
	isSure := found.RequiresPMIx
	if found.LacksLibpmix {
		return cannotServe(app, pmix.ErrNoLibrary)
	} else if isSure && !n.options.HelperAtTop && pmix.FindHelper(n.IsAgent) == "" {
		return cannotServe(app, pmix.ErrNoHelper)
	}
	if err := n.needRelay(g); err != nil && (isSure || (profile.Need == program.OnLibpmix && runsMPI)) {
		return err
	} else if err != nil {
		g.whyNoPMIx = "it needs PMIx, as Open MPI programs do, but mpiexec " + err.Error()
		return nil
	}
	n.pmix.choice.Consider(found)

	app.Dir = found.Dir
	offer := &pmix.Offer{Site: n.pmix.site, Launch: g.Launch, App: app, Need: profile.Need, Crowded: g.crowded}
	offer.ForScripts = profile.Need != program.NoKnownNeed || asked == spec.Always
	// Open MPI 4's mpirun refuses to start where that variable is set, and a wrapper or a script may be about to run it.
	if offer.ForScripts && (asked == spec.Always || !profile.MayRunORTE) {
		offer.Universe = n.universeOf(g.Launch)
	}
	g.offers[command], command.Env = offer, offer.GroupEnv(command.Env)
	return nil
}

// offer returns nil for a rank that is not offered PMIx.
func (r *rank) offer() *pmix.Offer { return r.group.offers[r.group.programs[r.app]] }

func cannotServe(app spec.App, missing error) error {
	return fmt.Errorf("%s needs PMIx, as Open MPI programs do, but %w", app.Args[0], missing)
}

// universeOf returns MPI_UNIVERSE_SIZE as Open MPI's launcher gives it. Pools of workers size themselves by it.
func (n *Node) universeOf(launch msg.Launch) int {
	if size := cmp.Or(launch.Universe, launch.Slots); size > 0 {
		return size
	}
	return cmp.Or(n.System.Cores(), launch.Size)
}

func (n *Node) needRelay(g *group) (err error) {
	if n.pmix != nil {
		return nil
	}
	p := &pmixHost{node: n, namespace: g.Namespace}
	if p.relay, err = pmix.Listen(n.IO, pmix.RelayEvents{Called: p.wake, Failed: p.fail}); err != nil {
		return err
	}
	n.descriptors.take(1)
	p.site = pmix.Site{Address: p.relay.Address(), Host: cmp.Or(n.options.Name, n.Hostname)}
	if n.options.SharesHost {
		parent, _ := sys.ScratchFolder()
		p.site.BackingFolder = p.folderIn(parent)
	}
	n.pmix = p
	return nil
}

// folderIn names a folder for Open MPI's files. The joins of one host agree on the name, since their ranks meet in it.
// Cliques do not. The namespace is a secret, so a user who has seen the folder of another host or attempt cannot make this one first.
func (p *pmixHost) folderIn(parent string) string {
	name := sha256.Sum256(fmt.Appendln(nil, p.namespace, p.node.options.Index, p.node.System.MemoryDomain()))
	return filepath.Join(parent, fmt.Sprintf("%s%x", spec.SessionFolderPrefix, name[:12]))
}
