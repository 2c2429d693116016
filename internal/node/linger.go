package node

import (
	"time"

	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/streams"
)

const (
	// surveyPeriod is how often a lingering node looks for the processes that it waits for.
	surveyPeriod = time.Second
	// lingerNotice is how long it waits before it reports them.
	lingerNotice = 3 * time.Second
	// lingerBytes is how much output a slow reader may stretch the wait for, beyond its bound.
	lingerBytes = 16 << 20
)

// A linger is a node's wait for the processes that hold the stdout or stderr of ranks that have exited.
type linger struct {
	loop      loop.Loop
	output    *streams.Output
	inspector Inspector
	report    func(msg.Report)
	bound     time.Duration
	then      func(holders msg.Processes) // is called once, unless the wait is cancelled

	timer       loop.Timer
	waited      time.Duration // is counted in periods, and so leaves out the time for which this process was suspended
	hasReported bool
	lastByte    int // of the output that a slow reader is waited for; 0 until the bound has passed
	isOver      bool
}

func (l *linger) begin() {
	if l.output.HasEnded() {
		l.end(msg.Processes{})
	} else {
		l.wait(min(surveyPeriod, l.bound))
	}
}

func (l *linger) cancel() {
	l.isOver = true
	l.timer.Stop()
}

func (l *linger) end(holders msg.Processes) {
	l.cancel()
	l.then(holders)
}

func (l *linger) wait(period time.Duration) {
	wasStalled, stalls := l.output.IsStalled(), l.output.Stalls()
	l.timer = l.loop.After(period, func() {
		l.waited += period
		l.survey(func(holders msg.Processes) { l.heldBy(holders, wasStalled || l.output.Stalls() > stalls) })
	})
}

// survey ends the wait if nothing holds the output, and otherwise calls held.
func (l *linger) survey(held func(holders msg.Processes)) {
	pipes, terminals := l.output.StillWritable()
	if len(pipes)+len(terminals) == 0 {
		l.end(msg.Processes{})
		return
	}
	l.inspector.FindWriters(append(pipes, terminals...), func(writers msg.Processes) {
		// A pipe that has a writer is held, even if that is another user's process. A terminal is also kept open by a
		// daemon that only has it as its stdin.
		pipes, _ := l.output.StillWritable()
		switch {
		case l.isOver:
		case writers.Count > 0:
			held(writers)
		case len(pipes) > 0:
			held(msg.Processes{Count: 1})
		default:
			l.end(msg.Processes{})
		}
	})
}

// heldBy decides whether to wait on. If the reader was slow in the last period, the delay is not the holders' fault.
func (l *linger) heldBy(holders msg.Processes, readerWasSlow bool) {
	if l.waited < l.bound {
		if l.waited >= lingerNotice && !l.hasReported {
			l.hasReported = true
			l.report(msg.Lingering{Holders: holders})
		}
		l.wait(min(surveyPeriod, l.bound-l.waited))
		return
	}
	if l.lastByte == 0 {
		l.lastByte = l.output.Total() + lingerBytes
	}
	if readerWasSlow && l.output.Total() < l.lastByte {
		l.wait(surveyPeriod)
	} else {
		l.end(holders)
	}
}
