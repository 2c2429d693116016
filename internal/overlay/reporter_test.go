package overlay

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
)

// A handLoop makes its calls when the test says so.
type handLoop struct {
	loop.Loop
	timers []*func()
}

func (*handLoop) Defer(func()) {}

func (l *handLoop) After(_ time.Duration, fn func()) loop.Timer {
	l.timers = append(l.timers, &fn)
	return loop.Timer{Cancel: func() { fn = func() {} }}
}

// ring makes the calls of the timers that run now.
func (l *handLoop) ring() {
	due := l.timers
	l.timers = nil
	for _, fn := range due {
		(*fn)()
	}
}

func TestRoutineReportsTravelTogetherAndInOrder(t *testing.T) {
	var messages [][]msg.Report
	clock := new(handLoop)
	r := newReporter(clock, func(_ Address, message any) {
		if batch, isBatch := message.(ReportBatch); isBatch {
			messages = append(messages, slices.Collect(batch.All()))
		} else {
			messages = append(messages, []msg.Report{message.(msg.Report)})
		}
	})
	a, b, c := msg.Proc{Group: 1, Rank: 300, Start: 2}, msg.Proc{Rank: 1}, msg.Proc{Rank: 2}
	want := [][]msg.Report{
		{msg.Started{Proc: a, PID: 7, CPUs: []int{0, 200}}, msg.Started{Proc: b}, msg.Started{Proc: c}, msg.Inited{Proc: a, Service: msg.PMIx}},
		{msg.Output{Proc: a, Data: []byte("last words")}},
		{msg.Finalized{Proc: a}, msg.Output{Proc: a, Stream: msg.Stderr}, msg.Exited{Proc: a, CPU: time.Hour, PeakMemory: 1 << 40}},
		{msg.Exited{Proc: b, Code: 1}},
		{msg.Finalized{Proc: c}, msg.Exited{Proc: c}},
	}
	for _, report := range slices.Concat(want...) {
		r.report(Address{}, report)
	}
	r.report(Address{}, msg.Output{Proc: c})
	if !reflect.DeepEqual(messages, want) {
		t.Fatalf("sent %+v\nwant %+v", messages, want)
	}
	clock.ring()
	if rest := messages[len(want):]; !reflect.DeepEqual(rest, [][]msg.Report{{msg.Output{Proc: c}}}) {
		t.Errorf("the timer has sent %+v", rest)
	}
}

func TestABatchKnowsEveryFieldOfItsReports(t *testing.T) {
	for _, known := range []struct {
		report any
		fields int
	}{{msg.Proc{}, 3}, {msg.Started{}, 4}, {msg.Inited{}, 2}, {msg.Finalized{}, 1}, {msg.Output{}, 3}} {
		if reflect.TypeOf(known.report).NumField() != known.fields {
			t.Errorf("%T has changed, so ReportBatch must", known.report)
		}
	}
}

func FuzzReportBatch(f *testing.F) {
	f.Add([]byte{2, 0, 2, 0, 8, 2, 6, 6, 0, 2, 0})
	f.Add([]byte{2, 0, 2, 0, 8, 0xfe, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, packed []byte) {
		var again ReportBatch
		reports := slices.Collect((&ReportBatch{packed}).All())
		for i, report := range reports {
			if _, isBroken := report.(msg.Broken); isBroken && i == len(reports)-1 {
				return
			}
			again.Add(report)
		}
		if got := slices.Collect(again.All()); !reflect.DeepEqual(got, reports) {
			t.Errorf("%+v comes back as %+v", reports, got)
		}
	})
}
