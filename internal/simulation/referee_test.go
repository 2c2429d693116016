package simulation

import (
	"slices"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// A referee works out the verdict from what the job has been told, by the rules in docs/recovery.md.
type referee struct {
	what     spec.Job
	lost     map[int]bool
	restarts int
	attemptNotes
}

type attemptNotes struct {
	signs    []*sign // as they came
	started  []int   // nodes
	finished int     // ranks that have exited with 0
	stopping bool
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
		wasCutShort := r.stopping && !slices.Contains(r.started, event.Node) // The stop may have ended its login.
		if !event.Behind && !wasCutShort {
			r.lost[event.Node] = true
		}
		r.signs = append(r.signs, &sign{proc: msg.Proc{Rank: -1}, status: msg.StatusInternal})
	case job.Reported:
		switch report := event.Report.(type) {
		case msg.Started:
			r.started = append(r.started, event.Node)
			for _, s := range r.signs {
				s.replaced = s.replaced || s.proc.Rank == report.Rank
			}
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

// judgeStep checks what must hold after each step of the job.
func (w *world) judgeStep(effects job.Effects) {
	r := w.referee
	if slices.Contains(effects.Log, eventlog.Entry(eventlog.BarrierPassed{})) && r.awaitsSuccessor() {
		w.fail("a barrier has not waited for a rank that is to start again")
	}
	startsRanks := false
	for _, order := range effects.Orders {
		switch order.Order.(type) {
		case msg.Stop:
			r.stopping = true
		case msg.Launch, msg.RestartRank:
			startsRanks = true
			if r.lost[order.Node] {
				w.fail("ranks are started on node %d, which is lost", order.Node)
			}
		}
	}
	if startsRanks {
		if left := len(w.livingRanks()); left > 0 && !w.what.Node.RestartsRanks {
			w.fail("an attempt begins while %d ranks of the last are left", left)
		}
		w.planKills()
	}
	isOver := effects.Restarting || (effects.Done && !w.driver.Latest().Done)
	if isOver && effects.Restarting != r.wantsRestart() {
		w.fail("restarting is %v", effects.Restarting)
	}
	if effects.Restarting {
		r.attemptNotes = attemptNotes{}
		r.restarts++
	}
}

// judgeEnd checks what must hold when nothing more can happen.
func (w *world) judgeEnd() {
	r, end := w.referee, w.driver.Latest()
	mustFinish, size := 0, w.what.Apps[0].Ranks
	if r.status() == 0 {
		mustFinish = size
	} else if w.what.Survive && len(r.lost) == 0 {
		mustFinish = size - len(r.signs)
	}
	switch {
	case !end.Done:
		w.fail("the job hangs")
	case len(w.livingRanks())+len(w.livingAgents()) > 0:
		w.fail("%d ranks and %d agents are left", len(w.livingRanks()), len(w.livingAgents()))
	case end.Status != r.status():
		w.fail("status %d, want %d", end.Status, r.status())
	case r.finished < mustFinish:
		w.fail("%d ranks have finished, want %d", r.finished, mustFinish)
	case len(r.lost) == 0 && w.bytesDelivered != w.bytesWritten:
		w.fail("%d bytes of %d are delivered", w.bytesDelivered, w.bytesWritten)
	}
}
