package job_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// A node that reopens a round forgets the members that have ended, so the round would wait for ever.
func TestAReopenedBarrierFailsAMemberThatCameAndHasEnded(t *testing.T) {
	what := jobOf(3)
	what.Recovery.MaxRestarts, what.Node.RestartsRanks = 1, true
	w := newWorldOf(what, place.New(spec.Job{Cliques: 2}, "h")) // Ranks 0 and 2 are on node 0.
	w.init(rank(0), rank(1), rank(2))
	w.from(0, msg.Fence{})
	w.finalize(rank(2))
	w.exit(rank(2), 0)
	w.kill(rank(0), syscall.SIGSEGV)
	blamesRank2 := func(notice string) bool {
		return strings.HasPrefix(notice, "rank 2 (h, pid 102) exited with status 0, and a barrier waits for it")
	}
	if w.latest.Status != 1 || !slices.ContainsFunc(w.notices, blamesRank2) {
		t.Errorf("status %d, with notices %q", w.latest.Status, w.notices)
	}
}
