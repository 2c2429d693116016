package soak

import (
	"math/rand/v2"
	"time"

	"github.com/muster/muster/internal/testenv"
)

// linesPastAllBuffers is a batch of 2.5 MB. A node's credit and mpiexec's backlog hold less than half of that.
const linesPastAllBuffers = 6000

// readerLast checks that one slow reader slows only those who write to it. It needs a named pipe for each rank.
var readerLast = &mishapKind{name: "reader waits for the others", class: isHarmless, strike: (*mix).readLast}

// maybeReadLast puts readerLast in the place of a mishap. It strikes at once, before the ranks have written.
func (m *mix) maybeReadLast() {
	if !m.isQuick && m.has(ownPipes) && m.chance(4) {
		m.mishaps[0] = mishap{kind: readerLast, rand: rand.New(rand.NewPCG(m.rand.Uint64(), 0))}
		m.rounds = 1
	}
}

// readLast takes nothing from one rank until all the others have written their first batch, which comes before any barrier.
// It gives up if another mishap strikes, since that may rightly hold them up.
func (m *mix) readLast(p mishap) {
	stuckRank := p.below(m.size)
	pipe := m.readers[1+stuckRank]
	pipe.stuck.Lock()
	defer pipe.stuck.Unlock()
	m.noteBlow(p)

	hasGotThrough := func(l *life) bool { return l.rank != stuckRank && !l.isSpawned && l.lines > 0 }
	deadline := time.Now().Add(testenv.Patience / 2)
	for m.sleep(20*time.Millisecond) && m.countBlows() == 1 {
		through := len(m.history().where(hasGotThrough))
		if through >= m.size-1 {
			return
		}
		if time.Now().After(deadline) {
			m.find(slowedByOthers, "while the reader of rank %d is stuck, only %d of %d others can write", stuckRank, through, m.size-1)
			return
		}
	}
}

func (m *mix) countBlows() int {
	m.noting.Lock()
	defer m.noting.Unlock()
	return len(m.blows)
}

// slowReader lets the reader of the ranks' output take about one piece in each pause, until the job ends.
func (m *mix) slowReader(p mishap) {
	r := m.pickReader(p)
	m.noteBlow(p)
	for isRunning := true; isRunning; {
		r.stuck.Lock()
		isRunning = m.sleep(2 * time.Millisecond)
		r.stuck.Unlock()
	}
}

// pickReader returns one that some rank writes to, unless the ranks write to files.
func (m *mix) pickReader(p mishap) *reader {
	if m.has(ownPipes) {
		return pick(p, m.readers[1:]...)
	}
	return m.readers[0]
}
