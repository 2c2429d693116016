package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// recordExit keeps how a rank has ended, for the verdict, -status, -events and -print-all-exitcodes.
func (rr *rankReports) recordExit(r *rank, report msg.Exited) {
	r.exit = exit{report.Code, report.Signal, report.Unseen, report.OutOfMemory}
	r.cpu, r.peakMemory = report.CPU, report.PeakMemory
	if rr.spec.PrintExitCodes {
		rr.exits.add(r)
	}
	if !rr.step.keepsLog {
		return
	}
	entry := eventlog.RankExit{
		RankStart: rr.startEntry(r), Status: r.exit.status(),
		WallSeconds: seconds(rr.step.now.Sub(r.began)), CPUSeconds: seconds(r.cpu), PeakMemory: r.peakMemory,
	}
	if r.exit.signal != 0 {
		entry.Signal = signalName(r.exit.signal)
	}
	rr.step.log(entry)
}

func (rr *rankReports) startEntry(r *rank) eventlog.RankStart {
	return eventlog.RankStart{Rank: r.number, Group: r.group.index, Host: r.host(), PID: r.pid, Restarts: rr.recovery.attempts + r.start}
}

// An exitTable lists how each rank ended, with like ranks together.
type exitTable map[exitKind][]int

type exitKind struct {
	group int
	exit  exit
}

func (t exitTable) add(r *rank) {
	kind := exitKind{r.group.index, r.exit}
	t[kind] = append(t[kind], r.number)
}

func (t exitTable) lines() (lines []string) {
	for _, ranks := range t {
		slices.Sort(ranks)
	}
	byFirstRank := func(a, b exitKind) int { return cmp.Or(a.group-b.group, t[a][0]-t[b][0]) }
	for _, kind := range slices.SortedFunc(maps.Keys(t), byFirstRank) {
		who := "rank " + spec.Ranges(t[kind]) // in full, unlike NameRanks
		if len(t[kind]) > 1 {
			who = "ranks " + spec.Ranges(t[kind])
		}
		if kind.group > 0 {
			who += fmt.Sprintf(" of spawned group %d", kind.group)
		}
		line := fmt.Sprintf("%s: status %d", who, kind.exit.status())
		if kind.exit.signal != 0 {
			line += " (" + signalName(kind.exit.signal) + ")"
		}
		lines = append(lines, line)
	}
	return lines
}
