package overlay

import (
	"cmp"
	"syscall"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// stepFailureSpread is how far apart the hosts of one step are reported when srun fails.
const stepFailureSpread = 200 * time.Millisecond

// A localStep makes mpiexec's own host a part of the job's Slurm step. Slurm signals steps, and the batch script is none. The
// ranks are still forked here, so that they keep mpiexec's descriptors. But an agent with no node runs beside them as the
// step's task: it reports the signals, and lends them the step's variables.
//
// Invariant: the local nodes get all their orders, in order, and none before the agent has answered or is lost, or the job stops.
type localStep struct {
	nodes   *Nodes
	attempt *attemptNodes
	agent   AgentID

	isStarting bool
	held       []func()
	variables  spec.Env
}

func (ns *Nodes) startLocalStep(host spec.Host) *localStep {
	what, root := ns.config.Spec, ns.config.Root
	host.Name = cmp.Or(what.Cluster.Alias, host.Name)
	s := &localStep{nodes: ns, attempt: ns.attemptNodes, isStarting: true}
	s.agent = root.StartAgent(StartAgent{Host: host, Cluster: what.Cluster, Log: what.Log, Dedicated: true, IsLocalStep: true})
	root.watchLocalStep(s)
	return s
}

func (s *localStep) order(n Node, order msg.Order) {
	switch order.(type) {
	case msg.Stop:
		s.release()
	case msg.Forward: // Ctrl-Z excuses mpiexec's silence to the agent too.
		s.nodes.config.Root.Send(Address{Agent: s.agent}, order)
	}
	if s.isStarting {
		s.held = append(s.held, func() { s.order(n, order) })
		return
	}
	if launch, isLaunch := order.(msg.Launch); isLaunch {
		launch.Apps = s.withVariables(launch.Apps)
		order = launch
	}
	n.Obey(order)
}

func (s *localStep) withVariables(apps []spec.App) []spec.App {
	return spec.WithEnvs(apps, func(app spec.App) spec.Env {
		if app.Filtered {
			return app.Env
		}
		return app.Env.WithAll(s.variables)
	})
}

func (s *localStep) started(variables spec.Env) {
	s.variables = variables
	s.release()
}

func (s *localStep) release() {
	held := s.held
	s.isStarting, s.held = false, nil
	for _, obey := range held {
		obey()
	}
}

func (s *localStep) signalled(signal syscall.Signal) {
	if s.attempt != s.nodes.attemptNodes {
		return
	}
	for _, index := range s.attempt.localIndexes() {
		s.nodes.config.Listener.Signalled(job.HostSignalled{Node: index, Signal: signal, IsInStep: true})
	}
}

// lost lets the ranks run without a step, unless someone has killed it: that is how scancel ends one step of a job.
func (s *localStep) lost(lost AgentLost) {
	switch {
	case lost.Blame == job.NoLoss:
	case !s.isStarting && lost.Blame == job.BlameHost && lost.TimeToLive == killTime:
		s.signalled(syscall.SIGKILL)
	case len(s.attempt.remote) == 0 && !s.attempt.hasLostHost:
		s.warn(lost.Cause)
	default:
		s.nodes.config.Root.router.loop.After(stepFailureSpread, func() {
			if !s.attempt.hasLostHost { // Otherwise the job has said what is wrong.
				s.warn(lost.Cause)
			}
		})
	}
	s.release()
}

func (s *localStep) warn(cause string) {
	s.nodes.config.Listener.Say("the ranks on this host run in no job step, so scancel --signal misses them: " + cause)
}
