package limits

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/sys"
)

// SpareCallers is how many connections to a port there is always room for, beyond those of its ranks.
const SpareCallers = 16

const (
	// spareDescriptors are for reading and writing files, and for callers at a port.
	spareDescriptors = 12 + SpareCallers
	// firstTableSize is how many descriptors a process has room for at its start.
	firstTableSize = 64
)

// CheckDescriptors refuses a limit under which the Go runtime might crash for want of two for its own poller. Under any
// other it has the runtime take those now, since later none may be left.
func CheckDescriptors() error {
	const least = 16
	if _, hard := sys.DescriptorLimit(); hard < least {
		return fmt.Errorf("the limit of %d open files (ulimit -Hn) is too low to start anything", hard)
	}
	time.AfterFunc(time.Hour, func() {}).Stop() // The first timer starts the poller.
	return nil
}

// A Budget keeps count of a process's descriptors, since running out of them would show only after a rank has been forked.
// The zero value is ready for use.
//
// Invariant: reserved is the sum of what the open accounts hold.
type Budget struct {
	fixed     int // were open at the first account, with the spare ones
	reserved  int
	tableSize int // how many the kernel's table has room for
}

// An Account is one node's part of a budget.
type Account struct {
	budget *Budget
	held   int
}

// Open returns an account that holds nothing.
func (b *Budget) Open() *Account {
	if b.fixed == 0 {
		b.fixed = sys.CountDescriptors() + spareDescriptors
		b.tableSize = firstTableSize
	}
	return &Account{budget: b}
}

// Reserve sets descriptors aside for some ranks, or says which limit forbids that. Neighbors is how many ranks the machine
// is to have in all, since the other nodes of this process may be about to ask for the rest.
func (a *Account) Reserve(descriptors, ranks, neighbors int) error {
	b := a.budget
	need := b.fixed + max(b.reserved+descriptors, descriptors/ranks*neighbors)
	if usable, hard := sys.DescriptorLimit(); need > usable {
		return fmt.Errorf("%d ranks need %d open files or more, and the limit is %d (ulimit -Hn)", neighbors, need+1, hard)
	}
	a.Take(descriptors)
	if need-spareDescriptors > b.tableSize {
		b.tableSize = need
		go sys.GrowDescriptorTable(need)
	}
	return nil
}

// ReserveForHosts sets descriptors aside for the links to some hosts, or says which limit forbids that.
func (a *Account) ReserveForHosts(descriptors, hosts int) error {
	if lacking := descriptors - a.Unreserved(); lacking > 0 {
		usable, hard := sys.DescriptorLimit()
		return fmt.Errorf("%d hosts need %d open files or more, and the limit is %d (ulimit -Hn); -fanout needs fewer", hosts, usable+lacking+1, hard)
	}
	a.Take(descriptors)
	return nil
}

// Screen refuses a hopeless number of ranks, before anything is spent on each. It reserves nothing.
func (a *Account) Screen(ranks int) error {
	const usualPerRank = 3
	if usable, _ := sys.DescriptorLimit(); ranks > usable {
		return a.Reserve(usualPerRank*ranks, ranks, ranks)
	}
	return nil
}

// Take counts descriptors that are open already, or that have to be opened whatever the limit.
func (a *Account) Take(descriptors int) {
	a.held += descriptors
	a.budget.reserved += descriptors
}

// Release undoes Reserve or Take.
func (a *Account) Release(descriptors int) { a.Take(-descriptors) }

// Unreserved returns how many more descriptors the process could open.
func (a *Account) Unreserved() int {
	usable, _ := sys.DescriptorLimit()
	return usable - a.budget.fixed - a.budget.reserved
}

// Close releases all that the account holds, for when its node is done.
func (a *Account) Close() { a.Release(a.held) }
