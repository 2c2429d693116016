package job

import (
	"time"

	"github.com/muster/muster/internal/msg"
)

// stallTime is how long a barrier stands before the user is told of it.
const stallTime = time.Minute

// A stallWatch tells the user once of each barrier that has stood for stallTime. It looks only when one can have come of
// age, so that barriers themselves cost nothing more.
type stallWatch struct {
	alarms   *alarms
	verdict  *verdict
	barriers *barriers
	probes   *probes
	nextLook alarm
}

func watchForStalls(alarms *alarms, verdict *verdict, barriers *barriers, probes *probes) {
	w := &stallWatch{alarms: alarms, verdict: verdict, barriers: barriers, probes: probes}
	alarms.setAfter(&w.nextLook, stallTime, w.look)
}

func (w *stallWatch) look() {
	if w.verdict.phase == running {
		w.alarms.setAfter(&w.nextLook, stallTime, w.look)
		w.probes.ask(msg.Waits, w.tell)
	}
}

func (w *stallWatch) tell(overview Overview) {
	if w.verdict.phase != running {
		return
	}
	step := w.alarms.step
	for _, b := range overview.Barriers {
		comesOfAge := step.now.Add(stallTime - b.stood)
		switch {
		case b.stood < stallTime && comesOfAge.Before(w.nextLook.at):
			w.alarms.set(&w.nextLook, comesOfAge, w.look)
		case b.stood >= stallTime && !w.barriers.stalled[b.id]:
			w.barriers.stalled[b.id] = true
			step.notify(b.Text)
		}
	}
}
