package msg

import "github.com/muster/muster/internal/journal"

// Journaled is a report with a request of a rank of package comm, or an order with a reply or a notice for one.
type Journaled struct {
	Proc
	Message journal.Message
}

// JournalNotice has a notice for all of a node's ranks of a group.
type JournalNotice struct {
	Group  int
	Notice journal.Message
}

func (Journaled) isReport()    {}
func (Journaled) isOrder()     {}
func (JournalNotice) isOrder() {}
