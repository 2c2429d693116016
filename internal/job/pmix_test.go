package job_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// newFamily has a parent on node 0, and its child on node 1.
func newFamily(what spec.Job) *world {
	w := newWorldOf(what, place.New(spec.Job{Cliques: 2}, "h"))
	w.from(0, msg.Spawn{ID: msg.RequestID{Service: msg.PMIx}, Commands: []msg.Command{{Ranks: 1, Args: []string{"x"}}}})
	return w
}

// connect is a barrier of the parent and its child.
func connect(blob string) msg.Fence {
	id := msg.BarrierID{Service: msg.PMIx, Name: "connect"}
	return msg.Fence{Barrier: msg.Barrier{BarrierID: id, Others: []msg.Party{{Group: 1, Members: []int{0}}}}, Blob: []byte(blob)}
}

func fenceResults(w *world) (results []string) {
	for _, order := range w.orders {
		if done, is := order.Order.(msg.FenceDone); is {
			results = append(results, fmt.Sprintf("node %d: %d %s%s", order.Node, done.Serial, done.Blobs, done.Failure))
		}
	}
	return results
}

func TestEachNodeLearnsOfTheOthersGroupAndForgetsIt(t *testing.T) {
	w := newFamily(jobOf(1))
	learnt := map[int]int{}
	for _, order := range w.orders {
		if introduction, is := order.Order.(msg.Introduce); is {
			learnt[order.Node] = introduction.Group
		}
	}
	same(t, learnt, map[int]int{0: 1, 1: 0})
	w.exit(child(0), 0)
	same(t, w.latest.Orders[len(w.latest.Orders)-1], job.Order{Node: 0, Order: msg.Retire{Group: 1}})
}

func TestABarrierOfTwoGroupsJoinsTheirBlobsAndNumbersEachRound(t *testing.T) {
	w := newFamily(jobOf(1))
	w.from(0, connect("a"))
	same(t, fenceResults(w), nil)
	same(t, w.overview().Ranks[0].State, "barrier")
	w.from(1, connect("b"))
	w.from(1, connect("c"))
	w.from(0, connect("d"))
	same(t, fenceResults(w), []string{"node 0: 1 ab", "node 1: 1 ab", "node 1: 2 cd", "node 0: 2 cd"})
}

func TestEveryKindOfBarrierHasTheSameRuleForAMembersDeath(t *testing.T) {
	ofPMIx := msg.Barrier{BarrierID: msg.BarrierID{Service: msg.PMIx, Name: "fence"}}
	for name, test := range map[string]struct {
		fence  msg.Fence
		ranks  int
		member msg.Proc // on node 1
	}{
		"a fence":           {msg.Fence{}, 2, rank(1)},
		"a group barrier":   {msg.Fence{Barrier: barrierOf("0,1:7", []int{0, 1})}, 2, rank(1)},
		"a fence of PMIx":   {msg.Fence{Barrier: ofPMIx}, 2, rank(1)},
		"one of two groups": {connect(""), 1, child(0)},
	} {
		for _, survives := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", surviving ", survives), func(t *testing.T) {
				what := jobOf(test.ranks)
				what.Node.RunsOn = survives
				w := newFamily(what)
				w.from(0, test.fence)
				w.exit(test.member, 0)
				if len(w.notices) != 1 || !strings.HasPrefix(w.notices[0], test.member.String()) || !strings.Contains(w.notices[0], "a barrier waits for it") {
					t.Errorf("the user is told %q", w.notices)
				}
				passed, stopped := len(fenceResults(w)) == 1, len(w.stops) == 1
				same(t, []any{w.latest.Status, passed, stopped}, []any{1, survives, !survives})
			})
		}
	}
}

func TestWhatNamesAGroupThatIsGoneIsRefused(t *testing.T) {
	w := newFamily(jobOf(1))
	w.exit(child(0), 0)
	w.from(0, connect(""))
	w.from(0, msg.Fetch{Proc: child(0)})
	same(t, []any{fenceResults(w), lastOrder[msg.Answer](w).Failure, w.latest.Status}, []any{[]string{"node 0: 0 " + msg.NoRank}, msg.NoRank, 0})
}

func TestAFetchGoesToTheRanksNodeAndBack(t *testing.T) {
	w := newFamily(jobOf(1))
	w.from(1, msg.Fetch{Proc: rank(0), ID: firstRequest})
	same(t, w.latest.Orders, []job.Order{{Node: 0, Order: msg.Fetch{Proc: rank(0), ID: firstRequest, For: 1}}})
	w.from(0, msg.Fetched{Fetch: lastOrder[msg.Fetch](w), Data: []byte("card")})
	same(t, w.latest.Orders, []job.Order{{Node: 1, Order: msg.Answer{ID: firstRequest, Pair: pair("", "card")}}})
}
