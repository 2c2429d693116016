package forked

import (
	"strconv"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
)

// programEnv returns the environment that an app's ranks on this node have in common, before the services add theirs.
// It leaves out the variables that each rank has for itself, which the seat of any one of them shows.
func programEnv(options spec.Node, launch msg.Launch, app spec.App, found program.Program, seat place.Seat) spec.Env {
	env := found.Env.Whole().Without(func(name string) bool {
		_, isSeats := spec.Env(seat.Env).Lookup(name)
		return isSeats || name == "MUSTER_RESTART_COUNT"
	})
	env = env.WithDefault("GFORTRAN_UNBUFFERED_PRECONNECTED", "y")
	if app.Dir != "" {
		env = env.With("PWD", found.Dir)
	}
	if options.CheckpointDir != "" {
		env = env.With("MUSTER_CHECKPOINT_DIR", options.CheckpointDir)
	}
	if options.Name != "" && !app.Filtered {
		env = env.With("HOSTNAME", options.Name)
	}
	if options.Scheduler == "slurm" {
		env = withSlurmStep(env, launch)
	}
	if options.Placement.Torch {
		env = env.MarkSupplied(place.TorchVariables()...)
	}
	return env
}

// rankEnv returns a rank's own variables, but for those of the services.
func rankEnv(options spec.Node, r *node.Rank) spec.Env {
	env := spec.Env{"MUSTER_RESTART_COUNT=" + strconv.Itoa(r.Group.Restarts+r.Proc.Start)}
	if options.Scheduler == "slurm" {
		env = append(env, slurmTaskEnv(r)...)
	}
	return append(env, r.Group.Seats[r.Local].Env...)
}
