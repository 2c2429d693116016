package pmi_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/pmi"
)

func TestLateReplyIsDropped(t *testing.T) {
	s := newScript(t)
	client := s.client(asMuster)
	first := startGet(t, client, "a", "")
	s.expect("cmd=get kvsname=job key=a")
	s.send("cmd=get_result rc=0 val")
	first.abandon()

	second := startGet(t, client, "b", "fresh")
	s.send("ue=late\n")
	s.answer("cmd=get kvsname=job key=b", "cmd=get_result rc=0 value=fresh")
	second.ends(nil)
}

func TestBlockedWriteIsCancelledAndLaterCompleted(t *testing.T) {
	s := newScript(t)
	check(t, unix.SetsockoptInt(s.clientFD, unix.SOL_SOCKET, unix.SO_SNDBUF, 4096))
	client := s.client(asMuster)
	value := strings.Repeat("x", 64<<10)
	put := start(t, func(ctx context.Context) error { return client.OpenSpace("other").Put(ctx, "k", value) })
	_, err := s.reader.Peek(1)
	check(t, err)
	put.abandon()

	get := startGet(t, client, "b", "v")
	if got := s.answer("cmd=put kvsname=other key=k value=", "cmd=put_result rc=0"); got != value {
		t.Errorf("the value has %d bytes, want %d", len(got), len(value))
	}
	s.answer("cmd=get kvsname=job key=b", "cmd=get_result rc=0 value=v")
	get.ends(nil)
}

func TestCancelledBarrierCountsAndNothingOvertakesIt(t *testing.T) {
	s := newScript(t)
	client := s.client(asAnother)
	barrier := start(t, client.Barrier)
	s.expect("cmd=barrier_in")
	barrier.abandon()

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	says(t, client.Put(ctx, "unsent", "v"), "deadline")
	says(t, client.Barrier(ctx), "deadline") // over before it began, so it does not count
	says(t, client.Barrier(newImpatient(t.Context())), "canceled")

	finalize := start(t, client.Finalize)
	s.send("cmd=barrier_out\n")
	s.answer("cmd=barrier_in", "cmd=barrier_out tag=0")
	s.answer("cmd=finalize", "cmd=finalize_ack")
	finalize.ends(nil)
}

func TestCancelledInitCanBeRepeated(t *testing.T) {
	s := newScript(t)
	init := startInit(t, new(*pmi.Client))
	s.expect("cmd=init")
	init.abandon()
	s.send("cmd=response_to_init rc=0\n")
	s.finalize(s.client(asMuster))
}

func TestCancelledFinalizeEndsTheCallsUnderWay(t *testing.T) {
	for request, work := range map[string]func(*pmi.Client, context.Context) error{
		"cmd=barrier_in": (*pmi.Client).Barrier,
		"cmd=put":        func(c *pmi.Client, ctx context.Context) error { return c.OpenSpace("other").Put(ctx, "k", "v") },
	} {
		s := newScript(t)
		client := s.client(asMuster)
		waiting := start(t, func(ctx context.Context) error { return work(client, ctx) })
		s.expect(request)
		start(t, client.Finalize).abandon()
		waiting.ends(pmi.ErrFinalized)
	}
}

func TestCallsAfterFinalize(t *testing.T) {
	s := newScript(t)
	c, ctx := s.client(asMuster), t.Context()
	s.finalize(c)
	second := func(_ any, err error) error { return err }
	for _, err := range []error{
		c.Put(ctx, "k", "v"), second(c.Get(ctx, "k")), c.Barrier(ctx), second(c.Allgather(ctx, nil)), c.Finalize(ctx),
		second(c.NodeMap(ctx)), second(c.UniverseSize(ctx)), second(c.CreateSpace(ctx)), c.GroupSpace().Walk(ctx, nil),
		c.Publish(ctx, "s", "p"), second(c.Lookup(ctx, "s")), c.Spawn(ctx, []pmi.Program{{Name: "a", Count: 1}}, nil),
	} {
		says(t, err, pmi.ErrFinalized.Error())
	}
}
