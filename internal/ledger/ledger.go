// Package ledger keeps the slots and GPUs of a pool, and decides which job gets which, and when. It does no I/O.
//
// Jobs start in order of arrival. A later one may pass the first in line, but only as long as that would have to wait anyway
// for jobs that came before it. From then on the hosts that it needs are kept for it. So no slot idles for nothing, and a
// job that is first waits at most for its elders and then for those that have passed it.
package ledger

import (
	"maps"
	"slices"
)

// A Host is what the pool has on one machine. Hosts are known by their places in the pool's list.
type Host struct {
	Name  string
	Slots int
	GPUs  int
}

// An ID names a lease. A later one has a higher ID, and none has 0.
type ID int

// A Grant says where a job's ranks go, and what it holds there.
type Grant struct {
	Parts    [][]Stop // for each part of the request
	Holdings map[int]Holding
}

// A Stop is an entry of a host list. The ranks of a part fill its stops in order, and start over if some remain.
type Stop struct {
	Host  int
	Ranks int
}

// A Holding is the numbers of a job's slots and GPUs on one host, ascending.
type Holding struct {
	Slots []int
	GPUs  []int
}

// A Decision ends a job's wait.
type Decision struct {
	ID      ID
	Grant   Grant
	Refusal string // says why it can never run, and then there is no grant
}

// A Ledger is the state of one pool.
//
// Invariant: each slot and each GPU is in at most one holding. Between calls, no waiting job fits into what is open to it.
type Ledger struct {
	hosts   []Host
	isLost  []bool
	slots   []numbers // for each host
	gpus    []numbers
	free    []amount // is zero for a lost host
	leases  map[ID]map[int]Holding
	waiting []*claim // oldest first
	lastID  ID
}

// New returns a ledger in which all is free.
func New(hosts []Host) *Ledger {
	l := &Ledger{hosts: hosts, isLost: make([]bool, len(hosts)), leases: map[ID]map[int]Holding{}}
	for _, host := range hosts {
		l.slots, l.gpus = append(l.slots, make(numbers, host.Slots)), append(l.gpus, make(numbers, host.GPUs))
		l.free = append(l.free, host.whole())
	}
	return l
}

// NewID returns the ID for a job that arrives now.
func (l *Ledger) NewID() ID {
	l.lastID++
	return l.lastID
}

// Ask puts a job in line, under the latest ID.
func (l *Ledger) Ask(id ID, request Request) []Decision {
	c, refusal := l.newClaim(id, request)
	if refusal != "" {
		return []Decision{{ID: id, Refusal: refusal}}
	}
	l.waiting = append(l.waiting, c)
	return l.schedule()
}

// Borrow is Ask for one who cannot wait. It grants nothing unless all fits now.
func (l *Ledger) Borrow(id ID, request Request) (grant Grant, isGranted bool, refusal string) {
	c, refusal := l.newClaim(id, request)
	if refusal != "" {
		return Grant{}, false, refusal
	}
	open := l.free
	if len(l.waiting) > 0 {
		open = l.openBehind(l.waiting[0])
	}
	if at, fits := c.fit(open); fits {
		return l.grant(id, at), true, ""
	}
	return Grant{}, false, ""
}

// End takes a job out of the line, or frees all that it holds but for what is on the hosts that are still in its use.
func (l *Ledger) End(id ID, inUse map[int]bool) []Decision {
	l.waiting = slices.DeleteFunc(l.waiting, func(c *claim) bool { return c.id == id })
	for host := range l.leases[id] {
		if !inUse[host] {
			l.release(id, host)
		}
	}
	return l.schedule()
}

// LoseHost ends the use of a host. It refuses the waiting jobs that cannot do without it.
func (l *Ledger) LoseHost(host int) (decisions []Decision) {
	l.isLost[host], l.free[host] = true, amount{}
	line := l.waiting
	l.waiting = nil
	for _, old := range line {
		if c, refusal := l.newClaim(old.id, old.request); refusal == "" {
			l.waiting = append(l.waiting, c)
		} else {
			decisions = append(decisions, Decision{ID: old.id, Refusal: refusal})
		}
	}
	return append(decisions, l.schedule()...)
}

// IsLost reports whether [Ledger.LoseHost] has been called for a host.
func (l *Ledger) IsLost(host int) bool { return l.isLost[host] }

// Free returns how many slots and GPUs of a host no job holds. A lost host has none.
func (l *Ledger) Free(host int) (slots, gpus int) { return l.free[host].slots, l.free[host].gpus }

// Holdings returns what a job holds now, by host.
func (l *Ledger) Holdings(id ID) map[int]Holding { return maps.Clone(l.leases[id]) }

// Waiting returns how many jobs are in line.
func (l *Ledger) Waiting() int { return len(l.waiting) }

func (l *Ledger) schedule() (decisions []Decision) {
	var first *claim // of those that stay in line
	open, tooLarge := l.free, map[string]bool{}
	hasRoom := slices.ContainsFunc(open, amount.hasSlot)
	l.waiting = slices.DeleteFunc(l.waiting, func(c *claim) bool {
		if !hasRoom || tooLarge[c.shape] {
			return false
		}
		at, fits := c.fit(open)
		if fits {
			decisions = append(decisions, Decision{ID: c.id, Grant: l.grant(c.id, at)})
		} else {
			tooLarge[c.shape] = true
		}
		if !fits && first == nil {
			first = c
		}
		if first != nil && (fits || first == c) {
			open = l.openBehind(first)
		}
		hasRoom = slices.ContainsFunc(open, amount.hasSlot)
		return fits
	})
	return decisions
}

// openBehind returns what is free and not kept for the first in line.
func (l *Ledger) openBehind(first *claim) []amount {
	if first.kept == nil {
		at, _ := first.fit(l.freeWithoutJuniorsOf(first.id))
		first.kept = at.takes
	}
	open := slices.Clone(l.free)
	for host := range first.kept {
		open[host] = amount{}
	}
	return open
}

// freeWithoutJuniorsOf returns what would be free if no job had passed that one.
func (l *Ledger) freeWithoutJuniorsOf(senior ID) []amount {
	free := slices.Clone(l.free)
	for id, holdings := range l.leases {
		for host, holding := range holdings {
			if id > senior && !l.isLost[host] {
				free[host] = free[host].plus(holding.amount())
			}
		}
	}
	return free
}

func (l *Ledger) grant(id ID, at layout) Grant {
	holdings := map[int]Holding{}
	for host, taken := range at.takes {
		holdings[host] = Holding{Slots: l.slots[host].take(taken.slots), GPUs: l.gpus[host].take(taken.gpus)}
		l.free[host] = l.free[host].minus(taken)
	}
	if len(holdings) > 0 {
		l.leases[id] = maps.Clone(holdings)
	}
	return Grant{Parts: at.parts, Holdings: holdings}
}

func (l *Ledger) release(id ID, host int) {
	holding := l.leases[id][host]
	delete(l.leases[id], host)
	if len(l.leases[id]) == 0 {
		delete(l.leases, id)
	}
	l.slots[host].giveBack(holding.Slots)
	l.gpus[host].giveBack(holding.GPUs)
	if !l.isLost[host] {
		l.free[host] = l.free[host].plus(holding.amount())
	}
}
