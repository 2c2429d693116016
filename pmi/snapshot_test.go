package pmi_test

import (
	"context"
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/pmi"
)

func TestSnapshotFollowsTheBarriers(t *testing.T) {
	s := newScript(t)
	client := s.client(asMuster)
	s.asks(client, "a")
	s.barrier(client, "kept=0 added=2", s.segment("a", "1", "b", "1"), s.segment("b", "2", "c", ""))
	s.knows(client, "a", "1")
	s.knows(client, "b", "2")
	s.knows(client, "c", "")
	s.asks(client, "d")
	s.holds(2)

	other := start(t, func(ctx context.Context) error {
		_, err := client.OpenSpace("other").Get(ctx, "a")
		return err
	})
	s.answer("cmd=get kvsname=other key=a", "cmd=get_result rc=-1 msg=key_not_found")
	other.ends(pmi.ErrNotFound)

	value, err := client.Get(t.Context(), "b")
	check(t, err)
	s.barrier(client, "kept=1 added=1", s.segment("a", "3"))
	if value != "2" {
		t.Errorf("a value became %q when its segment went", value)
	}
	s.barrier(client, "kept=2 added=0")
	s.knows(client, "a", "3")
	s.knows(client, "b", "1")
	s.holds(2)

	s.barrier(client, "")
	s.holds(0)
	s.asks(client, "a")
	s.barrier(client, "kept=0 added=32", s.segments(32)...)
	s.knows(client, "k", "shared")
	s.finalize(client)
	s.holds(0)
}

func TestOwnPutsShadowTheSnapshotUntilTheirBarrierEnds(t *testing.T) {
	s := newScript(t)
	client := s.client(asMuster)
	s.barrier(client, "kept=0 added=1", s.segment("early", "old", "late", "old", "theirs", "old"))
	check(t, client.Put(t.Context(), "early", "mine"))
	s.knows(client, "early", "mine")

	barrier := start(t, client.Barrier)
	s.answer("cmd=put kvsname=job key=early value=mine", "cmd=put_result rc=0")
	s.expect("cmd=barrier_in")
	check(t, client.Put(t.Context(), "late", "mine"))
	s.knows(client, "early", "mine")
	s.knows(client, "theirs", "old")
	s.pass("cmd=barrier_out rc=0 kept=1 added=1\n", s.segment("early", "the winner's", "late", "another's"))
	barrier.ends(nil)
	s.knows(client, "early", "the winner's")
	s.knows(client, "late", "mine")
}

