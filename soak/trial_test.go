package soak

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// A trial is one job, and the fault that is to strike it. The seed and its number decide all but the timing.
type trial struct {
	*job
	fault *fault
	style *style

	// A fault may change these before the style arranges the job.
	sure                                 bool // the fault has to strike, since this may be its only job
	held                                 bool // a rank hangs before the last barrier, so that only Muster can end the job
	rounds, lines                        int  // lines of stdout in each batch
	leastPerNode, mostPerNode, mostJoins int
	servers                              serverPair
	wrapper, options                     []string
	user                                 *syscall.Credential
	readerPause                          time.Duration
	outputFiles                          bool // stdout goes to disk/RANK

	size     int
	nodes    []*node
	commands []*command
	isChain  bool // each node is reached through the one before it

	journal   *journal
	afterEnd  []func() // These are done when the commands have ended.
	cleanUps  []func()
	mustSpeak bool // success in silence would be wrong
}

func drawTrial(j *job, f *fault) *trial {
	t := &trial{job: j, fault: f, sure: j.number < len(j.faults), mostPerNode: 3, mostJoins: 4, servers: j.steady}
	t.row = f.name
	var lots []*style
	for _, candidate := range t.fault.styles {
		if t.OnCluster || !candidate.needsCluster {
			lots = append(lots, slices.Repeat([]*style{candidate}, candidate.weight)...)
		}
	}
	t.style, t.rounds, t.lines = pick(t, lots...), 1+t.rand.IntN(3), 1+t.rand.IntN(4)
	if t.chance(12) { // more than the pipes and the credit hold
		t.lines, t.readerPause = 200+t.rand.IntN(200), pick(t, 0, 2*time.Millisecond)
	}
	return t
}

func (t *trial) run() {
	strike := t.prepare()
	for _, c := range t.commands {
		t.start(c)
	}
	go t.watch()
	delivered := strike != nil && strike()
	<-t.over
	for _, do := range t.afterEnd {
		do()
	}
	t.checkProcesses()
	t.journal.close()
	for _, c := range t.commands {
		c.reading.Wait()
		t.checkVerdict(c)
		t.checkOutput(c)
	}
	t.checkFiles()

	t.count(t.fault.name, jobsRun)
	t.countStyle(t.style.name)
	if delivered && (t.fault.isHarmless || slices.ContainsFunc(t.commands, func(c *command) bool { return !c.succeeded() })) {
		t.count(t.fault.name, strikes)
	}
	t.cleanUp()
	if len(t.findings) > 0 {
		t.report()
	}
}

func (t *trial) prepare() (strike func() bool) {
	t.setenv("SOAK_TRADE", "pmi")
	if t.fault.prepare != nil {
		strike = t.fault.prepare(t)
	}
	t.style.arrange(t)
	t.setenv("SOAK_ROUNDS", t.rounds)
	t.setenv("SOAK_LINES", t.lines)
	if t.held {
		t.setenv("SOAK_HELD", t.rand.IntN(t.size))
		if t.user == nil && t.chance(3) {
			t.setenv("SOAK_MESSY", t.rand.IntN(t.size))
		}
	}
	t.journal = openJournal(t.file("journal"), t.size)
	return strike
}

// watch waits for the commands. Those that hang are made to show their goroutines.
func (t *trial) watch() {
	overdue := time.AfterFunc(testenv.Patience, func() {
		for _, c := range t.commands {
			_ = c.Process.Signal(unix.SIGABRT) // some may have ended
		}
	})
	for _, c := range t.commands {
		c.wait()
	}
	overdue.Stop()
	t.journal.change(func() { t.journal.isOver = true })
	close(t.over)
}

func (t *trial) cleanUp() {
	for _, n := range t.nodes {
		if n.wire != nil {
			n.wire.cut(reset)
		}
	}
	for _, do := range t.cleanUps {
		do()
	}
	check(os.RemoveAll(t.file("")))
}

func (t *trial) report() {
	lines := []string{fmt.Sprintf("ranks: %+v", t.journal.ranks)}
	for _, c := range t.commands {
		lines = append(lines, fmt.Sprintf("%s: status %d, %.20000q", strings.ReplaceAll(c.String(), t.path("bin")+string(filepath.Separator), ""), c.status, c.ownLines()))
	}
	t.printFindings(t.style.name, lines)
}
