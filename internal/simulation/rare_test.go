package simulation

import (
	"math/rand/v2"
	"testing"
)

// The search draws this mix at the right moment only once in many thousand jobs.
func TestNoRestartOverlapsASuspendedHostThatIsCutOff(t *testing.T) {
	const timings = 300
	for seed := range uint64(timings) {
		random := rand.New(rand.NewPCG(seed, 1))
		s := scenario{seed: seed, slots: []int{1, 1}, ranks: 1, restarts: 1, rounds: 1, features: []feature{restartsJob, worksLong}}
		for _, kind := range []*faultKind{allocationSuspended, linkAndSSHCut} {
			s.faults = append(s.faults, drawFault(random, s, []*faultKind{kind}))
		}
		if w := run(s); w.broken != "" {
			t.Fatalf("timing %d:\n%v", seed, w)
		}
	}
}
