package keeper

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/sys"
)

// A Route is a way by which a signal that was sent to a job from outside comes to a node.
type Route int

// These are the routes.
const (
	ByMpiexec Route = iota
	ByStep          // Slurm has sent it to the node's agent.
	direct          // Slurm has sent it to every process of the node, the ranks and the keeper among them.
	routes
)

const (
	// routeSpread is how much later a signal may come directly than by another route.
	routeSpread = 250 * time.Millisecond
	// burstGap is the quiet after which a signal is a new one, by whichever route it comes.
	burstGap = 2 * time.Second
)

// A relay passes a signal from outside on to the ranks, so that each gets it once.
//
// Whom Slurm signals depends on the site: proctrack/cgroup and pgid signal only a step's tasks, which are the agents, and
// linuxproc or SignalChildrenProcesses all that is below them too. With scancel --full, mpiexec has the signal as well. The
// keeper is below the agent like a rank, so it has a signal exactly if they have.
//
// Invariant: of one burst of a signal, the ranks get as many as have come by the busiest route.
type relay struct {
	send func(syscall.Signal) // to every rank

	mutex  sync.Mutex
	bursts map[syscall.Signal]*burst // is nil unless the keeper watches for direct signals
}

type burst struct {
	came   [routes]int
	sent   int
	latest time.Time
}

// watch is for a node under Slurm. Elsewhere a signal to the keeper says nothing of the ranks.
// A keeper's next node calls it again, and its ranks have had none of the signals so far.
func (r *relay) watch() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.bursts != nil {
		clear(r.bursts)
		return
	}
	r.bursts = map[syscall.Signal]*burst{}
	caught := make(chan os.Signal, 64)
	for _, s := range append(sys.StoppingSignals(), sys.ProgramSignals()...) {
		if !signal.Ignored(s) { // Under nohup the ranks ignore it too.
			signal.Notify(caught, s)
		}
	}
	go func() { // It ends with the process.
		for s := range caught {
			r.note(s.(syscall.Signal), direct)
		}
	}()
}

func (r *relay) note(s syscall.Signal, route Route) *burst {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	b := r.bursts[s]
	if b == nil || time.Since(b.latest) > burstGap {
		b = new(burst)
		r.bursts[s] = b
	}
	b.came[route]++
	b.latest = time.Now()
	return b
}

// takeOwed reports whether the ranks lack one more signal of a burst, and counts it as sent.
func (r *relay) takeOwed(b *burst) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if b.came[direct]+b.sent >= max(b.came[ByMpiexec], b.came[ByStep]) {
		return false
	}
	b.sent++
	return true
}

// passOn does not wait.
func (r *relay) passOn(s syscall.Signal, route Route) {
	if r.bursts == nil {
		r.send(s)
		return
	}
	b := r.note(s, route)
	time.AfterFunc(routeSpread, func() {
		if r.takeOwed(b) {
			r.send(s)
		}
	})
}

// isOwed waits until it is known whether the ranks lack a signal that stops the job.
func (r *relay) isOwed(s syscall.Signal) bool {
	if r.bursts == nil {
		return true
	}
	b := r.note(s, ByMpiexec)
	time.Sleep(routeSpread)
	return r.takeOwed(b)
}
