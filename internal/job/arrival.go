package job

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// nowhere is the node of a rank that has yet to join.
const nowhere = -1

// remindEvery is how often the job says who is missing, if that has changed.
const remindEvery = time.Second

// noOpenMPIHere is for a server that no rank has dialled, as none of Open MPI ever will.
const noOpenMPIHere = "Open MPI programs cannot connect to pmiserv -n, and run as worlds of one; start them with pmiserv join"

// arrivals is the state of a first group whose ranks come by themselves.
type arrivals struct {
	missing   int
	firstFree int // no rank below it has yet to come
	remindAt  time.Time
	reminded  int   // missing, at the last reminder
	idle      []int // joined nodes whose ranks have all ended, and that have not been told to finish
}

// ErrWindingDown says that a node belongs to the next job of the same name, and has only come a little early.
var ErrWindingDown = errors.New("an earlier job of that name is still ending")

// Admits returns why a node cannot join, or nil if a [Joined] event may follow.
func (j *Job) Admits(request msg.JoinRequest) error {
	g := j.groups[0]
	switch size := spec.Size(j.spec.Apps); {
	case g == nil:
		return errors.New(j.effects.Cause)
	case j.arrivals.missing == 0 && (j.phase != running || g.hasEnded(request.First)):
		return ErrWindingDown
	case j.phase == stopping:
		return fmt.Errorf("it is ending: %s", j.effects.Cause)
	case request.Size != size:
		return fmt.Errorf("its size is %d, not %d", size, request.Size)
	case request.Count < 1:
		return errors.New("a node needs a rank or more")
	case request.First == msg.AnyRank && j.arrivals.missing == 0:
		return fmt.Errorf("all its %d ranks are already claimed", size)
	case request.First == msg.AnyRank:
		return nil
	case request.First < 0 || request.First > size-request.Count:
		return fmt.Errorf("its ranks are 0 to %d, so rank %d is not one", size-1, max(request.First, size))
	}
	for number := request.First; number < request.First+request.Count; number++ {
		if g.ranks[number].node != nowhere {
			return fmt.Errorf("rank %d is already claimed, from %s", number, j.hostOf(g, number))
		}
	}
	return nil
}

func (g *group) hasEnded(number int) bool {
	if number == msg.AnyRank {
		return g.live < len(g.ranks)
	}
	return number >= 0 && number < len(g.ranks) && g.ranks[number].ended
}

func (j *Job) joined(request msg.JoinRequest) {
	g, node := j.groups[0], len(j.nodes)
	j.nodes = append(j.nodes, nodeState{host: request.Host})
	number := request.First
	if number == msg.AnyRank {
		for g.ranks[j.arrivals.firstFree].node != nowhere {
			j.arrivals.firstFree++
		}
		number = j.arrivals.firstFree
	}
	var numbers []int
	for ; number < len(g.ranks) && len(numbers) < request.Count; number++ {
		if g.ranks[number].node == nowhere {
			g.seat(number, node, len(numbers))
			g.moveAwaited(number, node)
			numbers = append(numbers, number)
		}
	}
	j.launchShare(g, g.shareOn[node], len(numbers))
	if g.watched {
		j.order(node, msg.WatchBarriers{Group: g.Group})
	}
	for _, number := range numbers {
		j.arrived(g, number, request.Domain)
	}
}

// arrived notes that a rank has come, and where it shares memory.
func (j *Job) arrived(g *group, number int, domainName string) {
	j.arrivals.missing--
	if g.mapped {
		return
	}
	if g.settle(number, domainName); j.arrivals.missing > 0 {
		return
	}
	mapped := j.makeMap(g)
	for _, s := range g.shares {
		j.order(s.node, mapped)
	}
	for _, d := range g.domains {
		j.releaseIfHopeless(g, d)
	}
}

func (j *Job) missingRanks() (missing []int) {
	if g := j.groups[0]; g != nil && j.arrivals.missing > 0 {
		for number := range g.ranks {
			if r := &g.ranks[number]; r.node == nowhere || (j.plan.Arrival == place.Dialling && r.peer == "") {
				missing = append(missing, number)
			}
		}
	}
	return missing
}

func (j *Job) waitingFor() string { return "waiting for " + ranksNamed(j.missingRanks()) }

func (j *Job) mindArrivals() {
	a := &j.arrivals
	if j.phase != running {
		return
	}
	if a.missing > 0 && a.missing != a.reminded {
		if a.remindAt.IsZero() {
			a.remindAt = j.now.Add(remindEvery)
		}
		if j.isPast(a.remindAt) {
			j.effects.Reminder = j.waitingFor()
			j.notify(j.effects.Reminder)
			if j.plan.Arrival == place.Dialling && a.reminded == 0 && a.missing == j.live {
				j.notify(noOpenMPIHere)
			}
			a.reminded, a.remindAt = a.missing, time.Time{}
		}
	}
	if j.suspects.first() != nil { // its node is to hear the verdict
		return
	}
	for _, node := range a.idle {
		j.finish(node)
	}
	if a.idle = nil; a.missing > 0 && j.judged && j.live == a.missing { // a job that has failed is not kept for latecomers
		j.stop(syscall.SIGTERM, j.spec.Grace)
	}
}
