package job_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/kvs"
)

func newOpenWorld(ranks int) *world {
	return newWorldOn(ranks, place.Plan{Arrival: place.Joining, LateMap: true})
}

// join returns the refusal, if there is one.
func (w *world) join(size, first, count int, domain string) string {
	request := job.JoinRequest{Size: size, First: first, Count: count, Host: "h" + domain, Domain: domain}
	if err := w.job.Admits(request); err != nil {
		return err.Error()
	}
	w.step(job.Joined{Request: request})
	return ""
}

func TestNodesJoinInAnyOrderAndTheMapFollowsTheirMemory(t *testing.T) {
	w := newOpenWorld(5)
	same(t, []string{
		w.join(5, 1, 1, "a"),
		w.join(5, 0, 2, "b"),
		w.join(4, 0, 1, "b"),
		w.join(5, 4, 2, "b"),
		w.join(5, job.AnyRank, 2, "b"),
	}, []string{"", "rank 1 is already claimed, from ha", "its size is 5, not 4", "its ranks are 0 to 4, so rank 5 is not one", ""})
	same(t, lastOrder[msg.Launch](w).Ranks, []int{0, 2})

	w.from(0, msg.Fence{})
	w.pass(time.Second)
	same(t, w.notices, []string{"waiting for ranks 3-4"})
	overview := w.overview()
	same(t, [][]int{overview.Missing, overview.Barriers[0].Waiting, overview.Barriers[0].Awaited}, [][]int{{3, 4}, {1}, {0, 2, 3, 4}})
	w.from(1, msg.Fence{})
	same(t, len(ordersOf[msg.Mapped](w))+len(ordersOf[msg.FenceDone](w)), 0)

	same(t, w.join(5, job.AnyRank, 9, "a"), "")
	same(t, w.join(5, job.AnyRank, 1, "a"), "all its 5 ranks are already claimed")
	same(t, lastOrder[msg.Mapped](w).Facts[0].Value, "(vector,(0,2,1),(0,1,1),(1,1,2))")
	w.from(2, msg.Fence{})
	same(t, len(ordersOf[msg.FenceDone](w)), 3)
}

func TestAJoinedNodeLeavesWhenItsOwnRanksHaveEnded(t *testing.T) {
	w := newOpenWorld(2)
	for number := range 2 {
		same(t, w.latest.Done, false)
		w.join(2, number, 1, "a")
		w.exit(rank(number), 0)
		same(t, len(ordersOf[msg.Finish](w)), number+1)
		w.from(number, msg.Done{})
		w.step(job.Lost{Node: number, Cause: "closed"})
	}
	same(t, []any{w.latest.Done, w.latest.Status, len(w.notices)}, []any{true, 0, 0})
}

func TestALostNodeFailsTheJob(t *testing.T) {
	w := newOpenWorld(3)
	w.join(3, 0, 1, "a")
	w.join(3, 1, 1, "b")
	w.init(rank(1))
	w.hangUp(rank(1))
	w.step(job.Lost{Node: 1, Cause: "lost b"})
	stop := lastOrder[msg.Stop](w)
	same(t, []any{stop.Status, stop.Cause, w.join(3, 2, 1, "a")}, []any{125, "lost b (rank 1)", job.ErrWindingDown.Error()})
	w.from(0, msg.Done{})
	same(t, w.latest.Done, true)
}

func TestTheLeastPatientJoinLimitsTheWaitForTheOthers(t *testing.T) {
	for size, want := range map[int]int{3: 0, 4: msg.StatusTimeout} {
		w := newOpenWorld(size)
		for number, patience := range []time.Duration{time.Hour, time.Minute, 2 * time.Hour} {
			w.step(job.Joined{Request: job.JoinRequest{Size: size, First: number, Count: 1, Patience: patience}})
		}
		w.pass(time.Minute - 1)
		same(t, w.latest.Status, 0)
		w.pass(1)
		same(t, w.latest.Status, want)
	}
}

func TestAJoinIsToldOfTheFailureThatHasSetTheStatus(t *testing.T) {
	w := newOpenWorld(3)
	for number := range 3 {
		w.join(3, number, 1, "a")
	}
	w.exit(rank(0), 7)
	w.step(job.Lost{Node: 1, Cause: "lost b"})
	stop := lastOrder[msg.Stop](w)
	first, later, _ := strings.Cut(stop.Cause, "; later, ")
	same(t, []any{stop.Status, strings.HasSuffix(first, "status 7"), later}, []any{7, true, "lost b (rank 1)"})
}

func TestReportsOfWhatIsNotThereDoNoHarm(t *testing.T) {
	w := newOpenWorld(2)
	w.join(2, 0, 1, "a")
	for _, number := range []int{-1, 1, 2} {
		w.from(0, msg.Exited{Proc: rank(number), Code: 1})
		w.from(0, msg.Spawn{Proc: rank(number)})
	}
	w.from(0, msg.Fence{Barrier: barrierOf("x", []int{0, 7})})
	same(t, []any{len(w.orders), lastOrder[msg.FenceDone](w).Failure, len(w.notices)}, []any{2, msg.NoRank, 0})
}

func TestNodeAttributesFollowTheMapAndNotTheServingNode(t *testing.T) {
	w := newOpenWorld(3)
	for number, domain := range []string{"a", "b", "a"} {
		w.join(3, number, 1, domain)
	}
	ask := func(number int, op msg.Op, key string) {
		w.from(number, msg.Request{Proc: rank(number), Op: op, Pair: kvs.Pair{Key: key, Value: "v"}})
	}
	ask(2, msg.OpAwaitAttribute, "k")
	ask(0, msg.OpPutAttribute, "k")
	ask(1, msg.OpGetAttribute, "k")
	ask(2, msg.OpAwaitAttribute, "never")
	same(t, len(ordersOf[msg.Answer](w)), 3)
	w.exit(rank(0), 0) // now no one could put it

	var answers []string
	for _, answer := range ordersOf[msg.Answer](w) {
		answers = append(answers, fmt.Sprint(answer.Rank, " ", answer.Value, answer.Failure))
	}
	same(t, answers, []string{"2 v", "0 ", "1 key_not_found", "2 key_not_found"})
}

func TestTheNextRunOfAJobMayComeBeforeTheLastHasEnded(t *testing.T) {
	w := newOpenWorld(2)
	w.join(2, 0, 1, "a")
	w.exit(rank(0), 0)
	same(t, w.join(2, 0, 1, "a"), job.ErrWindingDown.Error())
	w.join(2, 1, 1, "a")
	early := job.ErrWindingDown.Error()
	same(t, []string{w.join(2, 0, 1, "a"), w.join(2, job.AnyRank, 1, "a"), w.join(2, 1, 1, "a")},
		[]string{early, early, "rank 1 is already claimed, from ha"})
}
