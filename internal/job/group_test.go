package job_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func pair(key, value string) kvs.Pair { return kvs.Pair{Key: key, Value: value} }

func (w *world) ask(op msg.Op, space string, pair kvs.Pair) (valueOrFailure string) {
	w.from(0, msg.Request{Op: op, Space: space, Pair: pair})
	answer := lastOrder[msg.Answer](w)
	return answer.Value + answer.Failure
}

func TestAFenceOrdersConflictingPutsAndSendsEachOnce(t *testing.T) {
	w := newWorld(2, 2)
	w.from(1, msg.Fence{Puts: []kvs.Pair{pair("k", "first"), pair("b", "1")}, Version: 2})
	same(t, len(ordersOf[msg.FenceDone](w)), 0)
	w.from(0, msg.Fence{Puts: []kvs.Pair{pair("k", "second")}, Version: 1})
	w.from(0, msg.Fence{Puts: []kvs.Pair{pair("a", "0")}, Version: 2})
	w.from(1, msg.Fence{Version: 2})

	first, second := []kvs.Pair{pair("b", "1"), pair("k", "second")}, []kvs.Pair{pair("a", "0")}
	same(t, ordersOf[msg.FenceDone](w), []msg.FenceDone{
		{Serial: 1, Changes: first, Seen: 2}, {Serial: 1, Changes: first, Seen: 1},
		{Serial: 2, Changes: second, Seen: 2}, {Serial: 2, Changes: second, Seen: 2},
	})
}

func TestAGroupBarrierInvolvesOnlyItsMembersNodes(t *testing.T) {
	w := newWorld(3, 3)
	some := barrierOf("0,2:7", []int{0, 2})
	w.exit(rank(1), 0)
	w.from(0, msg.Fence{Barrier: some, Puts: []kvs.Pair{pair("k", "v")}})
	w.from(2, msg.Fence{Barrier: some})
	done := msg.FenceDone{Barrier: some.BarrierID, Serial: 1, Changes: []kvs.Pair{pair("k", "v")}}
	same(t, ordersOf[msg.FenceDone](w), []msg.FenceDone{done, done})
	same(t, w.notices, nil)

	w.from(0, msg.Waiting{Barrier: barrierOf("0,1:7", []int{0, 1})})
	same(t, w.notices, []string{"rank 1 (h, pid 101) exited with status 0, and a barrier waits for it; stopping 2 other ranks"})
}

func TestAMapTooLongForStockClientsIsServedOnlyToOurs(t *testing.T) {
	same(t, lastOrder[msg.Launch](newWorld(3, 2)).Facts[0], pair("PMI_process_mapping", "(vector,(0,2,1),(0,1,1))"))
	same(t, lastOrder[msg.Launch](newWorld(200, 2)).Facts, []kvs.Pair{pair("PMI_muster_mapping", "(vector,(0,2,1))")})
}

func TestSpacesAndNames(t *testing.T) {
	w := newWorld(1, 1)
	made := w.ask(msg.OpCreateSpace, "", kvs.Pair{})
	same(t, []string{
		w.ask(msg.OpPut, made, pair("k", "v")),
		w.ask(msg.OpGet, made, pair("k", "")),
		w.ask(msg.OpGet, made, pair("absent", "")),
		w.ask(msg.OpGetByIndex, made, kvs.Pair{}),
		w.ask(msg.OpDestroySpace, "j_0", kvs.Pair{}),
		w.ask(msg.OpDestroySpace, made, kvs.Pair{}),
		w.ask(msg.OpGet, made, pair("k", "")),
	}, []string{"", "v", msg.NoKey, "v", msg.SpaceInUse, "", msg.NoSpace})
	same(t, []string{
		w.ask(msg.OpPublish, "", pair("s", "p")),
		w.ask(msg.OpPublish, "", pair("s", "q")),
		w.ask(msg.OpLookup, "", pair("s", "")),
		w.ask(msg.OpUnpublish, "", pair("s", "")),
		w.ask(msg.OpLookup, "", pair("s", "")),
	}, []string{"", msg.ServiceTaken, "p", "", msg.NoService})
}

func TestASpawnedGroupHoldsNothingOnceItHasEnded(t *testing.T) {
	w := newWorld(1, 1)
	w.spawn(rank(0), msg.Command{Ranks: 2, Args: []string{"x"}, Info: map[string]string{"wdir": "sub", "path": "/a:/b"}})
	launch := lastOrder[msg.Launch](w)
	same(t, launch.Apps, []spec.App{{Ranks: 2, Args: []string{"x"}, Dir: "/base/sub", Path: []string{"/a", "/b"}}})
	same(t, []any{launch.Parent, launch.Neighbors, lastOrder[msg.Answer](w).Value}, []any{"j_0", 3, launch.Space})
	same(t, w.ask(msg.OpGet, launch.Space, pair("k", "")), msg.NoKey)

	w.exit(child(0), 0)
	w.exit(child(1), 0)
	same(t, ordersOf[msg.Retire](w), []msg.Retire{{Group: launch.Group}})
	same(t, w.ask(msg.OpGet, launch.Space, pair("k", "")), msg.NoSpace)
}

func TestASpawnThatFailsHalfwayIsOnlyAnErrorToItsCaller(t *testing.T) {
	w := newWorld(1, 2)
	w.manual = true
	w.spawn(rank(0), msg.Command{Ranks: 2, Args: []string{"x"}})
	w.from(0, msg.Launched{Group: child(0).Group})
	w.exit(child(0), 3)
	w.from(1, msg.LaunchFailed{Group: child(0).Group, Status: 127, Cause: "no x"})
	w.kill(child(1), syscall.SIGKILL)
	w.exit(rank(0), 0)

	same(t, ordersOf[msg.Answer](w), []msg.Answer{{Proc: rank(0), ID: firstRequest, Failure: "no x"}})
	same(t, []int{len(ordersOf[msg.Retire](w)), len(ordersOf[msg.Finish](w)), len(w.stops), w.latest.Status}, []int{2, 2, 0, 0})
}

func TestASpawnPastTheLimitIsRefused(t *testing.T) {
	w := newWorld(1, 1)
	w.spawn(rank(0), msg.Command{Ranks: 1, Args: []string{"x"}}, msg.Command{Ranks: 1<<63 - 1, Args: []string{"x"}})
	if failure := lastOrder[msg.Answer](w).Failure; !strings.Contains(failure, "limit of 1048576 ranks") {
		t.Errorf("the failure is %q", failure)
	}
}

func TestASpawnOntoAHostThatCannotBeReachedIsOnlyAnErrorToItsCaller(t *testing.T) {
	w := newWorld(1, 2)
	w.unreachable = 1
	for range 2 {
		w.spawn(rank(0), msg.Command{Ranks: 2, Args: []string{"x"}})
		w.step(job.Lost{Node: 1, Cause: "no route"})
	}
	refusal := msg.Answer{Proc: rank(0), ID: firstRequest, Failure: "no route"}
	same(t, ordersOf[msg.Answer](w), []msg.Answer{refusal, refusal})

	w.exit(rank(0), 0)
	w.from(0, msg.Done{})
	same(t, []any{w.latest.Done, w.latest.Status}, []any{true, 0})
}
