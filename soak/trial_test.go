package soak

import (
	"fmt"
	"math/rand/v2"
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
	*site
	id, number int
	mark       string // in the environment of its processes, and the names of its files
	rand       *rand.Rand
	fault      *fault
	style      *style

	// A fault may change these before the style arranges the job.
	sure                                 bool // the fault has to strike, since this may be its only job
	held                                 bool // a rank hangs before the last barrier, so that only Muster can end the job
	rounds, lines                        int  // lines of stdout in each batch
	leastPerNode, mostPerNode, mostJoins int
	servers                              serverPair
	variables, wrapper, options          []string
	user                                 *syscall.Credential
	readerPause                          time.Duration
	outputFiles                          bool // stdout goes to disk/RANK

	size     int
	nodes    []*node
	commands []*command
	isChain  bool // each node is reached through the one before it

	journal   *journal
	over      chan struct{} // closed when the commands have ended
	afterEnd  []func()      // to be done then
	cleanUps  []func()
	abrupt    bool // a process or a link is gone, so that what it leaves may end after the commands
	mustSpeak bool // success in silence would be wrong
	story     []string
	findings  []string
}

func (s *site) draw(id int) *trial {
	t := &trial{site: s, id: id, number: id, mostPerNode: 3, mostJoins: 4, servers: s.steady, over: make(chan struct{})}
	t.mark = fmt.Sprintf("soak%x", rand.Uint64()) // not seeded, since another soak may share /dev/shm
	if s.Only >= 0 {
		t.number = s.Only
	}
	t.rand = rand.New(rand.NewPCG(s.Seed, uint64(t.number)))
	t.fault, t.sure = s.faults[t.number%len(s.faults)], t.number < len(s.faults)
	var lots []*style
	for _, candidate := range t.fault.styles {
		if s.OnCluster || !candidate.needsCluster {
			lots = append(lots, slices.Repeat([]*style{candidate}, candidate.weight)...)
		}
	}
	t.style, t.rounds, t.lines = pick(t, lots...), 1+t.rand.IntN(3), 1+t.rand.IntN(4)
	if t.chance(12) { // more than the pipes and the credit hold
		t.lines, t.readerPause = 200+t.rand.IntN(200), pick(t, 0, 2*time.Millisecond)
	}
	return t
}

func pick[T any](t *trial, choices ...T) T { return choices[t.rand.IntN(len(choices))] }

// chance is true one time in n.
func (t *trial) chance(n int) bool { return t.rand.IntN(n) == 0 }

func (t *trial) file(name string) string { return t.path(fmt.Sprint(t.id), name) }

func (t *trial) setenv(name string, value any) {
	t.variables = append(t.variables, fmt.Sprint(name, "=", value))
}

func (t *trial) tell(format string, args ...any) {
	t.story = append(t.story, fmt.Sprintf(format, args...))
}

func (t *trial) find(c counter, format string, args ...any) {
	t.count(t.fault.name, c)
	t.findings = append(t.findings, counterNames[c]+": "+fmt.Sprintf(format, args...))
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
	check(os.MkdirAll(t.file("litter"), 0o777)) // all that is there at the end is left over
	t.setenv("SOAK_TRIAL", t.mark)
	t.setenv("SOAK_DIR", t.file(""))
	t.setenv("SOAK_TRADE", "pmi")
	t.setenv("TMPDIR", t.file("litter"))
	t.setenv("XDG_CACHE_HOME", t.file("litter/cache"))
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

// processes returns those of the job. An agent on a real host, and its keeper, are not among them: only ranks get the mark.
func (t *trial) processes(variables ...string) []process {
	variables = append(variables, "SOAK_TRIAL="+t.mark)
	return slices.DeleteFunc(family(), func(p process) bool { return !p.has(variables...) })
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
	lines := []string{fmt.Sprintf("job %d (%s, %s); to run it again: make soak SEED=%d ONLY=%d JOBS=100", t.number, t.style.name, t.fault.name, t.Seed, t.number)}
	lines = slices.Concat(lines, t.findings, t.story, []string{strings.Join(t.variables, " "), fmt.Sprintf("ranks: %+v", t.journal.ranks)})
	for _, c := range t.commands {
		lines = append(lines, fmt.Sprintf("%s: status %d, %.20000q", strings.ReplaceAll(c.String(), t.path("bin")+string(filepath.Separator), ""), c.status, c.ownLines()))
	}
	fmt.Println(strings.Join(lines, "\n    "))
}
