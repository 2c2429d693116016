// Package job holds what is true of a whole job: its ranks' states, fences, names, spawns and the verdict.
//
// It is a state machine with no I/O and no clock. [Job.Step] takes an event and the time, and returns what must be done.
package job

import (
	"syscall"
	"time"

	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/kvs"
)

// An Event is something that happens to a job.
type Event interface{ isEvent() }

type (
	// Begin is the first event.
	Begin struct{}
	// Reported brings a report from the node with that index in the plan.
	Reported struct {
		Node   int
		Report msg.Report
	}
	// Joined brings a node that [Job.Admits]. Its index is the number of those that came before it.
	Joined struct{ Request msg.JoinRequest }
	// Lost says that a node cannot be started, or heard from any more.
	Lost struct {
		Node   int
		Cause  string
		Behind bool // see [msg.Lost]
	}
	// Asked wants a [Finding] with that ID, which is not 0.
	Asked struct {
		ID    uint64
		Depth msg.Depth
	}
	// Signalled is a signal sent to mpiexec.
	Signalled struct{ Signal syscall.Signal }
	// Resized gives the new size of mpiexec's terminal.
	Resized struct{ Rows, Columns int }
	// Read brings the piece of stdin that [Effects.ReadStdin] asked for. An empty one is end of file.
	Read struct{ Data []byte }
	// Typed comes in place of the first Read from a terminal: there is input, and it has been left where it is.
	Typed struct{}
	// Fault is a failure outside the nodes, such as output that cannot be written. An empty Cause is not reported.
	Fault struct {
		Status int
		Cause  string
	}
	// Woken is due at [Effects.Wake].
	Woken struct{}
)

func (Begin) isEvent()     {}
func (Reported) isEvent()  {}
func (Signalled) isEvent() {}
func (Resized) isEvent()   {}
func (Read) isEvent()      {}
func (Typed) isEvent()     {}
func (Joined) isEvent()    {}
func (Lost) isEvent()      {}
func (Asked) isEvent()     {}
func (Fault) isEvent()     {}
func (Woken) isEvent()     {}

