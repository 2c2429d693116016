package job

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/eventlog"
)

// Each restart waits one step longer than the last, so that a fault that passes gets time to.
const (
	pauseStep    = 200 * time.Millisecond
	longestPause = 30 * time.Second
)

func pauseBefore(restart int) time.Duration {
	return min(time.Duration(restart)*pauseStep, longestPause)
}

// history is what outlasts an attempt.
type history struct {
	restarts int          // of the job and of ranks
	attempts int          // that have ended
	isFinal  bool         // something has happened that a restart would not mend
	lost     map[int]bool // by node
	homes    []int        // for each first rank, the last node that it ran on; only if markers are used
	resumeAt time.Time
}

func (h *history) lose(node int) {
	if h.lost == nil {
		h.lost = map[int]bool{}
	}
	h.lost[node] = true
}

// suffix tells an attempt's names from those of the others.
func (h *history) suffix() string {
	if h.attempts == 0 {
		return ""
	}
	return "r" + strconv.Itoa(h.attempts)
}

// Restarts returns how often the job or its ranks have started again.
func (j *Job) Restarts() int { return j.history.restarts }

func (j *Job) hasRestartsLeft() bool {
	return j.history.restarts < j.spec.Recovery.MaxRestarts && !j.history.isFinal
}

// willRestart reports whether another attempt is to follow, as far as is known yet.
func (j *Job) willRestart() bool {
	return j.hasRestartsLeft() && !j.spec.Node.RestartsRanks && j.effects.Status != 0
}

// restarts is for the end of an attempt, and reports whether another follows.
func (j *Job) restarts() bool {
	h := &j.history
	if !j.willRestart() {
		if h.restarts > 0 && !h.isFinal && j.effects.Status != 0 && !j.hasRestartsLeft() {
			j.notify("giving up after " + count(h.restarts, "restart", "restarts"))
		}
		return false
	}
	without := ""
	if len(h.lost) > 0 {
		without = " without " + j.lostHosts()
		if homeless := j.plan.LeaveOut(h.lost, j.spec.Apps); homeless > 0 {
			j.notify(fmt.Sprintf("cannot restart%s: the host list has no unused slot for %s", without, count(homeless, "rank", "ranks")))
			return false
		}
	}
	h.restarts++
	h.attempts++
	h.resumeAt = j.now.Add(pauseBefore(h.restarts))
	j.record(eventlog.Restart{Count: h.restarts, Cause: j.effects.Cause})
	j.notify("restarting the job" + without + j.whenAndWhich(pauseBefore(h.restarts)))

	j.Close()
	j.newAttempt(j.id+1<<32, j.baseName+h.suffix())
	j.phase, j.effects.Status, j.effects.Cause, j.effects.Restarting = pausing, 0, "", true
	j.isPast(h.resumeAt)
	return true
}

func (j *Job) whenAndWhich(pause time.Duration) string {
	return fmt.Sprintf(" in %v (restart %d of %d)", pause, j.history.restarts, j.spec.Recovery.MaxRestarts)
}

func (j *Job) lostHosts() string {
	var names []string
	for _, node := range slices.Sorted(maps.Keys(j.history.lost)) {
		names = append(names, j.nodes[node].host)
	}
	return fmt.Sprintf("%.300s", strings.Join(names, ", "))
}

func (j *Job) mindRestarts() {
	if j.phase == pausing && j.isPast(j.history.resumeAt) {
		j.phase = running
		j.begin()
	}
	j.mindRevivals()
	j.mindHeld()
}
