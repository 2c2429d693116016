package overlay

import (
	"slices"

	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tunnel"
)

// A PoolOrder is what an agent needs to serve a pool.
type PoolOrder struct {
	Socket string // The pool listens at this abstract name, and the agent is to do so too, for the jobs that its ranks start.

	// These make the environment that a job would have on that host, if it changed nothing.
	Env       spec.Env
	Origin    Origin
	Scheduler string
}

// Surveyed is what a host has for the jobs of a pool.
type Surveyed struct {
	CPUs  []int
	GPUs  int
	Parts map[spec.Part]int // Parts spares a job the login of a [spec.Census].
}

// Survey looks at this host, for jobs with that environment. It may block.
func Survey(process *nodehost.Process, env spec.Env) Surveyed {
	cpus, gpus, _ := place.Survey(process.System, env) // Without CPUs, a job that binds its ranks says why.
	found := Surveyed{CPUs: cpus, GPUs: gpus, Parts: map[spec.Part]int{}}
	for _, part := range []spec.Part{spec.Thread, spec.Core, spec.Cache(2, false), spec.Cache(3, false), spec.NUMA, spec.Socket} {
		found.Parts[part], _ = place.CountParts(process.System, part, spec.Placement{}) // 0 is not known.
	}
	return found
}

// servePool is the [AgentConfig.ServePool] of a real process.
func servePool(process *nodehost.Process, login spec.Env, start StartAgent, up func(any)) (down func(tunnel.Piece)) {
	order := start.Pool
	process.Parent.ReusesKeepers = true
	process.SuitToLinks()
	entrance := &tunnel.End{Loop: process.IO, Send: func(piece tunnel.Piece) { up(piece) }}
	if start.Host.User == "" && start.Host.Server == "" { // Any other account may be shared, and must not reach the other hosts.
		_ = tunnel.Listen(process.IO, order.Socket, entrance.Enter) // It is taken if the pool or another agent is on this host.
	}
	env := localEnv(spec.App{Env: order.Env}, OpenNode{Options: spec.Node{Scheduler: order.Scheduler}, Origin: order.Origin}, login)
	var found Surveyed
	process.Loop.Go(func() { found = Survey(process, slices.Concat(env, login)) }, func() { up(found) })
	return entrance.Receive
}
