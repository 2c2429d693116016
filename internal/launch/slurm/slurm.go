// Package slurm starts agents as one step of a Slurm job.
//
// srun has one stdin and one stdout for all its tasks, so they cannot carry the links. Each agent reads an invitation
// from its stdin, and calls the job back over TLS. Nodes that lack Muster get it in a second step, by srun's --bcast.
// [CallBack] is the agent's side.
package slurm

import (
	"cmp"
	"context"
	_ "embed" // for the script
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/launch/callback"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
)

// srunLingering is how long Slurm may take to wind up a step whose agents have been told to leave.
const srunLingering = 2 * time.Second

// A line of srun's output that starts with agentMark has a node's name next, and then why no call will come from it.
const (
	agentMark   = "muster-agent:"
	lacksMuster = "lacks-muster" // and then the folder for a copy
)

//go:embed slurm.sh
var slurmScript string

type launcher struct {
	cluster    spec.Cluster
	supervisor *sys.Supervisor

	mutex sync.Mutex
	steps []*srun
}

// New returns a launcher that starts agents as a step of a Slurm job. They connect back with [CallBack].
func New(cluster spec.Cluster, supervisor *sys.Supervisor) launch.Launcher {
	cluster.HostTimeout = cmp.Or(cluster.HostTimeout, spec.DefaultHostTimeout)
	return &launcher{cluster: cluster, supervisor: supervisor}
}

func (s *launcher) Start(ctx context.Context, hosts []spec.Host, done func(int, *link.Link, error)) {
	allocated := readAllocation(os.Environ())
	awaited := outsidersFirst(hosts, allocated, done)
	self, err := launch.OpenOwnBuild()
	if err != nil {
		failAll(awaited, launch.OwnFault(err))
		return
	}
	defer self.Close()
	path, name := self.Path, ""
	if s.cluster.Hybrid {
		path = filepath.Base(path)
	}
	if !s.cluster.NoShip {
		name = "muster-" + trust.NewName()
	}
	script := launch.Script([][2]string{
		{"mark", agentMark}, {"lacks", lacksMuster}, {"flag", launch.AgentFlag}, {"callback", CallbackArgument},
		{"name", name}, {"owner", strconv.FormatUint(uint64(self.Owner), 10)},
	}, slurmScript)
	parties, err := s.divide(ctx, awaited, allocated, len(hosts) == 1 && hosts[0].Local)
	if err != nil {
		failAll(awaited, launch.OwnFault(err))
	}
	for _, p := range parties {
		lacking := s.runStep(ctx, p, "", slices.Concat(s.cluster.Wrapper, []string{"/bin/sh", "-c", script, path})...)
		// srun takes one path for all the nodes of a step. For a folder, it gives each node's copy a name of its own.
		for _, folder := range slices.Sorted(maps.Keys(lacking)) {
			p.nodes = lacking[folder]
			s.runStep(ctx, p, folder, "--bcast="+folder+"/", sys.OwnProgramForOthers(), launch.AgentFlag, CallbackArgument)
		}
	}
}

// divide returns the nodes of each step. The agent on mpiexec's own host has no ranks.
func (s *launcher) divide(ctx context.Context, nodes []awaitedNode, allocated allocation, isOwnHostAlone bool) ([]party, error) {
	if isOwnHostAlone {
		return []party{{holding: holding{component: allocated[nodes[0].name].component, takesNone: true}, nodes: nodes}}, nil
	}
	// Without srun, that is what the user must hear of.
	if _, err := exec.LookPath(cmp.Or(s.cluster.Exec, "srun")); err == nil && mustCountGPUs(os.Environ()) {
		ctx, cancel := context.WithTimeout(ctx, s.cluster.HostTimeout)
		defer cancel()
		if err := allocated.countGPUs(ctx, os.Environ(), s.supervisor); err != nil {
			return nil, err
		}
	}
	return allocated.divide(nodes), nil
}

// outsidersFirst sees to it that the host to be named is one outside the allocation, if there is one. srun refuses the
// whole step for it, and does not say which it is. Hosts with a login name fail at once.
func outsidersFirst(hosts []spec.Host, allocated allocation, done func(int, *link.Link, error)) []awaitedNode {
	var outsiders, others []awaitedNode
	for index, host := range hosts {
		if host.User != "" {
			done(index, nil, launch.NoLoginName("slurm"))
			continue
		}
		if _, isAllocated := allocated[host.Name]; isAllocated || len(allocated) == 0 {
			others = append(others, awaitedNode{host.Name, func(l *link.Link, err error) { done(index, l, err) }})
			continue
		}
		outsiders = append(outsiders, awaitedNode{host.Name, func(l *link.Link, err error) {
			if err != nil {
				err = launch.OwnFault(fmt.Errorf("it is not in SLURM_JOB_NODELIST: %w", err))
			}
			done(index, l, err)
		}})
	}
	return append(outsiders, others...)
}

// runStep runs one srun, and settles the start of every node but those that lack Muster, which it returns by their folders.
func (s *launcher) runStep(ctx context.Context, p party, shipped string, task ...string) (lacking map[string][]awaitedNode) {
	nodes := p.nodes
	board, err := callback.NewSwitchboard(s.cluster)
	if err != nil {
		failAll(nodes, launch.OwnFault(err))
		return nil
	}
	defer board.Close()
	step, err := s.startStep(ctx, srunCommand(s.cluster, p, task))
	if err != nil {
		failAll(nodes, err)
		return nil
	}
	defer step.input.Close() //nolint:errcheck // it is a pipe
	// It fits in the pipe. If srun has gone, its output says why.
	_ = json.NewEncoder(step.input).Encode(invitation{board.Invitation, shipped})

	roll := rollCall{awaited: nodes, lacking: map[string][]awaitedNode{}}
	roll.take(ctx, board.Calls, step, s.cluster.HostTimeout)
	if roll.calledCount+roll.lackingCount == len(nodes) {
		go step.passOn(os.Stderr)
		return roll.lacking
	}
	go step.passOn(io.Discard) // the failure has had its line
	if roll.calledCount == 0 {
		step.kill() // it may still be waiting for its turn
	}
	return roll.lacking
}

func (s *launcher) startStep(ctx context.Context, command *exec.Cmd) (*srun, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	step, err := startSrun(command, s.supervisor)
	if err == nil {
		s.steps = append(s.steps, step)
	}
	return step, err
}

func (s *launcher) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	overdue, cancel := context.WithTimeout(context.Background(), srunLingering)
	defer cancel()
	for _, step := range s.steps {
		select {
		case <-step.ended:
		case <-overdue.Done():
			step.kill()
		}
	}
}
