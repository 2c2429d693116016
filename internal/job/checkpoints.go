package job

import (
	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// checkpoints signals the ranks to save their state, at each -checkpoint-interval.
//
// The signal kills a rank that has yet to catch it. So the interval starts anew whenever a process does.
type checkpoints struct {
	spec    *spec.Job
	step    *step
	alarms  *alarms
	nodes   *nodeTable
	verdict *verdict

	next     alarm
	isPaused bool // some ranks are held before their first instruction
}

// beginIfReady waits for the whole first group to start, and for an MPI program to be in MPI_Init.
func (c *checkpoints) beginIfReady(g *group) {
	if g.index == 0 && g.launching == 0 && (g.mpi == spec.NoMPI || g.inits == len(g.ranks)) {
		c.restartInterval()
	}
}

func (c *checkpoints) restartInterval() {
	interval := c.spec.Recovery.CheckpointInterval
	if interval == 0 {
		return
	}
	c.alarms.setAfter(&c.next, interval, func() {
		if c.verdict.phase == running && !c.isPaused {
			c.signalRanks()
			c.restartInterval()
		}
	})
}

func (c *checkpoints) pause() { c.isPaused = true }

func (c *checkpoints) resume() {
	c.isPaused = false
	c.restartInterval()
}

// isPossible reports whether there is a checkpoint signal, and the ranks can have caught it.
func (c *checkpoints) isPossible() bool { return c.spec.Recovery.CheckpointSignal != 0 && !c.isPaused }

func (c *checkpoints) signalRanks() {
	signal := c.spec.Recovery.CheckpointSignal
	c.step.log(eventlog.Checkpoint{Signal: signalName(signal)})
	c.nodes.orderAll(msg.Forward{Signal: signal})
}
