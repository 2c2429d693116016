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
// Invariant: restarts never exceeds -max-restarts. No attempt has a rank on a host that an earlier one has lost, and none
// begins while a rank of an earlier one may still run.
type recovery struct {
	spec    *spec.Job
	plan    *place.Plan
	step    *step
	markers markers

	restarts  int          // of the job and of ranks
	attempts  int          // that have ended
	lostHosts map[int]bool // by the index of their nodes
	shutdowns []shutdown   // of the present attempt
	allDeadAt time.Time    // from when no lost host can have a rank left
	suspended string       // a lost host for which no such time is known, or ""
}

// A shutdown is a host whose agent has had a signal. That is held against it only if mpiexec does not get one too.
type shutdown struct {
	node  *node
	cause string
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
	if !rc.lostHosts[n.index] {
		rc.lostHosts[n.index] = true
		rc.step.log(eventlog.HostLost{Host: n.host, Cause: cause})
	}
}

func (rc *recovery) expectShutdown(n *node, cause string) {
	rc.shutdowns = append(rc.shutdowns, shutdown{n, cause})
}

// awaitRanks keeps the next attempt back for as long as the ranks of a lost host may still run.
func (rc *recovery) awaitRanks(n *node, lost Lost) {
	if lost.IsSuspended {
		rc.suspended = n.host
	}
	if deadAt := rc.step.now.Add(lost.TimeToLive); deadAt.After(rc.allDeadAt) {
		rc.allDeadAt = deadAt
	}
}

// slotsLeft is [spec.Job.Slots] without the hosts that are lost.
func (rc *recovery) slotsLeft() int {
	slots := rc.spec.Slots
	for index := range rc.lostHosts {
		if slices.ContainsFunc(rc.spec.Hosts, func(listed spec.Host) bool { return listed.Name == rc.plan.Hosts[index].Name }) {
			slots -= rc.plan.Hosts[index].Slots
		}
	}
	return max(slots, 0)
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
	if rc.suspended != "" {
		rc.step.notify("cannot restart: the ranks on " + rc.suspended + " are suspended and out of reach, and may run again at any time")
		return 0, false
	}
	for _, s := range rc.shutdowns {
		rc.loseHost(s.node, s.cause)
	}
	rc.shutdowns = nil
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
	pause, why := rc.pauseUntilAllDead(pauseBefore(rc.restarts))
	rc.step.log(eventlog.Restart{Count: rc.restarts, Cause: v.cause})
	rc.step.notify("restarting the job" + without + rc.whenAndWhich(pause) + why)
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

// moveRanks spends a restart if it is to, and returns how long to wait.
func (rc *recovery) moveRanks(cause string, hosts []string, spendsRestart bool) time.Duration {
	if spendsRestart {
		rc.restarts++
		rc.step.log(eventlog.Restart{Count: rc.restarts, Cause: cause})
	}
	pause, why := rc.pauseUntilAllDead(pauseStep)
	rc.step.notify(fmt.Sprintf("%s; restarting its ranks on %.300s%s%s", cause, strings.Join(hosts, ", "), rc.whenAndWhich(pause), why))
	return pause
}

// pauseUntilAllDead lengthens a pause until no lost host can have a rank left, and then says so for the end of a line.
func (rc *recovery) pauseUntilAllDead(least time.Duration) (pause time.Duration, why string) {
	if untilDead := rc.allDeadAt.Sub(rc.step.now); untilDead > least {
		return (untilDead + pauseStep).Truncate(pauseStep), ", when no rank can be left on a lost host"
	}
	return least, ""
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
