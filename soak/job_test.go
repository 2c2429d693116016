package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// A job is what both kinds of trial have: a folder, a source of chance, processes that bear a mark, and findings.
type job struct {
	*site
	id        int    // The id names its folder.
	number    int    // The number and the seed decide all but the timing.
	mark      string // The mark is in the environment of its processes, and in the names of its files.
	row       string // This row of the tally gets its counts.
	rand      *rand.Rand
	variables []string

	over     chan struct{} // This is closed when the commands have ended.
	abrupt   bool          // A process or a link is gone, so what it leaves may end after the commands.
	story    []string
	findings []string
	finding  sync.Mutex // This guards findings while the job runs.
}

func (s *site) newJob(id int) *job {
	j := &job{site: s, id: id, number: id, over: make(chan struct{})}
	j.mark = fmt.Sprintf("soak%x", rand.Uint64()) // It is not seeded, since another soak may share /dev/shm.
	if s.Only >= 0 {
		j.number = s.Only
	}
	j.rand = rand.New(rand.NewPCG(s.Seed, uint64(j.number)))
	check(os.MkdirAll(j.file("litter"), 0o777)) // All that is there at the end is left over.
	j.setenv("SOAK_TRIAL", j.mark)
	j.setenv("SOAK_DIR", j.file(""))
	j.setenv("TMPDIR", j.file("litter"))
	j.setenv("XDG_CACHE_HOME", j.file("litter/cache"))
	return j
}

// A chooser returns a random number from 0 to n-1.
type chooser interface{ below(n int) int }

func (j *job) below(n int) int { return j.rand.IntN(n) }

func pick[T any](c chooser, choices ...T) T { return choices[c.below(len(choices))] }

// chance is true one time in n.
func (j *job) chance(n int) bool { return j.below(n) == 0 }

func (j *job) file(name string) string { return j.path(fmt.Sprint(j.id), name) }

func (j *job) setenv(name string, value any) {
	j.variables = append(j.variables, fmt.Sprint(name, "=", value))
}

func (j *job) tell(format string, args ...any) {
	j.story = append(j.story, fmt.Sprintf(format, args...))
}

func (j *job) find(c counter, format string, args ...any) {
	j.count(j.row, c)
	j.finding.Lock()
	defer j.finding.Unlock()
	j.findings = append(j.findings, counterNames[c]+": "+fmt.Sprintf(format, args...))
}

func (j *job) printFindings(style string, details []string) {
	title := fmt.Sprintf("job %d (%s, %s); to run it again: make soak SEED=%d ONLY=%d JOBS=100", j.number, style, j.row, j.Seed, j.number)
	lines := slices.Concat([]string{title}, j.findings, j.story, []string{strings.Join(j.variables, " ")}, details)
	fmt.Println(strings.Join(lines, "\n    "))
}

// processes returns those of the job. An agent on a real host, and its keeper, are not among them: only ranks get the mark.
func (j *job) processes(variables ...string) []process {
	variables = append(variables, "SOAK_TRIAL="+j.mark)
	return slices.DeleteFunc(family(), func(p process) bool { return !p.has(variables...) })
}

// checkProcesses gives them no time at all after an orderly end.
func (j *job) checkProcesses() {
	try := func() error { return noneOf(j.processes()) }
	err := try()
	if err != nil && j.abrupt {
		err = testenv.Eventually(try)
	}
	if err == nil {
		return
	}
	j.find(leftoverProcesses, "%v", err)
	check(testenv.Eventually(func() error {
		for _, p := range j.processes() {
			signal(p.PID, unix.SIGKILL)
		}
		return try()
	}))
}
