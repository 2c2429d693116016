package simulation

import (
	"math/rand/v2"
	"testing"
)

// The search draws each of these mixes at the moment that matters only once in many thousand jobs.

func TestNoRestartOverlapsASuspendedHostThatIsCutOff(t *testing.T) {
	tryTimings(t, 300, []feature{restartsJob, worksLong}, allocationSuspended, linkAndSSHCut)
}

func TestAWriteThatFailsAsTheJobEndsIsNamed(t *testing.T) {
	tryTimings(t, 2000, []feature{ranksHere}, diskFull)
}

// tryTimings runs a job of one rank that has a spare host.
func tryTimings(t *testing.T, timings uint64, features []feature, faults ...*faultKind) {
	for seed := range timings {
		random := rand.New(rand.NewPCG(seed, 1))
		s := scenario{seed: seed, slots: []int{1, 1}, ranks: 1, restarts: 1, rounds: 1, features: features}
		for _, kind := range faults {
			s.faults = append(s.faults, drawFault(random, s, []*faultKind{kind}))
		}
		if w := run(s); w.broken != "" {
			t.Fatalf("timing %d:\n%v", seed, w)
		}
	}
}
