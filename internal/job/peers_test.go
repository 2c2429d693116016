package job_test

import (
	"slices"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
)

// newPeerWorld has one rank, and calls itself "here".
func newPeerWorld(isTolerant bool) *world {
	what := jobOf(1)
	what.Namespace, what.Cluster.NameServer = "here", "server:1"
	what.Node.RunsOn, what.Node.FaultTolerant = isTolerant, isTolerant
	w := newWorldOf(what, place.New(what, "h"))
	w.from(0, msg.Inited{Service: msg.PMIx})
	return w
}

func (w *world) enterMeeting(name string) {
	meeting := &msg.Meeting{Name: name, Peers: []string{"there"}, IsConnect: name == "connect"}
	w.from(0, msg.Fence{Barrier: msg.Barrier{BarrierID: msg.BarrierID{Service: msg.PMIx, Name: name}, Meeting: meeting}})
}

func (w *world) mail(letter msg.Letter) {
	letter.From = "there"
	w.step(job.Mailed{Letter: letter})
}

func (w *world) meet(name string) {
	w.mail(msg.Letter{Arrival: &msg.Arrival{Meeting: name, Groups: []msg.PeerGroup{{Size: 2}}}})
	w.enterMeeting(name)
}

func TestAMeetingEndsWhenThePeerComesOrGoes(t *testing.T) {
	for want, event := range map[string]job.Event{
		"":               job.Mailed{Letter: msg.Letter{From: "there", Arrival: &msg.Arrival{Meeting: "connect"}}},
		msg.PeerGone:     job.Mailed{Letter: msg.Letter{From: "there", IsGone: true}},
		msg.NoNameServer: job.NameServerLost{},
	} {
		w := newPeerWorld(false)
		w.enterMeeting("connect")
		w.mail(msg.Letter{Arrival: &msg.Arrival{Meeting: "another"}})
		if len(ordersOf[msg.FenceDone](w)) > 0 {
			t.Fatal("the meeting has ended without the peer")
		}
		w.step(event)
		if got := lastOrder[msg.FenceDone](w).Failure; got != want || len(w.stops) > 0 {
			t.Errorf("failure %q, want %q; stops %v", got, want, w.stops)
		}
	}
}

func TestOnlyAConnectedPeersDeathStopsAJob(t *testing.T) {
	for name, c := range map[string]struct {
		then   func(*world)
		status int
	}{
		"connected":       {func(*world) {}, 1},
		"disconnected":    {func(w *world) { w.meet("disconnect") }, 0},
		"connected twice": {func(w *world) { w.meet("connect"); w.meet("disconnect") }, 1},
		"finalized":       {func(w *world) { w.mail(msg.Letter{IsDone: true}) }, 0},
		"lost a rank": {func(w *world) {
			w.mail(msg.Letter{Failed: &msg.Failed{Ranks: []int{1}}})
			w.mail(msg.Letter{IsDone: true})
		}, 1},
	} {
		w := newPeerWorld(false)
		w.meet("connect")
		c.then(w)
		w.mail(msg.Letter{IsGone: true})
		if w.latest.Status != c.status {
			t.Errorf("%s: status %d, want %d", name, w.latest.Status, c.status)
		}
	}
}

func TestTolerantRanksAreToldOfADeadPeer(t *testing.T) {
	w := newPeerWorld(true)
	w.meet("connect")
	w.from(0, msg.Fetch{OfPeer: "there", ID: firstRequest})
	w.mail(msg.Letter{IsGone: true})
	if told := lastOrder[msg.Failed](w); told.Job != "there" || !slices.Equal(told.Ranks, []int{0, 1}) || len(w.stops) > 0 {
		t.Errorf("told %+v; stops %v", told, w.stops)
	}
	if answer := lastOrder[msg.Answer](w); answer.Failure != msg.PeerGone {
		t.Errorf("the fetch got %+v", answer)
	}
}

func TestAPeerIsToldOfARankThatDies(t *testing.T) {
	w := newPeerWorld(false)
	w.meet("connect")
	w.kill(rank(0), syscall.SIGKILL)
	if letters := w.latest.Letters; len(letters) != 1 || letters[0].To != "there" || letters[0].Failed == nil {
		t.Errorf("letters %+v", letters)
	}
}
