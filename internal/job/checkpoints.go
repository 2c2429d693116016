package job

import (
	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// checkpoints has the ranks signalled to save their state, at each -checkpoint-interval and before a stop. The signal would
// kill a rank that has yet to catch it, so its node holds it back for that rank.
type checkpoints struct {
	spec    *spec.Job
	step    *step
	alarms  *alarms
	nodes   *nodeTable
	verdict *verdict

	next           alarm
	isLastUnderWay bool // The ranks have had their last signal, and have not been told to stop.
	isPaused       bool // some ranks are held before their first instruction
}

// beginIfReady waits for the whole first group to start, and for an MPI program to be in MPI_Init.
func (c *checkpoints) beginIfReady(g *group) {
	if g.index == 0 && g.launching == 0 && (g.mpi == spec.NoMPI || g.inits == len(g.ranks)) {
		c.restartInterval()
	}
}

func (c *checkpoints) restartInterval() {
	interval := c.spec.Recovery.CheckpointInterval
	if interval == 0 || c.spec.Recovery.CheckpointSignal == 0 {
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
	how := c.spec.Recovery
	c.step.log(eventlog.Checkpoint{Signal: signalName(how.CheckpointSignal)})
	c.nodes.orderAll(msg.Checkpoint{Signal: how.CheckpointSignal, Interval: how.CheckpointInterval, IsLast: c.isLastUnderWay})
}
