package pmi_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/pmi"
)

func TestHeldPutsGoFirstAndTogether(t *testing.T) {
	for _, c := range []struct {
		request, reply string
		work           func(*pmi.Client, context.Context) error
	}{
		{"cmd=barrier_in", "cmd=barrier_out rc=0", (*pmi.Client).Barrier},
		{"cmd=finalize", "cmd=finalize_ack rc=0", (*pmi.Client).Finalize},
		{"cmd=getbyidx", "cmd=getbyidx_results rc=-1 reason=no_more_keyvals", func(c *pmi.Client, ctx context.Context) error {
			return c.GroupSpace().Walk(ctx, nil)
		}},
		{"mcmd=spawn", "cmd=spawn_result rc=0", func(c *pmi.Client, ctx context.Context) error {
			return c.Spawn(ctx, []pmi.Program{{Name: "a", Count: 1}}, nil)
		}},
		{"cmd=publish_name", "cmd=publish_result rc=0", func(c *pmi.Client, ctx context.Context) error {
			return c.Publish(ctx, "s", "p")
		}},
		{"cmd=put kvsname=other", "cmd=put_result rc=0", func(c *pmi.Client, ctx context.Context) error {
			return c.OpenSpace("other").Put(ctx, "k", "v")
		}},
	} {
		s := newScript(t)
		client := s.client(asMuster)
		check(t, client.Put(t.Context(), "k", "1"))
		check(t, client.Put(t.Context(), "k", "2"))
		s.knows(client, "k", "2")
		s.asks(client, "absent")
		call := start(t, func(ctx context.Context) error { return c.work(client, ctx) })
		s.expect("cmd=put kvsname=job key=k value=1")
		s.expect("cmd=put kvsname=job key=k value=2")
		s.send("cmd=put_result rc=0\ncmd=put_result rc=0\n")
		s.answer(c.request, c.reply)
		call.ends(nil)
	}
}

func TestAnotherServerGetsEachPutAtOnce(t *testing.T) {
	s := newScript(t)
	client := s.client(asAnother)
	put := start(t, func(ctx context.Context) error { return client.Put(ctx, "k", "v") })
	s.answer("cmd=put", "cmd=put_result rc=-1 msg=no_room")
	put.endsSaying("no room")
}

// With small buffers and a server that writes as it reads, a batch that was sent whole would block both sides.
func TestLongBatchIsSentInPieces(t *testing.T) {
	const puts = 20_000
	s := newScript(t)
	check(t, unix.SetsockoptInt(s.clientFD, unix.SOL_SOCKET, unix.SO_SNDBUF, 4096))
	client := s.client(asMuster)
	for i := range puts {
		check(t, client.Put(t.Context(), fmt.Sprint(i), "v"))
	}
	barrier := start(t, client.Barrier)
	for i := range puts {
		s.answer(fmt.Sprintf("cmd=put kvsname=job key=%d value=v", i), "cmd=put_result rc=0")
	}
	s.answer("cmd=barrier_in", "cmd=barrier_out rc=0")
	barrier.ends(nil)
}

func TestTooMuchToHoldIsSentEarly(t *testing.T) {
	const fitting = 63
	s := newScript(t)
	client := s.client(asMuster)
	s.barrier(client, "kept=0 added=1", s.segment("0", "old"))
	value := strings.Repeat("x", 64<<10)
	for i := range fitting {
		check(t, client.Put(t.Context(), fmt.Sprint(i), value))
	}
	put := start(t, func(ctx context.Context) error { return client.Put(ctx, "last", value) })
	for i := range fitting {
		s.answer(fmt.Sprintf("cmd=put kvsname=job key=%d ", i), "cmd=put_result rc=0")
	}
	put.ends(nil)
	s.knows(client, "last", value)
	s.asks(client, "0")

	barrier := start(t, client.Barrier)
	s.answer("cmd=put kvsname=job key=last", "cmd=put_result rc=0")
	s.expect("cmd=barrier_in")
	s.pass("cmd=barrier_out rc=0 kept=1 added=1\n", s.segment("0", "new"))
	barrier.ends(nil)
	s.knows(client, "0", "new")
}

// halfAnswered starts work, which must send two held puts, and answers only the first.
func (s *script) halfAnswered(client *pmi.Client, work func(context.Context) error) call {
	check(s.t, client.Put(s.t.Context(), "a", "v"))
	check(s.t, client.Put(s.t.Context(), "b", "v"))
	call := start(s.t, work)
	s.answer("cmd=put kvsname=job key=a", "cmd=put_result rc=0")
	s.expect("cmd=put kvsname=job key=b")
	return call
}

func TestRefusedPutIsReportedOnce(t *testing.T) {
	const refusal, report = "cmd=put_result rc=-1 msg=store_full\n", `put of "b": store full`
	t.Run("after a cancelled call", func(t *testing.T) {
		s := newScript(t)
		client := s.client(asMuster)
		s.halfAnswered(client, func(ctx context.Context) error { return client.Publish(ctx, "s", "p") }).abandon()
		s.send(refusal)
		s.asks(client, "absent")
		s.asks(client, "b")
		barrier := start(t, client.Barrier)
		s.answer("cmd=barrier_in", "cmd=barrier_out rc=0")
		barrier.endsSaying(report)
		s.finalize(client)
	})
	t.Run("after a cancelled barrier", func(t *testing.T) {
		s := newScript(t)
		client := s.client(asMuster)
		s.halfAnswered(client, client.Barrier).abandon()
		s.send(refusal)
		s.answer("cmd=barrier_in", "cmd=barrier_out rc=0")
		finalize := start(t, client.Finalize)
		s.answer("cmd=finalize", "cmd=finalize_ack rc=0")
		finalize.endsSaying(report)
	})
	t.Run("by Allgather", func(t *testing.T) {
		s := newScript(t)
		client := s.client(asMuster)
		allgather := func(ctx context.Context) error {
			_, err := client.Allgather(ctx, nil)
			return err
		}
		serve := func(peersShare string) {
			s.answer("cmd=put", "cmd=put_result rc=0")
			s.answer("cmd=barrier_in", "cmd=barrier_out rc=0")
			s.answer("cmd=get", "cmd=get_result rc=0 value="+peersShare)
		}
		first := start(t, allgather)
		s.hasNoEarlierShares()
		serve("0.0.1:")
		first.ends(nil)
		second := s.halfAnswered(client, allgather)
		s.send(refusal)
		serve("0.1.1:")
		second.endsSaying(report)
		s.finalize(client)
	})
	t.Run("and not to the next client", func(t *testing.T) {
		s := newScript(t)
		client := s.client(asMuster)
		s.halfAnswered(client, client.Finalize).abandon()
		s.send(refusal)
		s.finalize(s.client(asMuster))
	})
}
