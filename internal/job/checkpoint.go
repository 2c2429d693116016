package job

import (
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
)

type checkpoints struct {
	next   time.Time // zero while there is no schedule
	isLast bool      // the ranks are saving their state before they are stopped
}

// beginCheckpoints waits for an MPI program to be in MPI_Init, since the signal kills a rank that is still loading.
func (j *Job) beginCheckpoints(g *group) {
	if g.Index == 0 && g.launching == 0 && (!g.linksMPI || g.inits == len(g.ranks)) {
		j.scheduleCheckpoint()
	}
}

// scheduleCheckpoint starts the schedule anew.
func (j *Job) scheduleCheckpoint() {
	if interval := j.spec.Recovery.CheckpointInterval; interval > 0 {
		j.checkpoints.next = j.now.Add(interval)
	}
}

// mindCheckpoints waits for held ranks, which would get the signal before they could catch it.
func (j *Job) mindCheckpoints() {
	if j.phase == running && !j.checkpoints.next.IsZero() && len(j.holding.ranks) == 0 && j.isPast(j.checkpoints.next) {
		j.checkpoint()
		j.scheduleCheckpoint()
		j.isPast(j.checkpoints.next)
	}
}

func (j *Job) checkpoint() {
	j.record(eventlog.Checkpoint{Signal: signalName(j.spec.Recovery.CheckpointSignal)})
	j.orderAll(msg.Forward{Job: j.id, Signal: j.spec.Recovery.CheckpointSignal})
}

// lastCheckpoint reports whether it has taken over the stop for a signal. That signal comes only after the grace period,
// or it would kill a program that catches just the other one.
func (j *Job) lastCheckpoint(reason string, signal syscall.Signal) bool {
	if j.spec.Recovery.CheckpointSignal == 0 || j.live == 0 || len(j.holding.ranks) > 0 {
		return false
	}
	j.notify(fmt.Sprintf("%s; sending %s to %s, and stopping them in %v, or at a second signal",
		reason, signalName(j.spec.Recovery.CheckpointSignal), count(j.live, "rank", "ranks"), j.spec.SignalGrace))
	j.checkpoint()
	j.checkpoints.isLast = true
	j.delay(j.spec.SignalGrace, func() { j.stop(signal, j.spec.Grace) })
	return true
}

// MarkerPrefix starts the names of the files that the job may leave in the checkpoint folder; "" if it leaves none.
func (j *Job) MarkerPrefix() string {
	if j.spec.Node.CheckpointDir == "" || j.spec.Recovery.MaxRestarts == 0 || j.spec.Node.RestartsRanks || len(j.plan.Hosts) == 1 {
		return ""
	}
	return "." + j.baseName + "."
}

// markersFor returns the marker that a share's node leaves, and those of the nodes that its ranks have moved from.
func (j *Job) markersFor(g *group, s *share) (own string, proofs []msg.Marker) {
	prefix := j.MarkerPrefix()
	if prefix == "" || g.Index > 0 {
		return "", nil
	}
	if j.history.homes == nil {
		j.history.homes = slices.Repeat([]int{nowhere}, len(g.ranks))
	}
	for _, number := range s.ranks {
		if home := j.history.homes[number]; home != nowhere && home != s.node {
			proofs = append(proofs, msg.Marker{Name: prefix + strconv.Itoa(home), Host: j.nodes[home].host})
		}
	}
	return prefix + strconv.Itoa(s.node), slices.Compact(proofs)
}

func (j *Job) noteHome(g *group, number int) {
	if g.Index == 0 && j.history.homes != nil {
		j.history.homes[number] = g.ranks[number].node
	}
}

func (j *Job) removeMarkersIfLast() {
	if prefix := j.MarkerPrefix(); prefix != "" && !j.willRestart() {
		j.orderAll(msg.RemoveMarkers{Job: j.id, Prefix: prefix})
	}
}
