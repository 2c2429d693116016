package job_test

import (
	"testing"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

func TestHowLongOutputIsAwaited(t *testing.T) {
	for _, test := range []struct {
		what      spec.Job
		hasFailed bool
		want      msg.Finish
	}{
		{spec.Job{}, false, msg.Finish{Linger: 5 * time.Minute, MustEnd: true}},
		{spec.Job{Linger: new(time.Hour)}, false, msg.Finish{Linger: time.Hour}},
		{spec.Job{Linger: new(time.Duration(0))}, false, msg.Finish{}},
		{spec.Job{KeepDaemons: true}, false, msg.Finish{Linger: 200 * time.Millisecond, KeepDaemons: true}},
		{spec.Job{KeepDaemons: true}, true, msg.Finish{Linger: grace}},
		{spec.Job{Linger: new(time.Hour)}, true, msg.Finish{Linger: grace}},
		{spec.Job{Linger: new(time.Second)}, true, msg.Finish{Linger: time.Second}},
	} {
		what := jobOf(1)
		what.Linger, what.KeepDaemons, test.want.Grace = test.what.Linger, test.what.KeepDaemons, grace
		w := newWorldOf(what, place.New(what, "h"))
		if test.hasFailed {
			w.exit(rank(0), 1)
		} else {
			w.exit(rank(0), 0)
		}
		same(t, lastOrder[msg.Finish](w), test.want)
	}
}

func TestOverdueOutputFailsTheJobOnceAndForGood(t *testing.T) {
	what := jobOf(2)
	what.Recovery.MaxRestarts = 3
	w := newWorldOf(what, place.New(spec.Job{Cliques: 2}, "h"))
	w.exit(rank(0), 0)
	w.exit(rank(1), 0)
	monitor := msg.Processes{Count: 1, Name: "top", PID: 7}
	for node := range 2 {
		w.from(node, msg.Lingering{Holders: monitor})
	}
	for node := range 2 {
		w.from(node, msg.Done{Overdue: monitor})
	}
	same(t, w.notices, []string{
		"the ranks have ended, but their output is still held by 1 process (top, pid 7) on h; waiting for it, which -linger TIME limits",
		"stopped 1 process (top, pid 7) on h that still held the ranks' output after 5m0s; -linger TIME sets another bound",
	})
	same(t, w.latest.Done, true)
	same(t, w.latest.Status, 125)
}
