package run

import (
	"cmp"
	"fmt"
	"os"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// Standalone is pmiserv for one job: a job and a node with no keeper.
func Standalone(served spec.Standalone) (status int, err error) {
	what := spec.Job{Apps: []spec.App{{Ranks: served.Ranks}}, Timeout: served.Timeout, Log: served.Log}
	process, err := newProcess(what)
	if err != nil {
		return 0, err
	}
	defer process.Loop.Close()
	process.MaxBytes = cmp.Or(served.MaxBytes, spec.MaxStoredBytes)
	plan := place.New(what, process.Hostname)
	plan.Arrival, plan.LateMap = place.Dialling, !served.Loopback
	r := newRun("pmiserv", process, what, plan, process.MaxBytes)
	if err := r.localNode(0).ServePublicly(served); err != nil {
		return 0, err
	}
	defer r.catchSignals()()
	r.driver.Step(job.Begin{})

	var lines []byte
	for _, ticket := range r.localNode(0).Tickets() {
		lines = fmt.Appendf(lines, "PMI_PORT=%s PMI_ID=%d\n", served.Address, ticket)
	}
	go r.printAndClose(lines, !r.console.SharesOneFile()) // the reader may start each rank before it reads on
	return r.wait()
}

// printAndClose shows the reader the end of stdout, which it may be waiting for before it starts the ranks.
func (r *run) printAndClose(lines []byte, mayClose bool) {
	if _, err := os.Stdout.Write(lines); err != nil {
		r.loop.Post(func() { r.WriteFailed("stdout", err) })
	}
	if mayClose {
		_ = sys.EndStdout() // if it fails, the end comes with pmiserv's
	}
}
