package job

import (
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
)

// Effects is what an event makes necessary. It is valid until the next Step.
type Effects struct {
	// These are to be carried out once.
	Orders    []Order
	Reports   []msg.Report     // of a [Joiner], for its server
	Letters   []msg.Letter     // for the name server
	Storage   []msg.Journaled  // requests for package journal/store, to be done in order; each is followed by [Stored]
	Notices   []string         // lines for the user
	Log       []eventlog.Entry // only if [spec.Watch] wants them
	Overviews []Overview       // that have been [Asked] for
	ReadStdin bool             // read one more piece
	// MissingNotice is the entry of Notices that lists the ranks that have not come, or "".
	MissingNotice string
	// Restarting says that the nodes so far are done, and that new ones will take their indexes.
	Restarting bool

	// These hold until a later step changes them.
	Wake        time.Time     // when to send Woken; zero for never
	Stdin       StdinProgress // with Restarting, that of the attempt that has ended
	WantsKeys   bool          // an interactive rank is running
	Interrupted bool          // SIGINT is what has ended the job
	Urgency     Urgency
	Done        bool // every node is done; only a fault or a signal can still change Status
	Status      int
	Cause       string // of the status
}

// An Order is addressed to the node with that index in the plan.
type Order struct {
	Node  int
	Order msg.Order
}

// Urgency says how long output may wait for its reader.
type Urgency int

// The degrees of urgency.
const (
	Patient   Urgency = iota // for ever
	Impatient                // as long as the reader takes some
	Immediate                // no longer
)

// A step gives the parts of a job the time, and gathers their effects.
type step struct {
	now      time.Time
	effects  Effects
	keepsLog bool
}

// begin forgets the effects that the last step's caller has carried out.
func (s *step) begin(now time.Time) {
	last := s.effects
	clear(last.Orders)
	s.now = now
	s.effects = Effects{Orders: last.Orders[:0], Interrupted: last.Interrupted, Urgency: last.Urgency, Done: last.Done}
}

func (s *step) notify(lines ...string) { s.effects.Notices = append(s.effects.Notices, lines...) }

// log adds a line to -events. A caller that comes often looks at keepsLog first, and so allocates no entry in vain.
func (s *step) log(entry eventlog.Entry) {
	if s.keepsLog {
		s.effects.Log = append(s.effects.Log, entry)
	}
}

func (s *step) hurry(urgency Urgency) { s.effects.Urgency = max(s.effects.Urgency, urgency) }
