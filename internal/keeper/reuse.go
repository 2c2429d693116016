package keeper

import (
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/ioloop"
)

// spareTime is how long a keeper with no node waits for the next.
const spareTime = time.Second

// A service is what a keeper has done for its present node. It tells whether the keeper is as good as new once that has ended.
type service struct {
	unended   int  // ranks that have been ordered, and whose exit or failure has not been heard
	isResting bool // It has been told to rest, and has not said that it does.
	isSpent   bool // Something of this node could reach the ranks of the next.
}

// ordered takes note of an order. Any that is not known to leave no trace spends the keeper.
func (s *service) ordered(order kind) {
	leavesNoTrace := slices.Contains([]kind{orderProgram, orderStart, orderWatch, orderReserve, orderRemove, orderLimits, orderRest}, order)
	s.isSpent = s.isSpent || s.isResting || !leavesNoTrace
	switch order {
	case orderStart:
		s.unended++
	case orderRest:
		s.isResting = true
	}
}

func (s *service) mayRest() bool { return !s.isSpent && !s.isResting && s.unended == 0 }

// spares are the keepers that wait for a node, the one that has waited least at the end.
type spares []*Keeper

func (s *spares) add(k *Keeper) {
	k.service = service{}
	k.listener = &spare{spares: s, keeper: k, expiry: k.loop.After(spareTime, func() {
		s.remove(k)
		k.End(unix.SIGKILL, 0)
	})}
	*s = append(*s, k)
}

func (s *spares) remove(k *Keeper) {
	k.listener.(*spare).expiry.Stop()
	*s = slices.DeleteFunc(*s, func(other *Keeper) bool { return other == k })
}

// take returns nil if there is none.
func (s *spares) take(listener Listener) *Keeper {
	if len(*s) == 0 {
		return nil
	}
	k := (*s)[len(*s)-1]
	s.remove(k)
	k.listener = listener
	return k
}

// A spare is the [Listener] of a keeper that has no node, and so no ranks.
type spare struct {
	spares *spares
	keeper *Keeper
	expiry *ioloop.Timer
}

func (s *spare) Started(ID, int, Files)            {}
func (s *spare) StartFailed(ID, syscall.Errno)     {}
func (s *spare) Exited(ID, unix.WaitStatus, Usage) {}
func (s *spare) Stopped(ID, syscall.Signal)        {}
func (s *spare) Died(error)                        { s.spares.remove(s.keeper) }
func (s *spare) Gone(Outcome)                      { s.spares.remove(s.keeper) }
