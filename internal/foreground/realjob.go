package foreground

import (
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/node/forked"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/pool"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/kvs"
)

// markerPatience is how long the end of a job waits for a checkpoint folder that does not answer.
const markerPatience = 2 * time.Second

// A realJob is an [OwnJob] in a real process.
type realJob struct {
	*OwnJob
	process   *nodehost.Process
	job       *job.Job
	launchers *overlay.Launchers
	window    *paneWindow // nil without -panes
}

// newRealJob may block. The client is nil outside a pool, and the window without -panes.
func newRealJob(name string, process *nodehost.Process, what spec.Job, plan place.Plan, newNode overlay.NewNode, client *pool.Client, window *paneWindow) *realJob {
	r := &realJob{
		process: process, job: driver.NewJob(what, plan, kvs.NewStore(process.MaxBytes)), launchers: overlay.NewLaunchers(process, what.Cluster, ""),
		window: window,
	}
	var connector overlay.Connector = r.launchers
	var session *pool.Session
	if client != nil {
		session = client.NewSession(process.IO, what, poolEvents(r))
		connector, process.Parent.Held = session, []int{client.Held()}
	}
	around := surroundingsOf(process, what)
	if window != nil {
		window.divert(&around)
	}
	r.OwnJob = NewOwnJob(OwnJobConfig{
		Surroundings: around, Name: name, Spec: what, Job: r.job, Connector: connector, NewNode: newNode,
		CallerLimits: sync.OnceValue(process.Parent.Supervisor.CallerLimits),
	})
	if session != nil {
		r.extras = append(r.extras, poolLink{r, session})
	}
	if window != nil {
		r.extras = append(r.extras, newPaneRelay(r, window))
	}
	if what.Node.RestartsRanks {
		stored := func(s job.Stored) { r.Step(s) }
		r.extras = append(r.extras, &storage{process: process, parent: what.Node.CheckpointDir, stored: stored, closed: r.leaveIfDone})
	}
	return r
}

// finish waits for the job, and then clears up what has to wait for the loop's end.
func (r *realJob) finish() (status int, err error) {
	status, err = r.wait(r.process)
	r.launchers.Close()
	r.removeMarkers()
	end := r.driver.Latest()
	r.watchers.close(end)
	if r.window != nil {
		r.window.leaveOpen(end.Status, end.Urgency != job.Patient)
	}
	if end.Interrupted && console.GetsCtrlC() {
		sys.Raise(syscall.SIGINT) // A shell breaks out of its loop or script only for a command that has died of it.
	}
	return status, err
}

// removeMarkers is for nodes that may not have known that they were the last.
func (r *realJob) removeMarkers() {
	prefix := r.job.MarkerPrefix()
	if prefix == "" {
		return
	}
	removed := make(chan struct{})
	go func() {
		forked.RemoveMarkers(r.what.Node.CheckpointDir, prefix)
		close(removed)
	}()
	select {
	case <-removed:
	case <-time.After(markerPatience):
	}
}
