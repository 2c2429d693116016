package job_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

func TestABarrierThatHasStoodForAMinuteIsToldOfOnce(t *testing.T) {
	what := jobOf(3)
	what.Watch.Stalls = spec.AtTerminal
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

// answerWithWaits has rank 0 alone in each of some barriers, which have stood for those times.
func answerWithWaits(w *world, stood ...time.Duration) {
	report := msg.Probed{ID: lastOrder[msg.Probe](w).ID}
	for i, waited := range stood {
		barrier := msg.Barrier{BarrierID: msg.BarrierID{Service: msg.PMIx, Name: strconv.Itoa(i)}}
		report.Waits = append(report.Waits, msg.Wait{Barrier: barrier, Waited: map[int]time.Duration{0: waited}})
	}
	w.from(0, report)
}

func TestATerminalIsToldOfALaterRoundOfABarrierThatNeverReachesTheJob(t *testing.T) {
	what := jobOf(2)
	what.Watch.Stalls = spec.AtTerminal
	w := newWorldOf(what, place.New(what, "h"))
	for _, stood := range [][]time.Duration{{time.Minute}, nil, {time.Minute}} {
		w.pass(time.Minute)
		answerWithWaits(w, stood...)
	}
	const line = "rank 0 waits in a barrier for rank 1 (h, pid 101)"
	if diff := cmp.Diff([]string{line, line}, w.notices); diff != "" {
		t.Error(diff)
	}
}

func TestALogIsToldOfOneBarrierAfterFiveMinutes(t *testing.T) {
	what := jobOf(2)
	what.Watch.Stalls = spec.InLog
	w := newWorldOf(what, place.New(what, "h"))
	w.pass(5 * time.Minute)
	answerWithWaits(w, 4*time.Minute, 4*time.Minute)
	if len(w.notices) > 0 {
		t.Fatalf("after four minutes: %q", w.notices)
	}
	w.pass(time.Minute)
	answerWithWaits(w, 5*time.Minute, 5*time.Minute)
	for _, stood := range [][]time.Duration{nil, {5 * time.Minute}} {
		w.pass(5 * time.Minute)
		answerWithWaits(w, stood...)
	}
	want := []string{"rank 0 waits in a barrier for rank 1 (h, pid 101); this has lasted 5m0s (MPI_Init and MPI_Finalize each have such a barrier)"}
	if diff := cmp.Diff(want, w.notices); diff != "" {
		t.Error(diff)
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