// Effects is what an event makes necessary. It is valid until the next Step.
type Effects struct {
	Orders      []Order
	Notices     []string         // lines for the user
	Events      []eventlog.Entry // only if [spec.Watch] wants them
	Findings    []Finding
	Wake        time.Time // when to send Woken, in place of any earlier wish; zero for never
	Reminder    string    // the one of them that says who has not come, if one does
	ReadStdin   bool      // read one more piece
	WantsKeys   bool      // an interactive rank is running
	Interrupted bool      // SIGINT is what has ended the job
	Urgency     Urgency
	Restarting  bool // the nodes so far are done, and new ones will take their indexes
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

type phase int

const (
	running   phase = iota
	finishing       // every rank has exited
	stopping        // what ranks do from here on is a consequence
	pausing         // an attempt has ended, and the next has not begun
)

// A Job is the state of one job.
type Job struct {
	spec     spec.Job
	plan     place.Plan
	baseName string

	now      time.Time
	deadline time.Time // zero for none, and once it has passed
	effects  Effects
	history  history
	probes   probes

	store      *kvs.Store
	names      *kvs.Store // apart, so that no request for a space can reach them
	attributes *kvs.Store // likewise

	attempt
}

// An attempt is all that a restart of the job forgets.
type attempt struct {
	id   msg.JobID
	name string

	phase      phase
	echoUntil  time.Time // see EchoTime
	delayed    func()    // the next step of a stop
	delayedTo  time.Time
	stdin      stdin
	exits      exitTable
	arrivals   arrivals
	nodes      []nodeState
	nodesInUse int
	leftovers  msg.Processes

	groups    map[int]*group // by index, until they end
	launched  int            // groups so far
	dealt     int            // ranks so far
	live      int
	liveOn    map[string]int  // by machine
	created   map[string]bool // the spaces that ranks have made
	creations int
	meetings  meetings

	checkpoints checkpoints
	revivals    []revival // soonest first
	holding     holding

	spawnRefused    bool // and the user has been told
	toldOfLingering bool

	judged   bool // the status is final
	suspects suspects
}

// New returns a job that has not begun. Its spaces' names start with name, which must be unique on every host.
// Its keys and values count against the limit of store.
func New(id msg.JobID, name string, what spec.Job, plan place.Plan, store *kvs.Store) *Job {
	j := &Job{spec: what, plan: plan, baseName: name, store: store.Sibling(), names: store.Sibling(), attributes: store.Sibling()}
	j.newAttempt(id, name)
	return j
}

func (j *Job) newAttempt(id msg.JobID, name string) {
	j.attempt = attempt{id: id, name: name, groups: map[int]*group{}, liveOn: map[string]int{}, created: map[string]bool{}}
	j.noteNewNodes()
}

// Close gives back what a job that is done has stored.
func (j *Job) Close() {
	for _, store := range []*kvs.Store{j.store, j.names, j.attributes} {
		for _, name := range store.Names() {
			store.Destroy(name)
		}
	}
}

// Step advances the job by one event.
func (j *Job) Step(now time.Time, event Event) Effects {
	j.now = now
	clear(j.effects.Orders)
	j.effects.Orders, j.effects.Notices, j.effects.ReadStdin = j.effects.Orders[:0], nil, false
	j.effects.Reminder, j.effects.Events, j.effects.Findings, j.effects.Restarting = "", nil, nil, false
	switch event := event.(type) {
	case Begin:
		if j.spec.Timeout > 0 {
			j.deadline = now.Add(j.spec.Timeout)
		}
		j.recordStart()
		j.begin()
	case Reported:
		if stage := j.nodes[event.Node].stage; stage == active || stage == dismissed {
			j.receive(event.Node, event.Report)
		}
	case Joined:
		j.joined(event.Request)
	case Lost:
		j.nodeLost(event)
	case Asked:
		j.probe(event.Depth, func(finding Finding) {
			finding.ID = event.ID
			j.effects.Findings = append(j.effects.Findings, finding)
		})
	case Signalled:
		j.signalled(event.Signal)
	case Resized:
		j.orderAll(msg.Resize{Job: j.id, Rows: event.Rows, Columns: event.Columns})
	case Read:
		j.passStdin(msg.Input{Job: j.id, Data: event.Data})
	case Typed:
		j.passStdin(msg.Input{Job: j.id, Offer: true})
	case Fault:
		j.history.isFinal = true
		j.fail(failure{status: event.Status, cause: event.Cause, isFault: true})
	}
	j.judge()
	j.mindProbes()
	j.mindTime()
	j.mindArrivals()
	j.mindRestarts()
	j.mindCheckpoints()
	j.mindStalls()
	if j.phase == running && j.live == 0 && j.suspects.first() == nil {
		j.phase = finishing
		j.removeMarkersIfLast()
		for node := range j.nodes {
			j.finish(node)
		}
	}
	_, interactive := j.interactiveRank()
	j.effects.WantsKeys = interactive != nil
	if (j.phase == finishing || j.phase == stopping) && j.nodesInUse == 0 && j.delayed == nil && !j.effects.Done {
		j.conclude()
	}
	return j.effects
}

func (j *Job) begin() {
	if err := j.launch(j.spec.Apps, nil); err != nil {
		j.history.isFinal = true
		j.fail(failure{status: msg.StatusInternal, cause: err.Error()})
	}
}

func (j *Job) receive(node int, report msg.Report) {
	switch report := report.(type) {
	case msg.Started:
		j.started(report)
	case msg.Launched:
		j.groupLaunched(report)
	case msg.LaunchFailed:
		if n := j.nodes[node]; n.machine != "" {
			report.Cause = "on " + n.host + ", " + report.Cause
		}
		j.launchFailed(report)
	case msg.Inited:
		j.inited(report.Proc)
	case msg.Finalized:
		j.finalized(report.Proc)
	case msg.Disconnected:
		j.disconnected(report.Proc)
	case msg.Aborted:
		j.aborted(report)
	case msg.Violated:
		j.rankFails(report.Proc, msg.StatusFailed, "broke the protocol: "+report.Cause)
	case msg.Alone:
		j.alone(report)
	case msg.Stuck:
		j.rankFails(report.Proc, msg.StatusSignalBase+int(report.Signal),
			"was stopped by "+signalName(report.Signal)+" for using /dev/tty, which only a rank under -interactive may")
	case msg.InputTaken:
		j.stdinTaken(report)
	case msg.Exited:
		j.exited(report)
	case msg.Fence:
		j.fence(node, report)
	case msg.Waiting:
		j.waiting(node, report)
	case msg.Request:
		j.serve(node, report)
	case msg.Spawn:
		j.spawn(node, report)
	case msg.Meet:
		j.meet(node, report)
	case msg.Fetch:
		j.fetch(node, report)
	case msg.Fetched:
		j.fetched(report)
	case msg.Probed:
		j.probed(node, report)
	case msg.Remark:
		j.notify(report.Text)
	case msg.Broken:
		j.suspects.clearNode(node) // its ranks' connections may have closed first, and their statuses will never come
		j.fail(failure{status: msg.StatusInternal, cause: report.Cause, isFault: true})
	case msg.Lingering:
		j.lingering(node, report)
	case msg.Done:
		j.nodeDone(node, report)
	}
}

func (j *Job) notify(line string) {
	j.effects.Notices = append(j.effects.Notices, line)
}
