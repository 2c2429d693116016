package run

import (
	"fmt"
	"os"
	"time"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/eventlog"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/status"
)

// watchers are those who want to know what a run is doing.
type watchers struct {
	started   time.Time
	events    *status.EventLog // nil unless it is wanted
	warning   chan string      // of the event log
	summary   status.Summary   // nil unless it is wanted
	askers    map[uint64]func(job.Finding)
	lastAsker uint64
}

func (r *run) openEvents() (err error) {
	if r.what.Watch.Summary {
		r.summary = status.Summary{}
	}
	if name := r.what.Watch.Events; name != "" {
		r.warning = make(chan string, 1)
		r.events, err = status.OpenEventLog(name, func(text string) {
			r.warning <- text
			r.loop.Post(func() { r.console.Say(<-r.warning) })
		})
	}
	return err
}

// closeEvents is for when the loop has stopped, since until then the status can change.
func (r *run) closeEvents() {
	r.events.Note(eventlog.JobEnd{Status: r.driver.Latest().Status, Cause: r.driver.Latest().Cause})
	if r.events.Close(); len(r.warning) > 0 {
		fmt.Fprintln(os.Stderr, "mpiexec:", console.Printable(<-r.warning))
	}
}

func (r *run) serveStatus() {
	r.started, r.askers = time.Now(), map[uint64]func(job.Finding){}
	if err := status.Serve(r.loop, r); err != nil { // the job matters more
		r.log.Debug("cannot listen for -status", "error", err)
	}
}

// Describe is part of [status.Subject].
func (r *run) Describe() status.Job {
	return status.Job{Started: r.started.UTC(), Size: spec.Size(r.what.Apps), Restarts: r.driver.Job.Restarts(), Command: r.what.Apps[0].Args}
}

// Find is part of [status.Subject].
func (r *run) Find(depth msg.Depth, then func(job.Finding)) {
	r.lastAsker++
	r.askers[r.lastAsker] = then
	r.driver.Step(job.Asked{ID: r.lastAsker, Depth: depth})
}

func (r *run) tellWatchers(before, after job.Effects) {
	for _, event := range after.Events {
		if r.events.Note(event); r.summary != nil {
			r.summary.Note(event)
		}
	}
	for _, finding := range after.Findings {
		r.askers[finding.ID](finding)
		delete(r.askers, finding.ID)
	}
	if after.Done && !before.Done {
		for _, line := range r.summary.Lines() {
			r.console.Say(line)
		}
	}
}
