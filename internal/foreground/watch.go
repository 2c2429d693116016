package foreground

import (
	"fmt"
	"os"
	"time"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/driver"
	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/status"
	"github.com/muster/muster/ioloop"
)

// watchers take a job's log, for -events and -summary. The zero value wants neither.
type watchers struct {
	events  *status.EventLog // nil unless it is wanted
	warning chan string      // the one that the event log may have
	summary status.Summary   // nil unless it is wanted
}

func (w *watchers) open(wanted spec.Watch, eventLoop *ioloop.Loop, say func(line string)) (err error) {
	if wanted.Summary {
		w.summary = status.Summary{}
	}
	if wanted.Events != "" {
		w.warning = make(chan string, 1)
		w.events, err = status.OpenEventLog(wanted.Events, func(text string) {
			w.warning <- text
			eventLoop.Post(func() { say(<-w.warning) })
		})
	}
	return err
}

func (w *watchers) note(entries []eventlog.Entry) {
	for _, entry := range entries {
		w.events.Note(entry)
		if w.summary != nil {
			w.summary.Note(entry)
		}
	}
}

// close is for when the loop has stopped, since until then the status can change.
func (w *watchers) close(end job.Effects) {
	w.events.Note(eventlog.JobEnd{Status: end.Status, Cause: end.Cause})
	w.events.Close()
	if len(w.warning) > 0 {
		fmt.Fprintln(os.Stderr, "mpiexec:", console.Printable(<-w.warning))
	}
}

// A statusSubject answers mpiexec -status.
type statusSubject struct {
	*driver.Driver
	job     *job.Job
	what    spec.Job
	started time.Time
}

func serveStatus(o *realJob) {
	if err := status.Serve(o.process.IO, statusSubject{o.driver, o.job, o.what, time.Now()}); err != nil { // The job matters more.
		o.log.Debug("cannot listen for -status", "error", err)
	}
}

// Describe is part of [status.Subject].
func (s statusSubject) Describe() status.Job {
	return status.Job{Started: s.started.UTC(), Size: spec.Size(s.what.Apps), Restarts: s.job.Restarts(), Command: s.what.Apps[0].Args}
}