func TestHitAllocatesOnlyItsValue(t *testing.T) {
	s := newScript(t)
	client := s.client(asMuster)
	s.barrier(client, "kept=0 added=1", s.segment("k", "value"))
	if allocations := testing.AllocsPerRun(100, func() { _, _ = client.Get(t.Context(), "k") }); allocations > 1 {
		t.Errorf("a get makes %v allocations, want 1", allocations)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := client.Get(ended, "k")
	says(t, err, "canceled")
}

func TestUnusableSnapshotIsGivenUp(t *testing.T) {
	afterGood := func(data []byte, seals int) func(*script) []int {
		return func(s *script) []int { return append(s.segments(1), s.memfd(data, seals)) }
	}
	good := func(count int) func(*script) []int { return func(s *script) []int { return s.segments(count) } }
	future := encode("k", "shared")
	future[8]++
	for name, c := range map[string]struct {
		fields string
		fds    func(*script) []int
	}{
		"unknown layout": {"kept=1 added=2", afterGood(future, allSeals)},
		"may shrink":     {"kept=1 added=2", afterGood(encode("k", "shared"), allSeals&^unix.F_SEAL_SHRINK)},
		"empty":          {"kept=1 added=2", afterGood(nil, allSeals)},
		"cut short":      {"kept=1 added=2", afterGood(encode("k", "shared")[:20], allSeals)},
		"too few":        {"kept=1 added=2", good(1)},
		"too many":       {"kept=0 added=32", good(40)},
		"too deep":       {"kept=1 added=32", good(32)},
		"keeps too much": {"kept=2 added=1", good(1)},
		"negative":       {"kept=-1 added=1", good(1)},
		"no number":      {"kept=all added=1", good(1)},
		"lacks added":    {"kept=1", good(0)},
		"not a memfd": {"kept=1 added=1", func(s *script) []int {
			fd, err := unix.Open(s.t.TempDir(), unix.O_RDONLY|unix.O_CLOEXEC, 0)
			check(s.t, err)
			return []int{fd}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			client := s.client(asMuster)
			s.barrier(client, "kept=0 added=1", s.segment("k", "old"))
			s.barrier(client, c.fields, c.fds(s)...)
			s.holds(0)
			s.asks(client, "k")
			s.plainBarrier(client)
		})
	}
}

func TestFailedBarrierDoesNotHideOwnPuts(t *testing.T) {
	s := newScript(t)
	client := s.client(asMuster)
	check(t, client.Put(t.Context(), "k", "mine"))
	barrier := start(t, client.Barrier)
	s.answer("cmd=put", "cmd=put_result rc=0")
	s.expect("cmd=barrier_in")
	s.pass("cmd=barrier_out rc=-1 kept=0 added=1 msg=store_full\n", s.segment("k", "old"))
	barrier.endsSaying("store full")
	s.asks(client, "k")
	s.barrier(client, "kept=1 added=0")
	s.knows(client, "k", "old")
}

func TestSnapshotIsAskedOnlyOfMusterOnASocketPair(t *testing.T) {
	t.Run("another server", func(t *testing.T) {
		s := newScript(t)
		s.plainBarrier(s.client(asAnother))
	})
	t.Run("port", func(t *testing.T) {
		accept := listen(t)
		var client *pmi.Client
		init := startInit(t, &client)
		s := accept()
		s.answer("cmd=initack", "cmd=initack\ncmd=set size=2\ncmd=set rank=0\ncmd=set debug=0")
		s.greet(asMuster)
		init.ends(nil)
		s.plainBarrier(client)
	})
}

func TestCancelledBarrierStillTakesItsSnapshot(t *testing.T) {
	s := newScript(t)
	client := s.client(asMuster)
	barrier := start(t, client.Barrier)
	s.expect("cmd=barrier_in snapshot=1")
	s.pass("c", s.segment("k", "v"))
	barrier.abandon()
	s.send("md=barrier_out rc=0 kept=0 added=1\n")
	s.barrier(client, "kept=1 added=0")
	s.knows(client, "k", "v")
	s.holds(1)
}

func TestStrayDescriptorsAreClosed(t *testing.T) {
	const reply = "cmd=barrier_out rc=0 kept=0 added=1\n"
	for _, sentInTime := range []int{0, 5} {
		t.Run(fmt.Sprintf("finalize after %d bytes of a barrier's reply", sentInTime), func(t *testing.T) {
			s := newScript(t)
			client := s.client(asMuster)
			s.barrier(client, "kept=0 added=1", s.segments(1)...)
			barrier := start(t, client.Barrier)
			s.expect("cmd=barrier_in")
			if sentInTime > 0 {
				s.pass(reply[:sentInTime], s.segments(1)...)
			}
			start(t, client.Finalize).abandon()
			barrier.ends(pmi.ErrFinalized)
			s.holds(0)

			s.pass(reply[sentInTime:], s.segments(1)...)
			s.asks(s.client(asMuster), "k")
			s.holds(0)
		})
	}
	t.Run("with other replies", func(t *testing.T) {
		s := newScript(t)
		client := s.client(asMuster)
		get := startGet(t, client, "k", "v")
		s.expect("cmd=get")
		s.pass("cmd=get_result rc=0 value=v\n", s.segments(2)...)
		get.ends(nil)
		s.barrier(client, "", s.segments(2)...)

		barrier := start(t, client.Barrier)
		s.expect("cmd=barrier_in")
		s.pass("cmd=barr", s.segments(2)...)
		s.conn.Close()
		barrier.endsSaying("closed the connection")
		s.holds(0)
	})
}
