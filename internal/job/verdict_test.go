package job_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
)

func TestVerdict(t *testing.T) {
	const (
		runOn   = ""
		stopped = "terminated 2s"
	)
	a, b, c := rank(0), rank(1), rank(2)
	for _, test := range []struct {
		name    string
		story   func(w *world)
		status  int
		stops   string
		notices []string
	}{
		{"all end well", func(w *world) {
			w.init(a, b, c)
			for _, p := range []msg.Proc{a, b, c} {
				w.finalize(p)
				w.exit(p, 0)
			}
		}, 0, runOn, nil},
		{"a signal, and its consequences", func(w *world) {
			w.kill(b, syscall.SIGSEGV)
			w.kill(a, syscall.SIGTERM)
			w.abort(c, 9)
		}, 139, stopped, []string{"rank 1 (h, pid 101) was killed by SIGSEGV; stopping 2 other ranks"}},
		{"a lack of memory", func(w *world) {
			w.from(0, msg.Exited{Proc: a, Signal: syscall.SIGKILL, OutOfMemory: true})
		}, 137, stopped, []string{"killed by SIGKILL (out of memory)"}},
		{"an abort", func(w *world) { w.abort(c, 300) }, 44, stopped, []string{"rank 2 (h, pid 102) aborted the job with code 300; stopping 2 other"}},
		{"an abort whose code never follows", func(w *world) {
			w.from(w.nodeOf[c], msg.Aborted{Proc: c, CodeFollows: true})
			w.kill(a, syscall.SIGSEGV)
			w.pass(3 * time.Second)
		}, 1, stopped, []string{"rank 2 (h, pid 102) aborted the job with code 1"}},
		{"an abort with a negative code", func(w *world) { w.abort(c, -1) }, 255, stopped, []string{"code -1"}},
		{"an abort whose code would read as success", func(w *world) { w.abort(c, 512) }, 1, stopped, []string{"code 512"}},
		{"an abort with 0", func(w *world) { w.abort(c, 0); w.kill(a, syscall.SIGTERM) }, 0, stopped, []string{"code 0"}},
		{"an exit before finalize", func(w *world) { w.init(a); w.exit(a, 3) }, 3, stopped, []string{"rank 0 (h, pid 100) exited with status 3 before finalize"}},
		{"an exit after a second init", func(w *world) { w.init(a); w.finalize(a); w.init(a); w.exit(a, 3) }, 3, stopped, []string{"before finalize"}},
		{"no init, after another's", func(w *world) { w.init(a); w.exit(b, 0) }, 1, stopped, []string{"rank 1 (h, pid 101) exited with status 0 and never called"}},
		{"no init, before another's", func(w *world) { w.exit(b, 0); w.init(a) }, 1, stopped, []string{"rank 1"}},
		{"a status without init, and then another's init", func(w *world) { w.exit(b, 4); w.init(a) }, 4, stopped, []string{"status 4", "never called"}},
		{"statuses after finalize", func(w *world) {
			w.init(a, b, c)
			w.finalize(a)
			w.finalize(b)
			w.exit(b, 5)
			w.exit(a, 6)
		}, 5, runOn, []string{"rank 1 (h, pid 101) exited with status 5"}},
		{"a status, and then a crash", func(w *world) { w.exit(b, 5); w.kill(a, syscall.SIGBUS) }, 5, stopped, []string{"status 5", "SIGBUS"}},
		{"a barrier after a rank has ended", func(w *world) {
			w.init(a, b, c)
			w.finalize(c)
			w.exit(c, 0)
			w.from(0, msg.Waiting{})
		}, 1, stopped, []string{"rank 2 (h, pid 102) exited with status 0, and a barrier waits for it"}},
		{"a barrier before a rank ends", func(w *world) { w.from(1, msg.Fence{}); w.exit(c, 7) }, 7, stopped, []string{"rank 2"}},
		{"a rank that ends after it has joined the barrier", func(w *world) { w.from(1, msg.Fence{}); w.exit(b, 0) }, 0, runOn, nil},
		{"a broken protocol", func(w *world) { w.from(1, msg.Violated{Proc: b, Cause: "why"}) }, 1, stopped, []string{"rank 1 (h, pid 101) broke the protocol: why"}},
		{"a program that is not found on either node", func(w *world) {
			w.from(0, msg.LaunchFailed{Status: 127, Cause: "cannot run app"})
			w.from(1, msg.LaunchFailed{Status: 127, Cause: "cannot run app"})
		}, 127, stopped, []string{"cannot run app"}},
		{"a reader that goes away", func(w *world) { w.step(job.Fault{Status: 141}) }, 141, stopped, nil},
		{"the last output cannot be written", func(w *world) {
			w.exit(a, 0)
			w.exit(b, 0)
			w.exit(c, 0)
			w.step(job.Fault{Status: 125, Cause: "no space"})
		}, 125, stopped, []string{"no space"}},
		{"a signal to every process, and its echo", func(w *world) {
			w.kill(a, syscall.SIGTERM)
			w.step(job.Signalled{Signal: syscall.SIGTERM})
			w.exit(b, 1)
			w.step(job.Signalled{Signal: syscall.SIGTERM})
			w.pass(time.Second)
		}, 143, "terminated 1m0s", []string{"got SIGTERM; stopping 1 rank"}},
		{"such a signal to the last rank alone", func(w *world) {
			w.exit(a, 0)
			w.exit(b, 0)
			w.kill(c, syscall.SIGTERM)
			w.pass(time.Second)
		}, 143, stopped, []string{"rank 2 (h, pid 102) was killed by SIGTERM"}},
		{"two signals from outside", func(w *world) {
			w.step(job.Signalled{Signal: syscall.SIGINT})
			w.pass(time.Second)
			w.kill(a, syscall.SIGINT)
			w.step(job.Signalled{Signal: syscall.SIGTERM})
		}, 130, "interrupt 1m0s,killed 0s", []string{"got SIGINT; stopping 3 ranks"}},

		{"all leave by _exit(0)", func(w *world) {
			w.init(a, b, c)
			w.exit(a, 0)
			w.pass(grace - 1)
			w.finalize(b)
			w.exit(b, 0)
			w.exit(c, 0)
			w.pass(time.Hour)
		}, 0, runOn, nil},
		{"one leaves by _exit(0), and the others go on", func(w *world) { w.init(a, b, c); w.exit(a, 0); w.pass(grace) }, 1, stopped, []string{"status 0 before finalize"}},
		{"one leaves by _exit(0), and another crashes of it", func(w *world) { w.init(a, b, c); w.exit(a, 0); w.kill(b, syscall.SIGSEGV) }, 1, stopped, []string{"rank 0"}},
		{"one leaves by _exit(0), and a barrier waits", func(w *world) { w.init(a, b, c); w.exit(a, 0); w.from(0, msg.Waiting{}) }, 1, stopped, []string{"before finalize"}},

		{"the first sign counts, not the first status", func(w *world) {
			w.init(a, b, c)
			w.hangUp(c)
			w.abort(a, 9)
			w.exit(b, 8)
			w.kill(c, syscall.SIGKILL)
		}, 137, stopped, []string{"rank 2 (h, pid 102) was killed by SIGKILL"}},
		{"a rank that hangs up and lives on", func(w *world) { w.init(a); w.hangUp(a); w.pass(3 * time.Second) }, 1, stopped, []string{"closed its PMI connection"}},
		{"a rank that hangs up and connects again", func(w *world) { w.init(a); w.hangUp(a); w.init(a); w.pass(time.Hour) }, 0, runOn, nil},
		{"a rank that hangs up, and finalizes on a new connection", func(w *world) {
			w.init(a, b, c)
			w.hangUp(a)
			w.finalize(a)
			w.kill(b, syscall.SIGSEGV)
		}, 139, stopped, []string{"rank 1"}},
		{"a keeper that takes its ranks with it", func(w *world) {
			w.init(a, b, c)
			w.hangUp(a)
			w.from(0, msg.Broken{Cause: "the keeper died"})
		}, 125, stopped, []string{"the keeper died"}},
		{"a signal while a failure is in doubt", func(w *world) {
			w.init(a, b, c)
			w.exit(a, 0)
			w.step(job.Signalled{Signal: syscall.SIGTERM})
			w.pass(time.Second)
		}, 1, "terminated 1m0s", []string{"rank 0", "got SIGTERM"}},
		{"a spawned rank", func(w *world) {
			w.spawn(a, msg.Command{Ranks: 1, Args: []string{"x"}})
			w.kill(child(0), syscall.SIGABRT)
		}, 134, stopped, []string{"rank 0 of spawned group 1 (h, pid 100) was killed by SIGABRT; stopping 3 other ranks"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(3, 2)
			test.story(w)
			if stops := strings.Join(w.stops, ","); w.latest.Status != test.status || stops != test.stops {
				t.Errorf("status %d and stops %q, want %d and %q", w.latest.Status, stops, test.status, test.stops)
			}
			if !slices.EqualFunc(w.notices, test.notices, strings.Contains) {
				t.Errorf("notices %q, want %q", w.notices, test.notices)
			}
		})
	}
}

