package forked

import (
	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// A group is a prepared group in the keeper's terms.
type group struct {
	*node.Group
	options      spec.Node
	hasTerminals bool // Its ranks' stdout is one.
	commands     map[*node.Program]*keeper.Program

	unstarted int  // of its first ranks
	hasFailed bool // One of its ranks could not start. The cause may not be known yet.
}

func newGroup(prepared *node.Group, options spec.Node, system sys.System) *group {
	g := &group{Group: prepared, options: options, commands: map[*node.Program]*keeper.Program{}, unstarted: len(prepared.Ranks)}
	// Half of the terminals are left for people to log in on.
	g.hasTerminals = options.Terminal.Stdout && g.Neighbors <= system.FreeTerminals()/2
	// On a terminal, merging keeps the order of a rank's two streams.
	mergesStderr := options.MergeStderr || (g.hasTerminals && options.Terminal.Stderr)
	for _, p := range g.Programs {
		g.commands[p] = &keeper.Program{
			Path: p.Found.Path, Args: p.App.Args, Dir: p.App.Dir, Env: p.Env.Base, EnvPatch: p.Env.Patch,
			PMISocket: !options.Port, Terminal: g.hasTerminals, MergeStderr: mergesStderr,
			Debuggable: options.Debuggable, Held: options.Hold, Replaceable: options.RestartsRanks, IgnoresSIGPIPE: options.FaultTolerant,
		}
	}
	return g
}

func (g *group) newChild(r *node.Rank) *child {
	return &child{rank: r, group: g, command: g.commands[r.Program], stdin: g.stdinOf(r)}
}

func (g *group) stdinOf(r *node.Rank) keeper.Input {
	options := g.options
	switch {
	case r.Proc.Group > 0 || !options.Stdin.Has(r.Proc.Rank):
		return keeper.NoInput
	case !options.RelaysStdin(g.Size):
		return keeper.InheritedInput
	case options.Terminal.Stdin && options.Interactive:
		return keeper.ControllingInput
	case options.Terminal.Stdin && (g.hasTerminals || options.Stdin.Count(g.Size) == 1):
		return keeper.TypedInput
	default:
		return keeper.PipedInput
	}
}
