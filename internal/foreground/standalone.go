package foreground

import (
	"cmp"
	"fmt"
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/node/dialled"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/overlay"
	"github.com/muster/muster/internal/place"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// Standalone is pmiserv -n: a job with one node, whose ranks something else starts.
func Standalone(served spec.Standalone) (status int, err error) {
	what := spec.Job{Apps: []spec.App{{Ranks: served.Ranks}}, Timeout: served.Timeout, Log: served.Log}
	process, err := nodehost.NewProcess(console.Threads(what))
	if err != nil {
		return 0, err
	}
	defer process.IO.Close()
	process.MaxBytes = cmp.Or(served.MaxBytes, process.MaxBytes)
	plan := place.New(what, process.Hostname)
	plan.Arrival, plan.LateMap = place.Dialling, !served.Loopback

	var source *dialled.Source
	o := newRealJob("pmiserv", process, what, plan, func(_ spec.Node, log hclog.Logger, report func(msg.Report)) overlay.Node {
		var n *node.Node
		n, source = process.NewDialledNode(served, log, report)
		return n
	}, nil, nil)
	o.OpenIfLocal(0)
	if err := source.Listen(); err != nil {
		return 0, err
	}
	defer o.catchSignals(process)()
	o.driver.Step(job.Begin{})

	var lines []byte
	for _, ticket := range source.Tickets() {
		lines = fmt.Appendf(lines, "PMI_PORT=%s PMI_ID=%d\n", served.Address, ticket)
	}
	go printAndClose(o, lines, !o.console.SharesOneFile()) // The reader may start each rank before it reads on.
	return o.finish()
}

// printAndClose shows the reader the end of stdout, which it may be waiting for before it starts the ranks.
func printAndClose(o *realJob, lines []byte, mayClose bool) {
	if _, err := os.Stdout.Write(lines); err != nil {
		o.process.IO.Post(func() { o.WriteFailed("stdout", err) })
	}
	if mayClose {
		_ = sys.EndStdout() // If it fails, the end comes with pmiserv's.
	}
}