func TestLeftoversOfAllNodesAreOneLine(t *testing.T) {
	w := newWorld(2, 2)
	w.exit(rank(0), 0)
	w.exit(rank(1), 0)
	for node := range len(ordersOf[msg.Finish](w)) {
		if w.latest.Done {
			t.Error("the job is done before its nodes are")
		}
		w.from(node, msg.Done{Leftovers: msg.Processes{Count: 2, Name: "sleep", PID: 7}})
	}
	want := []string{"stopped 4 processes (sleep, pid 7, among others) that the ranks left running"}
	if !w.latest.Done || w.latest.Status != 0 || !slices.Equal(w.notices, want) {
		t.Errorf("%+v, with notices %q", w.latest, w.notices)
	}
}

func TestTheRankWithTheFirstSignIsBlamedInAnyOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(2, 8).Draw(t, "ranks")
		w := newWorld(size, rapid.IntRange(1, 3).Draw(t, "nodes"))
		var turns []int // each rank's first turn closes its connection, and its second ends it
		for number := range size {
			w.init(rank(number))
			turns = append(turns, number, number)
		}
		turns = rapid.Permutation(turns).Draw(t, "turns")
		for at, number := range turns {
			if slices.Index(turns, number) == at {
				w.hangUp(rank(number))
			} else {
				w.exit(rank(number), 10+number)
			}
			w.pass(time.Millisecond)
		}
		if w.latest.Status != 10+turns[0] || len(w.notices) != 1 || len(w.stops) != 1 {
			t.Fatalf("status %d, notices %q, stops %q", w.latest.Status, w.notices, w.stops)
		}
	})
}

func TestASignalAfterTheLastRankIsNamedAtOnce(t *testing.T) {
	w := newWorld(1, 1)
	w.exit(rank(0), 0)
	w.from(0, msg.Done{})
	w.step(job.Signalled{Signal: syscall.SIGTERM})
	if w.latest.Status != 143 || !slices.Equal(w.notices, []string{"got SIGTERM"}) {
		t.Errorf("status %d, with %q", w.latest.Status, w.notices)
	}
}
