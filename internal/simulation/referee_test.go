package simulation

import (
	"slices"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A referee works out the verdict from what the job has been told, by the rules in docs/recovery.md. It knows only
// of ranks and agents that are killed.
type referee struct {
	what     spec.Job
	lost     map[int]bool
	restarts int
	attemptNotes
}

type attemptNotes struct {
	hasBegun  bool    // A loss that comes before is one of the last attempt.
	signs     []*sign // as they came
	finished  int     // ranks that have exited with 0
	doneNodes []int   // have nothing left to lose
}

// A sign is the first that the job hears of a failure. Its status may come later, or never.
type sign struct {
	proc     msg.Proc
	status   int
	replaced bool // its rank has started again
}

func (r *referee) hear(event job.Event) {
	switch event := event.(type) {
	case job.Lost:
		if event.Blame == job.NoLoss {
			return
		}
		if event.Blame == job.BlameHost {
			r.lost[event.Node] = true
		}
		if r.hasBegun && !slices.Contains(r.doneNodes, event.Node) {
			r.signs = append(r.signs, &sign{proc: msg.Proc{Rank: -1}, status: msg.StatusInternal})
		}
	case job.Reported:
		switch report := event.Report.(type) {
		case msg.Started:
			for _, s := range r.signs {
				s.replaced = s.replaced || s.proc.Rank == report.Rank
			}
		case msg.Done:
			r.doneNodes = append(r.doneNodes, event.Node)
		case msg.Disconnected:
			r.signs = append(r.signs, &sign{proc: report.Proc})
		case msg.Exited:
			if at := slices.IndexFunc(r.signs, func(s *sign) bool { return s.proc == report.Proc }); at >= 0 {
				r.signs[at].status = report.Status()
			} else if report.Status() != 0 {
				r.signs = append(r.signs, &sign{proc: report.Proc, status: report.Status()})
			} else {
				r.finished++
			}
		}
	}
}

// status is that of the attempt's first failure that no restart of a rank could mend.
func (r *referee) status() int {
	mendable := 0
	if r.what.Node.RestartsRanks {
		mendable = r.what.Recovery.MaxRestarts
	}
	for _, s := range r.signs {
		switch {
		case s.status == 0:
		case s.status == msg.StatusInternal || mendable == 0:
			return s.status
		default:
			mendable--
		}
	}
	return 0
}

// awaitsSuccessor reports whether barriers have to wait for a rank to start again.
func (r *referee) awaitsSuccessor() bool {
	return r.what.Node.RestartsRanks && len(r.lost) == 0 && len(r.signs) <= r.what.Recovery.MaxRestarts &&
		slices.ContainsFunc(r.signs, func(s *sign) bool { return !s.replaced })
}

func (r *referee) wantsRestart() bool {
	slots := 0
	for node, host := range r.what.Hosts {
		if !r.lost[node] {
			slots += host.Slots
		}
	}
	return r.status() != 0 && !r.what.Node.RestartsRanks && r.restarts < r.what.Recovery.MaxRestarts && slots >= r.what.Apps[0].Ranks
}

// judgeStep checks the verdict as far as one step of the job shows it.
func (r *referee) judgeStep(w *world, effects job.Effects) {
	if slices.Contains(effects.Log, eventlog.Entry(eventlog.BarrierPassed{})) && r.awaitsSuccessor() {
		w.breaks(rightVerdict, "a barrier has not waited for a rank that is to start again")
	}
	isOver := effects.Restarting || (effects.Done && !w.latest.Done)
	if isOver && effects.Restarting != r.wantsRestart() {
		w.breaks(rightVerdict, "restarting is %v", effects.Restarting)
	}
	r.hasBegun = r.hasBegun || len(effects.Orders) > 0
	if effects.Restarting {
		r.attemptNotes = attemptNotes{}
		r.restarts++
	}
}

func (r *referee) judgeEnd(w *world) {
	mustFinish := 0
	if r.status() == 0 {
		mustFinish = w.scenario.ranks
	} else if r.what.Node.RunsOn && len(r.lost) == 0 {
		mustFinish = w.scenario.ranks - len(r.signs)
	}
	if w.latest.Status != r.status() {
		w.breaks(rightVerdict, "status %d, want %d", w.latest.Status, r.status())
	}
	if r.finished < mustFinish {
		w.breaks(rightVerdict, "%d ranks have finished, want %d", r.finished, mustFinish)
	}
}
