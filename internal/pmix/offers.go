package pmix

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// relayDescriptors is how many the relay holds for each connection.
const relayDescriptors = 2

// An offerer decides which programs of one group are offered PMIx.
//
// All are, unless they are known not to need it: behind any wrapper there may be Open MPI, whose ranks would each run as a
// world of one, and seem to succeed. A program that is sure to need PMIx and cannot have it does not start. Any other needs
// neither the helper nor loopback until one of its ranks connects.
type offerer struct {
	envs   spec.EnvSharer
	config *Config
	server *server
	group  *group

	// These take a look at files, which is made only if it matters.
	lacksHelper   bool
	scratchFolder string
}

func (o *offerer) offerAll(done func(error)) {
	options, isAgent := o.config.Options, o.config.IsAgent
	needsHelper := !options.HelperAtTop && slices.ContainsFunc(o.group.Programs, func(p *node.Program) bool { return p.Found.RequiresPMIx })
	if !needsHelper && !options.SharesHost {
		done(o.offerEach())
		return
	}
	o.config.Tasks.InTurn(func() {
		o.lacksHelper = needsHelper && FindHelper(isAgent) == ""
		if options.SharesHost {
			o.scratchFolder, _ = sys.ScratchFolder()
		}
	}, func() { done(o.offerEach()) })
}

func (o *offerer) offerEach() error {
	if o.config.Stage() != node.Active {
		return nil
	}
	for _, p := range o.group.Programs {
		if err := o.offer(p); err != nil {
			return err
		}
	}
	return nil
}

func (o *offerer) offer(p *node.Program) error {
	asked, found, profile := p.App.PMIx, p.Found, p.Found.Profile
	switch {
	case asked == spec.Never:
		p.PMIx.WhyNot = "it needs PMIx, as Open MPI programs do, and -no-pmix withholds that"
		return nil
	case asked == spec.IfNeeded && profile.OnlyPMI:
		return nil
	case found.LacksLibpmix:
		return cannotServe(p.App, ErrNoLibrary)
	case found.RequiresPMIx && o.lacksHelper:
		return cannotServe(p.App, ErrNoHelper)
	}
	site, err := o.server.listen(o.group.Namespace, o.scratchFolder)
	if err != nil {
		if found.RequiresPMIx || (profile.Need == program.OnLibpmix && profile.Use >= spec.MPILinked) {
			return err
		}
		p.PMIx.WhyNot = "it needs PMIx, as Open MPI programs do, but mpiexec " + err.Error()
		return nil
	}
	o.server.choice.Consider(found)

	offer := &Offer{Site: site, Launch: o.group.Launch, App: p.App, Need: profile.Need, FaultTolerant: o.config.Options.FaultTolerant}
	offer.App.Dir = found.Dir
	offer.ForScripts = profile.Need != program.NoKnownNeed || asked == spec.Always
	// Open MPI 4's mpirun refuses to start where that variable is set, and a wrapper or a script may be about to run it.
	if offer.ForScripts && (asked == spec.Always || !profile.MayRunORTE) {
		offer.Universe = universeOf(o.group.Launch, o.config.System)
	}
	o.group.offers[p] = offer
	p.Env = o.envs.Share(offer.GroupEnv(p.Env.Whole()))
	p.PMIx = node.PMIxAccess{Namespace: offer.Namespace(), Address: site.Address}
	if profile.Need > program.MaybeOpenMPI { // It is sure to connect.
		p.Connections += relayDescriptors
	}
	return nil
}

func cannotServe(app spec.App, missing error) error {
	return fmt.Errorf("%s needs PMIx, as Open MPI programs do, but %w", app.Args[0], missing)
}

// universeOf returns MPI_UNIVERSE_SIZE as Open MPI's launcher gives it. Pools of workers size themselves by it.
func universeOf(launch msg.Launch, system sys.System) int {
	if size := cmp.Or(launch.Universe, launch.Slots); size > 0 {
		return size
	}
	return cmp.Or(system.Cores(), launch.Size)
}
