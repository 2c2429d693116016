package job

import (
	"strings"
	"time"

	"github.com/muster/muster/internal/msg"
)

// lossesDelay is how long the line about a loss waits for others of its kind.
const lossesDelay = 200 * time.Millisecond

// A lossKind says what has been lost. The losses of one kind share a line.
type lossKind uint8

const (
	lostHost lossKind = iota
	lostSave          // A rank has died while it was to save its work.
	lostFile          // A file takes no more output.
	lossKinds
)

type loss struct {
	kind    lossKind
	subject string // the host, the rank or the file
	cause   string // a whole line about it
	// isMinor marks a host that was never reached, and so has lost nothing. It matters only to a later attempt.
	isMinor bool
}

// losses sees that the user is told of every loss, also of one that is not why the job has stopped. Without that, a save
// that a lost host never finished would look whole.
//
// Invariant: by the end of its attempt each loss has been named in one line, and the status is not 0.
type losses struct {
	step    *step
	alarms  *alarms
	verdict *verdict
	sequel  sequel

	untold []loss
	next   alarm
}

func (ls *losses) add(l loss) { ls.untold = append(ls.untold, l) }

// settle waits for the stop, since until then any loss may become the verdict, which has a line of its own.
func (ls *losses) settle() {
	if len(ls.untold) == 0 || ls.verdict.phase != stopping {
		return
	}
	if ls.verdict.status == 0 { // A rank has aborted the job with code 0.
		ls.verdict.status = msg.StatusInternal
	}
	if !ls.next.isSet() {
		ls.alarms.setAfter(&ls.next, lossesDelay, ls.tell)
	}
}

// tell is also for the end of the attempt.
func (ls *losses) tell() {
	ls.alarms.cancel(&ls.next)
	var byKind [lossKinds][]loss
	for _, l := range ls.untold {
		if l.cause != "" && l.cause != ls.verdict.cause && (!l.isMinor || ls.sequel.willRestart()) {
			byKind[l.kind] = append(byKind[l.kind], l)
		}
	}
	ls.untold = nil
	for _, alike := range byKind {
		ls.tellOf(alike)
	}
}

func (ls *losses) tellOf(alike []loss) {
	if len(alike) == 0 {
		return
	}
	line := alike[0].cause
	if len(alike) > 1 {
		var others []string
		for _, l := range alike[1:] {
			others = append(others, l.subject)
		}
		line += "; likewise " + strings.Join(others, ", ")
	}
	ls.step.notify(line)
}
