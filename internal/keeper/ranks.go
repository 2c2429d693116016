package keeper

import (
	"sync"

	"github.com/muster/muster/internal/sys"
)

// A rankTable is all that the forker, the reaper and the killer share: which ranks are being forked, and which are alive.
//
// A rank enters the table only once the node has been told of its start, and leaves it once. So the node hears of each
// exit exactly once, and after the start, even if the reaper collects a rank before its forker has learnt its process id.
type rankTable struct {
	pending sync.WaitGroup // counts the starts that have been ordered and not yet finished

	mutex   sync.Mutex
	changed sync.Cond // announces the end of a fork, and a new stage
	stage   stage
	byPID   map[int]liveRank
	pids    map[ID]int
	forking map[ID]bool
	forks   int                // counts those that have finished, whether or not they worked
	early   map[int]sys.Change // has the processes that were reaped during a fork, since one may be its child
}

type liveRank struct {
	id          ID
	replaceable bool // see [Program]
}

type stage int

const (
	open    stage = iota
	closing       // no fork may begin, but some may be under way
	closed        // no rank will ever be added
)

func newRankTable() *rankTable {
	t := &rankTable{byPID: map[int]liveRank{}, pids: map[ID]int{}, forking: map[ID]bool{}, early: map[int]sys.Change{}}
	t.changed.L = &t.mutex
	return t
}

// beginFork reports whether ranks are still wanted. If they are, endFork must follow.
func (t *rankTable) beginFork(id ID) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.stage != open {
		return false
	}
	t.forking[id] = true
	return true
}

// endFork adds a rank, unless its pid is 0 because it did not start. If it has been reaped already, endFork returns its
// exit instead, for the caller to report.
func (t *rankTable) endFork(r liveRank, pid int) (exit sys.Change, hasExited bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	exit, hasExited = t.early[pid]
	delete(t.early, pid)
	if pid != 0 && !hasExited {
		t.byPID[pid] = r
		t.pids[r.id] = pid
	}
	delete(t.forking, r.id)
	if len(t.forking) == 0 {
		clear(t.early) // they were orphans, whose numbers may come round again
	}
	t.forks++
	t.changed.Broadcast()
	return exit, hasExited
}

// remove takes in the exit of any process, and returns the rank that it was. It reports false for an orphan, and for a
// rank whose exit endFork is going to return.
func (t *rankTable) remove(exit sys.Change) (r liveRank, isRank bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	r, isRank = t.byPID[exit.PID]
	if isRank {
		delete(t.byPID, exit.PID)
		delete(t.pids, r.id)
	} else if len(t.forking) > 0 {
		t.early[exit.PID] = exit
	}
	return r, isRank
}

// idOf returns 0 for a process that is no rank. It waits for any fork that may have made that process.
func (t *rankTable) idOf(pid int) ID {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for t.byPID[pid].id == 0 && len(t.forking) > 0 {
		t.changed.Wait()
	}
	return t.byPID[pid].id
}

// withPID calls use if a rank is alive. It waits for the rank's fork, since the node can answer the notice of a start
// before that has ended.
func (t *rankTable) withPID(id ID, use func(pid int)) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for t.forking[id] {
		t.changed.Wait()
	}
	if pid, isAlive := t.pids[id]; isAlive {
		use(pid)
	}
}

// eachPID calls use for each rank that is alive.
func (t *rankTable) eachPID(use func(pid int)) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for pid := range t.byPID {
		use(pid)
	}
}

// close drops the starts that have not begun, and waits for the others.
func (t *rankTable) close() {
	t.advance(closing)
	t.pending.Wait()
	t.advance(closed)
}

func (t *rankTable) advance(to stage) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.stage = max(t.stage, to)
	t.changed.Broadcast()
}

// progress returns the stage, and a count for awaitFork.
func (t *rankTable) progress() (_ stage, forks int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.stage, t.forks
}

// awaitFork returns when a fork has finished since progress gave that count, or when none ever will.
func (t *rankTable) awaitFork(forks int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for t.forks == forks && t.stage != closed {
		t.changed.Wait()
	}
}
