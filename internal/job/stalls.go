package job

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
)

// These say how long a barrier stands before the user is told of it.
const (
	stallTimeAtTerminal = time.Minute
	stallTimeInLog      = 5 * time.Minute
)

// A stallWatch tells the user of barriers that have stood for stallTime: a terminal once of each, and a log only of the
// first. It looks only when one can have come of age, so that barriers themselves cost nothing more.
//
// Invariant: looks are at most stallTime apart. So between two rounds of a barrier that both stall, a look finds it gone
// or young, which is the only sign of that if the barrier never leaves its node.
type stallWatch struct {
	audience  spec.Audience
	stallTime time.Duration
	alarms    *alarms
	verdict   *verdict
	probes    *probes

	nextLook alarm
	told     map[msg.BarrierID]bool // those whose present round the user has been told of
}

func watchForStalls(audience spec.Audience, alarms *alarms, verdict *verdict, probes *probes) {
	w := &stallWatch{audience: audience, stallTime: stallTimeAtTerminal, alarms: alarms, verdict: verdict, probes: probes}
	if audience == spec.InLog {
		w.stallTime = stallTimeInLog
	}
	alarms.setAfter(&w.nextLook, w.stallTime, w.look)
}

func (w *stallWatch) look() {
	if w.verdict.phase == running {
		w.alarms.setAfter(&w.nextLook, w.stallTime, w.look)
		w.probes.ask(msg.Waits, w.tell)
	}
}

func (w *stallWatch) tell(overview Overview) {
	if w.verdict.phase != running || !w.nextLook.isSet() { // A log may have been told while this probe was out.
		return
	}
	var stalled []BarrierOverview
	for _, b := range overview.Barriers {
		comesOfAge := w.alarms.step.now.Add(w.stallTime - b.stood)
		if b.stood >= w.stallTime {
			stalled = append(stalled, b)
		} else if comesOfAge.Before(w.nextLook.at) {
			w.alarms.set(&w.nextLook, comesOfAge, w.look)
		}
	}
	switch {
	case w.audience == spec.AtTerminal:
		w.tellTerminal(stalled, len(overview.SilentHosts) == 0)
	case len(stalled) > 0:
		w.tellLog(stalled[0])
	}
}

// tellLog ends the watch. Its reader may never have heard of PMI, and would take the barrier for an MPI_Barrier.
func (w *stallWatch) tellLog(b BarrierOverview) {
	w.alarms.step.notify(fmt.Sprintf("%s; this has lasted %v (MPI_Init and MPI_Finalize each have such a barrier)", b.Text, b.stood.Round(time.Second)))
	w.alarms.cancel(&w.nextLook)
}

// tellTerminal forgets the barriers that are no longer stalled, unless they may be on a host that has not answered.
func (w *stallWatch) tellTerminal(stalled []BarrierOverview, haveAllAnswered bool) {
	toldBefore := w.told
	if haveAllAnswered || w.told == nil {
		w.told = map[msg.BarrierID]bool{}
	}
	for _, b := range stalled {
		if !toldBefore[b.id] && !w.told[b.id] {
			w.alarms.step.notify(b.Text)
		}
		w.told[b.id] = true
	}
}
