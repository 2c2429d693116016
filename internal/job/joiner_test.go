package job

import (
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

const (
	joinGrace   = 2 * time.Second
	joinTimeout = time.Minute
)

// A playedJoin is a Joiner that has asked for two ranks of four. The test plays its server and its node.
type playedJoin struct {
	joiner  *Joiner
	now     time.Time
	latest  Effects
	orders  []msg.Order
	reports []msg.Report
	notices []string
}

func newPlayedJoin() *playedJoin {
	what := spec.Job{Apps: []spec.App{{Args: []string{"own"}}}, Grace: joinGrace, Timeout: joinTimeout}
	p := &playedJoin{joiner: NewJoiner("sim", what, JoinRequest{Size: 4, First: AnyRank, Count: 2, Host: "h"}), now: time.Unix(1, 0)}
	p.step(Begin{})
	return p
}

// launchedJoin returns a join whose ranks run. The launch is not among its orders.
func launchedJoin() *playedJoin {
	p := newPlayedJoin()
	p.fromServer(goodLaunch())
	p.fromNode(msg.Started{})
	p.orders, p.reports = nil, nil
	return p
}

func goodLaunch() msg.Launch {
	return msg.Launch{Size: 4, Ranks: []int{2, 3}, Turns: []int{0, 1}, Neighbors: 2}
}

func (p *playedJoin) step(event Event) {
	p.latest = p.joiner.Step(p.now, event)
	for _, order := range p.latest.Orders {
		p.orders = append(p.orders, order.Order)
	}
	p.reports = append(p.reports, p.latest.Reports...)
	p.notices = append(p.notices, p.latest.Notices...)
}

func (p *playedJoin) fromServer(order msg.Order) { p.step(Ordered{Order: order}) }
func (p *playedJoin) fromNode(report msg.Report) { p.step(Reported{Report: report}) }
func (p *playedJoin) exit(number, code int) {
	p.fromNode(msg.Exited{Proc: msg.Proc{Rank: number}, Code: code})
}

// pass lets time go by, and wakes the Joiner only if it has asked for that.
func (p *playedJoin) pass(d time.Duration) {
	p.now = p.now.Add(d)
	if wake := p.latest.Wake; !wake.IsZero() && !wake.After(p.now) {
		p.step(Woken{})
	}
}

func only[T, Message any](messages []Message) (found []T) {
	for _, message := range messages {
		if m, is := any(message).(T); is {
			found = append(found, m)
		}
	}
	return found
}

func TestTheVerdictOfAJoin(t *testing.T) {
	for _, test := range []struct {
		name    string
		story   func(p *playedJoin)
		status  int
		notices []string
		stops   int // orders to its node
		givesUp bool
	}{
		{name: "its ranks end well", story: func(p *playedJoin) {
			p.exit(2, 0)
			p.exit(3, 0)
			p.fromServer(msg.Finish{})
		}},
		{name: "its ranks have statuses, and the job goes on", status: 5, story: func(p *playedJoin) {
			p.exit(3, 5)
			p.exit(2, 6)
			p.fromServer(msg.Finish{})
		}},
		{name: "its own rank fails the job", status: 5, notices: []string{"job sim: rank 3 failed"}, stops: 1, story: func(p *playedJoin) {
			p.exit(3, 5)
			p.fromServer(msg.Stop{Status: 5, Cause: "rank 3 failed"})
			p.exit(2, 143)
		}},
		{name: "the server stops it", status: 7, notices: []string{"job sim: rank 0 failed"}, stops: 1, story: func(p *playedJoin) {
			p.fromServer(msg.Stop{Status: 7, Cause: "rank 0 failed"})
			p.exit(2, 143)
			p.fromServer(msg.Stop{Status: 8, Cause: "again"})
		}},
		{name: "the server stops it after an abort with code 0", stops: 1, story: func(p *playedJoin) {
			p.fromServer(msg.Stop{})
			p.exit(2, 143)
		}},
		{name: "the server is lost", status: 125, notices: []string{"lost"}, stops: 1, givesUp: true, story: func(p *playedJoin) {
			p.step(Lost{Cause: "lost"})
			p.exit(2, 143)
		}},
		{name: "its rank crashes before it hears why", status: 143, notices: []string{"job sim: rank 0 got SIGTERM"}, stops: 1, story: func(p *playedJoin) {
			p.exit(2, 139)
			p.fromServer(msg.Stop{Status: 143, Cause: "rank 0 got SIGTERM"})
		}},
		{name: "its rank crashes before it misses the server", status: 125, notices: []string{"lost"}, stops: 1, givesUp: true, story: func(p *playedJoin) {
			p.exit(2, 139)
			p.step(Lost{Cause: "lost"})
		}},
		{name: "its rank fails, and then its reader goes away", status: 5, stops: 1, givesUp: true, story: func(p *playedJoin) {
			p.exit(2, 5)
			p.step(Fault{Status: 141})
		}},
		{name: "the timeout has almost passed", story: func(p *playedJoin) { p.pass(joinTimeout - 1) }},
		{name: "the timeout passes", status: 124, notices: []string{"the timeout has passed"}, stops: 1, givesUp: true, story: func(p *playedJoin) {
			p.pass(joinTimeout)
			p.exit(2, 143)
		}},
		{name: "its reader goes away", status: 141, stops: 1, givesUp: true, story: func(p *playedJoin) { p.step(Fault{Status: 141}) }},
		{name: "its ranks end well after a signal", story: func(p *playedJoin) {
			p.step(Signalled{Signal: syscall.SIGTERM})
			p.exit(2, 0)
			p.exit(3, 0)
		}},
		{name: "its ranks die of a signal", status: 143, story: func(p *playedJoin) {
			p.step(Signalled{Signal: syscall.SIGTERM})
			p.fromNode(msg.Exited{Proc: msg.Proc{Rank: 2}, Signal: syscall.SIGTERM})
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := launchedJoin()
			test.story(p)
			if p.latest.Done {
				t.Error("the join is done before its node is")
			}
			p.fromNode(msg.Done{})
			p.step(Lost{Cause: "the server has closed the link, as it does at the end"})
			if !p.latest.Done || p.latest.Status != test.status || !slices.Equal(p.notices, test.notices) {
				t.Errorf("done %v, status %d and notices %q, want %d and %q", p.latest.Done, p.latest.Status, p.notices, test.status, test.notices)
			}
			stops, hasGivenUp := len(only[msg.Stop](p.orders)), len(only[msg.Broken](p.reports)) > 0
			if stops != test.stops || hasGivenUp != test.givesUp {
				t.Errorf("%d stops and given up %v, want %d and %v", stops, hasGivenUp, test.stops, test.givesUp)
			}
		})
	}
}

func TestAJoinThatEndsBeforeItsLaunchStartsNothing(t *testing.T) {
	for status, story := range map[int]func(p *playedJoin){
		7:   func(p *playedJoin) { p.fromServer(msg.Stop{Status: 7}) },
		124: func(p *playedJoin) { p.pass(joinTimeout) },
		125: func(p *playedJoin) { p.step(Lost{Cause: "lost"}) },
		130: func(p *playedJoin) { p.step(Signalled{Signal: syscall.SIGINT}) },
	} {
		p := newPlayedJoin()
		story(p)
		p.fromServer(goodLaunch())
		if !p.latest.Done || p.latest.Status != status || len(p.orders) > 0 || len(p.reports) > 0 {
			t.Errorf("done %v with status %d, want %d; orders %v and reports %v", p.latest.Done, p.latest.Status, status, p.orders, p.reports)
		}
	}
}

func TestAJoinForwardsSignalsAndKillsAtTheSecondThatEndsAJob(t *testing.T) {
	p := launchedJoin()
	p.step(Signalled{Signal: syscall.SIGUSR1})
	p.step(Signalled{Signal: syscall.SIGTERM})
	p.pass(echoTime - 1)
	p.step(Signalled{Signal: syscall.SIGTERM}) // This is only an echo.
	p.pass(1)
	p.step(Signalled{Signal: syscall.SIGUSR2})
	p.step(Signalled{Signal: syscall.SIGINT})
	want := []msg.Forward{{Signal: syscall.SIGUSR1}, {Signal: syscall.SIGTERM}, {Signal: syscall.SIGUSR2}, {Signal: syscall.SIGKILL}}
	if got := only[msg.Forward](p.orders); !slices.Equal(got, want) || p.latest.Urgency != Impatient {
		t.Errorf("forwarded %v with urgency %d, want %v with %d", got, p.latest.Urgency, want, Impatient)
	}
}

func TestAJoinLaunchesOnceAndOnlyItsOwnProgram(t *testing.T) {
	p := newPlayedJoin()
	order := goodLaunch()
	order.Apps = []spec.App{{Ranks: 4, Args: []string{"other"}}}
	order.Panes = []msg.Pane{{Rank: 2}}
	p.fromServer(order)
	p.fromServer(order)
	order.Apps, order.Panes = []spec.App{{Ranks: 4, Args: []string{"own"}}}, nil
	if got := only[msg.Launch](p.orders); !reflect.DeepEqual(got, []msg.Launch{order}) {
		t.Errorf("launches %+v, want only %+v", got, order)
	}
	if p.latest.Status != msg.StatusInternal || len(only[msg.Stop](p.orders)) != 1 {
		t.Errorf("after a second launch: status %d and orders %+v", p.latest.Status, p.orders)
	}
}

func TestAJoinRefusesALaunchThatItHasNotAskedFor(t *testing.T) {
	for name, spoil := range map[string]func(*msg.Launch){
		"another size":       func(l *msg.Launch) { l.Size = 5 },
		"no ranks":           func(l *msg.Launch) { l.Ranks, l.Turns = nil, nil },
		"too many ranks":     func(l *msg.Launch) { l.Ranks, l.Turns = []int{1, 2, 3}, []int{0, 1, 2} },
		"a rank twice":       func(l *msg.Launch) { l.Ranks = []int{2, 2} },
		"a negative rank":    func(l *msg.Launch) { l.Ranks = []int{-1, 2} },
		"a rank too high":    func(l *msg.Launch) { l.Ranks = []int{3, 4} },
		"too few turns":      func(l *msg.Launch) { l.Turns = []int{0} },
		"a negative turn":    func(l *msg.Launch) { l.Turns = []int{0, -1} },
		"too many neighbors": func(l *msg.Launch) { l.Neighbors = 5 },
		"negative neighbors": func(l *msg.Launch) { l.Neighbors = -1 },
	} {
		p, order := newPlayedJoin(), goodLaunch()
		spoil(&order)
		p.fromServer(order)
		if !p.latest.Done || p.latest.Status != msg.StatusInternal || len(p.orders) > 0 {
			t.Errorf("%s: done %v, status %d and orders %+v", name, p.latest.Done, p.latest.Status, p.orders)
		}
	}
}

func TestAJoinKeepsItsHostFromTheServer(t *testing.T) {
	for _, test := range []struct {
		order msg.Order
		want  []msg.Order
	}{
		{msg.FenceDone{Serial: 1}, []msg.Order{msg.FenceDone{Serial: 1}}},
		{msg.Probe{ID: 1, Depth: msg.Stacks}, []msg.Order{msg.Probe{ID: 1, Depth: msg.Waits}}},
		{msg.Stop{Signal: syscall.SIGCONT, Grace: time.Hour, Linger: time.Hour}, []msg.Order{msg.Stop{Signal: syscall.SIGTERM, Grace: joinGrace}}},
		{msg.Finish{Grace: time.Hour, KeepDaemons: true}, []msg.Order{msg.Finish{Grace: joinGrace, Linger: spec.DefaultLinger, MustEnd: true}}},
		{msg.Forward{Signal: syscall.SIGKILL}, nil},
		{msg.Input{Data: []byte("text")}, nil},
		{msg.Helper{Program: []byte("text")}, nil},
		{msg.RestartRank{}, nil},
		{msg.RemoveMarkers{Prefix: "."}, nil},
	} {
		p := launchedJoin()
		p.fromServer(test.order)
		if !reflect.DeepEqual(p.orders, test.want) {
			t.Errorf("%T: the node got %+v, want %+v", test.order, p.orders, test.want)
		}
	}
}

func TestOverdueOutputFailsOnlyItsOwnJoin(t *testing.T) {
	p := launchedJoin()
	p.fromNode(msg.Done{Overdue: msg.Processes{Count: 1, Name: "tee", PID: 7}})
	if got := only[msg.Done](p.reports); p.latest.Status != msg.StatusInternal || !slices.Equal(got, []msg.Done{{}}) {
		t.Errorf("status %d, and the server was told %+v", p.latest.Status, got)
	}
}

func TestASignalEndsAJoinWhoseRanksHaveYetToStart(t *testing.T) {
	p := newPlayedJoin()
	p.fromServer(goodLaunch())
	p.step(Signalled{Signal: syscall.SIGTERM})
	if _, isStop := p.orders[len(p.orders)-1].(msg.Stop); !isStop || p.latest.Status != 143 {
		t.Errorf("status %d, after the orders %+v", p.latest.Status, p.orders)
	}
}
