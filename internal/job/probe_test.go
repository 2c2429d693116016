package job_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

func TestABarrierThatHasStoodForAMinuteIsToldOfOnce(t *testing.T) {
	what := jobOf(3)
	what.Watch.Stalls = true
	w := newWorldOf(what, place.New(what, "h"))
	const line = "ranks 0-1 wait in a barrier for rank 2 (h, pid 102)"
	stood := -40 * time.Second // the first rank enters it after that time
	for _, step := range []struct {
		passes time.Duration
		want   []string
	}{{time.Minute, nil}, {40 * time.Second, []string{line}}, {time.Minute, []string{line}}} {
		w.pass(step.passes)
		stood += step.passes
		w.from(0, msg.Probed{ID: lastOrder[msg.Probe](w).ID, Waits: []msg.Wait{{Waited: map[int]time.Duration{0: stood, 1: time.Second}}}})
		if diff := cmp.Diff(step.want, w.notices); diff != "" {
			t.Fatalf("when it has stood for %v: %s", stood, diff)
		}
	}
}

func TestATimeoutDoesNotWaitForASilentHost(t *testing.T) {
	what := jobOf(2)
	what.Timeout, what.Hosts = time.Hour, []spec.Host{{Name: "a", Slots: 1}, {Name: "b", Slots: 1}}
	w := newWorldOf(what, place.New(what, "h"))
	w.pass(time.Hour)
	w.from(0, msg.Probed{ID: lastOrder[msg.Probe](w).ID})
	w.pass(msg.Waits.Patience())
	want := []string{"the timeout of 1h0m0s has passed; stopping 2 ranks", "no answer from b"}
	if diff := cmp.Diff(want, w.notices); diff != "" || len(w.stops) != 1 {
		t.Errorf("stops %v; %s", w.stops, diff)
	}
}
