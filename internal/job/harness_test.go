package job_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/kvs"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }

const grace = 2 * time.Second

// A world is a job whose nodes start what they are told to, and otherwise only report what a test makes them.
type world struct {
	job         *job.Job
	now         time.Time
	latest      job.Effects
	nodeOf      map[msg.Proc]int
	orders      []job.Order
	notices     []string
	stops       []string // as "SIGNAL GRACE", one for all nodes
	unreachable int      // a node that does not even start them; 0 for none
	manual      bool     // launches are left for the test to answer
}

func newWorld(ranks, nodes int) *world {
	return newWorldOn(ranks, place.New(spec.Job{Cliques: nodes}, "h"))
}

func newWorldOn(ranks int, plan place.Plan) *world {
	return newWorldOf(jobOf(ranks), plan)
}

func jobOf(ranks int) spec.Job {
	return spec.Job{Apps: []spec.App{{Ranks: ranks, Args: []string{"app"}, Dir: "/base"}}, Grace: grace, SignalGrace: time.Minute}
}

func newWorldOf(what spec.Job, plan place.Plan) *world {
	w := &world{job: job.New("j", what, plan, kvs.NewStore(1<<20)), now: time.Unix(1, 0), nodeOf: map[msg.Proc]int{}}
	w.step(job.Begin{})
	return w
}

func (w *world) step(event job.Event) {
	w.latest = w.job.Step(w.now, event)
	w.notices = append(w.notices, w.latest.Notices...)
	before := len(w.orders)
	w.orders = append(w.orders, w.latest.Orders...)
	for _, order := range w.orders[before:] {
		switch o := order.Order.(type) {
		case msg.Launch:
			if order.Node == w.unreachable && order.Node > 0 {
				continue
			}
			for _, rank := range o.Ranks {
				proc := msg.Proc{Group: o.Group, Rank: rank}
				w.nodeOf[proc] = order.Node
				w.from(order.Node, msg.Started{Proc: proc, PID: 100 + rank})
			}
			if !w.manual {
				w.from(order.Node, msg.Launched{Group: o.Group})
			}
		case msg.Stop:
			if order.Node == 0 {
				w.stops = append(w.stops, fmt.Sprint(o.Signal, " ", o.Grace))
			}
		}
	}
}

func (w *world) from(node int, report msg.Report) { w.step(job.Reported{Node: node, Report: report}) }

// pass lets time go by, and wakes the job only if it has asked for that.
func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	if wake := w.latest.Wake; !wake.IsZero() && !wake.After(w.now) {
		w.step(job.Woken{})
	}
}

func rank(number int) msg.Proc { return msg.Proc{Rank: number} }

var firstRequest = msg.RequestID{Number: 1}

func barrierOf(name string, members []int) msg.Barrier {
	return msg.Barrier{BarrierID: msg.BarrierID{Name: name}, Members: members}
}

// overview has no node answer, so it shows what the job knows by itself.
func (w *world) overview() job.Overview {
	w.step(job.Asked{})
	w.pass(msg.Waits.Patience())
	return w.latest.Overviews[0]
}

func child(number int) msg.Proc { return msg.Proc{Group: 1, Rank: number} }

func (w *world) init(procs ...msg.Proc) {
	for _, p := range procs {
		w.from(w.nodeOf[p], msg.Inited{Proc: p})
	}
}

func (w *world) finalize(p msg.Proc) { w.from(w.nodeOf[p], msg.Finalized{Proc: p}) }
func (w *world) hangUp(p msg.Proc)   { w.from(w.nodeOf[p], msg.Disconnected{Proc: p}) }

func (w *world) exit(p msg.Proc, code int) { w.from(w.nodeOf[p], msg.Exited{Proc: p, Code: code}) }

func (w *world) kill(p msg.Proc, signal syscall.Signal) {
	w.from(w.nodeOf[p], msg.Exited{Proc: p, Signal: signal})
}

func (w *world) abort(p msg.Proc, code int) { w.from(w.nodeOf[p], msg.Aborted{Proc: p, Code: code}) }

func (w *world) spawn(by msg.Proc, commands ...msg.Command) {
	w.from(w.nodeOf[by], msg.Spawn{Proc: by, ID: firstRequest, Commands: commands})
}

// ordersOf returns the orders of one type that have been given so far.
func ordersOf[T msg.Order](w *world) (orders []T) {
	for _, order := range w.orders {
		if o, is := order.Order.(T); is {
			orders = append(orders, o)
		}
	}
	return orders
}

func lastOrder[T msg.Order](w *world) T {
	orders := ordersOf[T](w)
	return orders[len(orders)-1]
}
