package job_test

import (
	"testing"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
)

// newFamily has a parent on node 0, and its child on node 1.
func newFamily() *world {
	w := newWorld(1, 2)
	w.from(0, msg.Spawn{ID: 1, ByPMIx: true, Commands: []msg.Command{{Ranks: 1, Args: []string{"x"}}}})
	return w
}

func meeting(id uint64, blob string) msg.Meet {
	return msg.Meet{ID: id, Name: "m", Parties: []msg.Party{{Index: 0}, {Index: 1, Members: []int{0}}}, Blob: []byte(blob)}
}

func answersByID(w *world) map[uint64]string {
	answers := map[uint64]string{}
	for _, answer := range ordersOf[msg.Answer](w)[1:] {
		answers[answer.ID] = answer.Key + answer.Value + answer.Failure
	}
	return answers
}

func TestEachNodeLearnsOfTheOthersGroupAndForgetsIt(t *testing.T) {
	w := newFamily()
	learnt := map[int]int{}
	for _, order := range w.orders {
		if introduction, is := order.Order.(msg.Introduce); is {
			learnt[order.Node] = introduction.Index
		}
	}
	same(t, learnt, map[int]int{0: 1, 1: 0})
	w.exit(child(0), 0)
	same(t, w.latest.Orders[len(w.latest.Orders)-1], job.Order{Node: 0, Order: msg.Retire{Group: child(0).Group}})
}

func TestMeetingsOfOneNameEndInTheirOrder(t *testing.T) {
	w := newFamily()
	w.from(0, meeting(2, "a"))
	w.from(0, meeting(3, "b"))
	same(t, answersByID(w), map[uint64]string{})
	w.from(1, meeting(4, "c"))
	w.from(1, meeting(5, "d"))
	same(t, answersByID(w), map[uint64]string{2: "1ac", 4: "1ac", 3: "2bd", 5: "2bd"})
}

func TestNothingWaitsForARankThatHasEnded(t *testing.T) {
	w := newFamily()
	w.from(0, meeting(2, ""))
	w.exit(child(0), 0)
	w.from(0, meeting(3, ""))
	w.from(0, msg.Fetch{Proc: child(0), ID: 4})
	const ended = "a member has ended"
	same(t, answersByID(w), map[uint64]string{2: "1" + ended, 3: ended, 4: ended})
}

func TestAFetchGoesToTheRanksNodeAndBack(t *testing.T) {
	w := newFamily()
	w.from(1, msg.Fetch{Proc: rank(0), ID: 2})
	same(t, w.latest.Orders, []job.Order{{Node: 0, Order: msg.Fetch{Proc: rank(0), ID: 2, For: 1}}})
	w.from(0, msg.Fetched{Fetch: lastOrder[msg.Fetch](w), Data: []byte("card")})
	same(t, w.latest.Orders, []job.Order{{Node: 1, Order: msg.Answer{ID: 2, Pair: pair("", "card")}}})
}
