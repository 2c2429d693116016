package simulation

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

var (
	jobs    = flag.Uint64("jobs", 4000, "how many jobs to simulate")
	first   = flag.Uint64("first", 0, "the seed of the first job")
	tracing = flag.Bool("messages", false, "put every message into the story of a failure")
)

// A search runs the jobs on all CPUs, and keeps the first seed that breaks each rule.
type search struct {
	mutex    sync.Mutex
	failures map[rule][]uint64
	endings  map[string]int
}

func (s *search) take(seed uint64) {
	w := run(draw(seed))
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if w.broken != "" {
		s.failures[w.broken] = append(s.failures[w.broken], seed)
	}
	s.endings[fmt.Sprintf("failed %v, lost a host %v, restarted %v", w.latest.Status != 0, len(w.rules.lostHosts) > 0, w.job.Restarts() > 0)]++
}

func TestNoJobBreaksARule(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // Almost nothing outlives its job.
	s := search{failures: map[rule][]uint64{}, endings: map[string]int{}}
	var workers sync.WaitGroup
	count := uint64(runtime.GOMAXPROCS(0))
	for worker := range count {
		workers.Go(func() {
			for seed := *first + worker; seed < *first+*jobs; seed += count {
				s.take(seed)
			}
		})
	}
	workers.Wait()

	for _, broken := range slices.Sorted(maps.Keys(s.failures)) {
		seed := slices.Min(s.failures[broken])
		t.Errorf("%d jobs break a rule. To see the first again: -first %d -jobs 1\n%v", len(s.failures[broken]), seed, shrink(run(draw(seed))))
	}
	t.Log(s.endings)
	const possible = 7 // There is no success with a lost host and no restart.
	if *jobs >= 1000 && len(s.endings) < possible {
		t.Errorf("the jobs do not end in every possible way: %v", s.endings)
	}
}

// TestRareJobsBreakNoRule has seeds that are far past those of make test. They mean something else once the scenarios are drawn differently.
func TestRareJobsBreakNoRule(t *testing.T) {
	for story, seed := range map[string]uint64{
		"a spawn is dealt to a host as that is lost":     128244,
		"mpiexec stalls, and is suspended at once":       273627,
		"the end of a lost branch comes after a restart": 522188,
		"an agent wakes from a stall to an old order":    389344,
		"mpiexec stalls, and Slurm suspends the agents":  571185,
	} {
		if w := run(draw(seed)); w.broken != "" {
			t.Errorf("%s:\n%v", story, w)
		}
	}
}
