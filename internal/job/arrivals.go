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

// remindEvery is how often the job says who is missing, if that has changed.
const remindEvery = time.Second

// noOpenMPIHere is for a server that no rank has dialled, as none of Open MPI ever will.
const noOpenMPIHere = "Open MPI programs cannot connect to pmiserv -n, and run as worlds of one; start them with pmiserv join"

// A JoinRequest is what a node that dials its job asks for.
type JoinRequest struct {
	Size   int // of the job
	First  int // its first rank, or AnyRank
	Count  int // of its ranks
	Host   string
	Domain string // the same for exactly those nodes whose ranks can share memory

	Patience      time.Duration // how much longer it will wait for the other ranks; 0 for no limit
	AwaitsVerdict bool          // It stays when its own ranks have ended, until the job has.
}

// AnyRank asks for the lowest ranks that are free.
const AnyRank = -1

// ErrWindingDown says that a node belongs to the next job of the same name, and has only come a little early.
var ErrWindingDown = errors.New("an earlier job of that name is still ending")

// arrivals takes in a first group whose ranks something else starts: they dial the job's node, or join with nodes of their own.
type arrivals struct {
	*lasting
	alarms   *alarms
	nodes    *nodeTable
	roster   *roster
	verdict  *verdict
	teardown *teardown
	exchange *exchange
	starter  *starter

	joinedGroup *group // nil until a node has joined; unlike the roster, it keeps a group that is retired
	firstFree   int    // no rank below it has yet to join
	reminder    alarm
	lastCall    alarm   // when the first of the joined nodes runs out of patience
	idle        []*node // joined nodes whose ranks have all ended, and that have not been told to finish
}

func (a *arrivals) admits(request JoinRequest) error {
	g, size := a.roster.groups[0], spec.Size(a.spec.Apps)
	allHaveCome := a.roster.absent == 0
	switch {
	case g == nil && a.joinedGroup == nil: // It could not be launched.
		return errors.New(a.verdict.cause)
	case g == nil || a.verdict.phase != running || a.hasEnded(g, request.First):
		return ErrWindingDown
	case request.Size != size:
		return fmt.Errorf("its size is %d, not %d", size, request.Size)
	case request.Count < 1:
		return errors.New("a node needs a rank or more")
	case request.First == AnyRank && allHaveCome:
		return fmt.Errorf("all its %d ranks are already claimed", size)
	case request.First == AnyRank:
		return nil
	case request.First < 0 || request.First > size-request.Count:
		return fmt.Errorf("its ranks are 0 to %d, so rank %d is not one", size-1, max(request.First, size))
	}
	for _, r := range g.ranks[request.First:][:request.Count] {
		if !r.absent {
			return fmt.Errorf("rank %d is already claimed, from %s", r.number, r.host())
		}
	}
	return nil
}

// hasEnded reports whether the rank that a node asks for has. AnyRank means one that has only if none is free.
func (a *arrivals) hasEnded(g *group, number int) bool {
	if number == AnyRank {
		return a.roster.absent == 0 && g.live < len(g.ranks)
	}
	return number >= 0 && number < len(g.ranks) && g.ranks[number].ended
}

// joined takes in a node that has been admitted.
func (a *arrivals) joined(request JoinRequest) {
	g, n := a.roster.groups[0], a.nodes.add(request.Host, false)
	a.joinedGroup = g
	claimed := a.claim(g, request)
	for turn, r := range claimed {
		a.roster.place(r, n, turn)
		a.exchange.barriers.rankPlaced(r)
	}
	a.starter.launchShare(g, g.shareOn[n], len(claimed))
	if g.isWatched {
		a.nodes.order(n, msg.WatchBarriers{Group: g.index})
	}
	for _, r := range claimed {
		a.arrived(r, request.Domain)
	}
	a.limitWait(request.Patience)
}

// limitWait has the job fail unless all its ranks have come within that time. An earlier limit stands.
func (a *arrivals) limitWait(patience time.Duration) {
	deadline := a.step.now.Add(patience)
	switch {
	case a.roster.absent == 0:
		a.alarms.cancel(&a.lastCall)
	case patience > 0 && (!a.lastCall.isSet() || deadline.Before(a.lastCall.at)):
		a.alarms.set(&a.lastCall, deadline, func() {
			cause := "-start-timeout has passed while waiting for " + msg.NameRanks(0, a.missingRanks())
			a.verdict.fail(failure{kind: lastingFault, status: msg.StatusTimeout, cause: cause})
		})
	}
}

func (a *arrivals) missingRanks() (numbers []int) {
	if a.joinedGroup == nil {
		return nil
	}
	for number := range a.joinedGroup.ranks {
		if a.joinedGroup.ranks[number].absent {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// claim returns the absent ranks that a request gets.
func (a *arrivals) claim(g *group, request JoinRequest) (claimed []*rank) {
	first := request.First
	if first == AnyRank {
		for !g.ranks[a.firstFree].absent {
			a.firstFree++
		}
		first = a.firstFree
	}
	for number := first; number < len(g.ranks) && len(claimed) < request.Count; number++ {
		if r := &g.ranks[number]; r.absent {
			claimed = append(claimed, r)
		}
	}
	return claimed
}

// arrived notes that a rank has come, and where it shares memory. The last one completes the group's map.
func (a *arrivals) arrived(r *rank, domainName string) {
	g := r.group
	a.roster.arrive(r)
	a.remindLater()
	if g.isMapped {
		return
	}
	a.roster.putInDomain(r, domainName)
	if a.roster.absent > 0 {
		return
	}
	a.nodes.orderGroup(g, mapGroup(g, a.plan))
	for _, d := range g.domains {
		a.exchange.attributes.releaseIfHopeless(g, d)
	}
}

// remindLater has the user told soon who is still missing.
func (a *arrivals) remindLater() {
	if a.roster.absent > 0 && !a.reminder.isSet() {
		a.alarms.setAfter(&a.reminder, remindEvery, a.remind)
	}
}

func (a *arrivals) remind() {
	if a.verdict.phase != running || a.roster.absent == 0 {
		return
	}
	a.step.effects.MissingNotice = waitingFor(a.roster)
	a.step.notify(a.step.effects.MissingNotice)
	if a.plan.Arrival == place.Dialling && a.roster.absent == spec.Size(a.spec.Apps) {
		a.step.notify(noOpenMPIHere)
	}
}

func waitingFor(roster *roster) string {
	return "waiting for " + msg.NameRanks(0, roster.absentRanks())
}

// rankEnded notes a joined node that has nothing left to do. It need not wait for the others.
func (a *arrivals) rankEnded(r *rank) {
	if a.plan.Arrival == place.Joining && r.share.live == 0 {
		a.idle = append(a.idle, r.node())
	}
}

// settle lets idle nodes go, and does not keep a job that has failed for latecomers. Both wait while a failure is in doubt,
// since the nodes are to hear the verdict.
func (a *arrivals) settle() {
	if a.verdict.phase != running || a.verdict.isInDoubt() {
		return
	}
	for _, n := range a.idle {
		a.teardown.finish(n)
	}
	a.idle = nil
	if a.verdict.isDecided && a.roster.absent > 0 && a.roster.present() == 0 {
		a.teardown.stop(syscall.SIGTERM, a.spec.Grace)
	}
}
