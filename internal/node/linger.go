package node

import (
	"context"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/sys"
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
	node *Node
	end  func(holders msg.Processes) // the last call; it takes the node to its next stage

	// The time is counted in periods, and so leaves out that for which this process was suspended.
	bound, waited time.Duration
	reported      bool
	lastByte      int // of the output that a slow reader is waited for; 0 until the bound has passed
}

// awaitOutput calls end when nothing holds the ranks' output any more, or else after bound, with what still does.
func (n *Node) awaitOutput(bound time.Duration, end func(holders msg.Processes)) {
	n.ending.stage, n.ending.linger = lingering, &linger{node: n, bound: bound, end: end}
	if len(n.output.open) == 0 {
		end(msg.Processes{})
		return
	}
	n.ending.linger.wait(min(surveyPeriod, bound))
}

func (l *linger) wait(period time.Duration) {
	n := l.node
	n.output.heldUp = n.output.isStalled()
	n.ending.timer = n.IO.After(period, func() {
		l.waited += period
		l.survey()
	})
}

func (l *linger) survey() {
	n := l.node
	pipes, terminals := n.output.stillWritable()
	if len(pipes)+len(terminals) == 0 || n.keeper == nil {
		l.end(msg.Processes{})
		return
	}
	var found []sys.Process
	keeper := n.keeper.PID()
	n.offLoop(surveyPeriod, func(context.Context) { found = writersOf(keeper, append(pipes, terminals...)) }, func() {
		if n.ending.stage != lingering {
			return
		}
		// A pipe that has a writer is held, even if that is another user's process. A terminal is also kept open by a
		// daemon that only has it as its stdin.
		switch pipes, _ := n.output.stillWritable(); {
		case len(found) > 0:
			l.heldBy(msg.Processes{Count: len(found), Name: found[0].Name, PID: found[0].PID})
		case len(pipes) > 0:
			l.heldBy(msg.Processes{Count: 1})
		default:
			l.end(msg.Processes{})
		}
	})
}

func (l *linger) heldBy(holders msg.Processes) {
	n := l.node
	if l.waited < l.bound {
		if l.waited >= lingerNotice && !l.reported {
			l.reported = true
			n.report(msg.Lingering{Holders: holders})
		}
		l.wait(min(surveyPeriod, l.bound-l.waited))
		return
	}
	if l.lastByte == 0 {
		l.lastByte = n.output.total + lingerBytes
	}
	if n.output.heldUp && n.output.total < l.lastByte { // the delay is the reader's, and not theirs
		l.wait(surveyPeriod)
	} else {
		l.end(holders)
	}
}

// writersOf returns the processes below root that have one of the files open as other than their stdin. It blocks.
func writersOf(root int, files []string) (writers []sys.Process) {
	wanted := map[string]bool{}
	for _, file := range files {
		wanted[file] = true
	}
	for _, process := range sys.ReadFamily(nil).Take(root) {
		for fd, file := range sys.OpenFiles(process.PID) {
			if fd > 0 && wanted[file] {
				writers = append(writers, process)
				break
			}
		}
	}
	return writers
}
