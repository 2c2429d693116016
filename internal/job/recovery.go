package job

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
)

// Each restart waits one step longer than the last, so that a fault that passes gets time to.
const (
	pauseStep    = 200 * time.Millisecond
	longestPause = 30 * time.Second
)

func pauseBefore(restart int) time.Duration {
	return min(time.Duration(restart)*pauseStep, longestPause)
}

// A recovery spends a job's restarts, and remembers what one attempt must know of the earlier ones.
//
// Invariant: restarts never exceeds -max-restarts, and no attempt has a rank on a host that an earlier one has lost.
type recovery struct {
	spec    *spec.Job
	plan    *place.Plan
	step    *step
	markers markers

	restarts  int          // of the job and of ranks
	attempts  int          // that have ended
	lostHosts map[int]bool // by the index of their nodes
}

func newRecovery(what *spec.Job, plan *place.Plan, step *step, jobName string) *recovery {
	return &recovery{spec: what, plan: plan, step: step, markers: markers{spec: what, plan: plan, jobName: jobName}, lostHosts: map[int]bool{}}
}

// suffix tells the present attempt's names from those of the others.
func (rc *recovery) suffix() string {
	if rc.attempts == 0 {
		return ""
	}
	return "r" + strconv.Itoa(rc.attempts)
}

func (rc *recovery) loseHost(n *node, cause string) {
	rc.lostHosts[n.index] = true
	rc.step.log(eventlog.HostLost{Host: n.host, Cause: cause})
}

func (rc *recovery) hasRestartsLeft() bool { return rc.restarts < rc.spec.Recovery.MaxRestarts }

func (rc *recovery) mayRestartRanks(v *verdict) bool {
	return rc.spec.Node.RestartsRanks && rc.hasRestartsLeft() && !v.isFinal
}

// mayRestartJob reports whether another attempt would follow if this one failed.
func (rc *recovery) mayRestartJob(v *verdict) bool {
	return !rc.spec.Node.RestartsRanks && rc.hasRestartsLeft() && !v.isFinal
}

// willRestartJob reports whether another attempt is to follow, as far as is known yet.
func (rc *recovery) willRestartJob(v *verdict) bool { return v.status != 0 && rc.mayRestartJob(v) }

// restartJob is for the end of an attempt. If another is to follow, it moves the ranks of lost hosts, and returns how long to wait.
func (rc *recovery) restartJob(v *verdict, nodes *nodeTable) (pause time.Duration, restarts bool) {
	if !rc.willRestartJob(v) {
		if rc.restarts > 0 && !rc.hasRestartsLeft() && v.status != 0 && !v.isFinal {
			rc.step.notify("giving up after " + count(rc.restarts, "restart"))
		}
		return 0, false
	}
	without := ""
	if len(rc.lostHosts) > 0 {
		without = " without " + rc.nameLostHosts(nodes)
		if homeless := rc.plan.LeaveOut(rc.lostHosts, rc.spec.Apps); homeless > 0 {
			rc.step.notify(fmt.Sprintf("cannot restart%s: the host list has no unused slot for %s", without, count(homeless, "rank")))
			return 0, false
		}
	}
	rc.restarts++
	rc.attempts++
	pause = pauseBefore(rc.restarts)
	rc.step.log(eventlog.Restart{Count: rc.restarts, Cause: v.cause})
	rc.step.notify("restarting the job" + without + rc.whenAndWhich(pause))
	return pause, true
}

// restartRank spends a restart on a rank that is about to have its next start, and returns how long to wait.
func (rc *recovery) restartRank(next msg.Proc, cause string) (pause time.Duration) {
	rc.restarts++
	pause = pauseBefore(next.Start)
	rc.step.log(eventlog.Restart{Count: rc.restarts, Rank: &next.Rank, Group: &next.Group, Cause: cause})
	rc.step.notify(cause + "; restarting it" + rc.whenAndWhich(pause))
	return pause
}

func (rc *recovery) whenAndWhich(pause time.Duration) string {
	return fmt.Sprintf(" in %v (restart %d of %d)", pause, rc.restarts, rc.spec.Recovery.MaxRestarts)
}

func (rc *recovery) nameLostHosts(nodes *nodeTable) string {
	var hosts []string
	for _, index := range slices.Sorted(maps.Keys(rc.lostHosts)) {
		hosts = append(hosts, nodes.all[index].host)
	}
	return fmt.Sprintf("%.300s", strings.Join(hosts, ", "))
}
