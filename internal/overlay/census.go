package overlay

import (
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/spec"
)

// TakeCensus starts an agent on each host, only to ask it one question. It calls done when all have left, with their answers.
// A host that cannot be reached has 0.
func TakeCensus(l loop.Loop, connector Connector, cluster spec.Cluster, hosts []spec.Host, question spec.Census, done func(counts []int)) {
	counts := make([]int, len(hosts))
	var agents *router
	heard := func(from Address, message any) {
		if answer, isAnswer := message.(Counted); isAnswer {
			counts[from.Agent-1] = answer.Parts
			agents.hangUp(from.Agent)
		}
	}
	agents = newRouter(l, connector, 0, heard, func() { done(counts) })
	for i, host := range hosts {
		agents.send(Address{Agent: AgentID(i + 1)}, StartAgent{Host: host, Cluster: cluster, Census: &question})
	}
}
