package soak

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
)

type counter int

const (
	jobsRun counter = iota
	strikes         // of a running job
	hangs           // this and all below must be zero
	wrongVerdicts
	lostOutput
	lostInput
	lostSaves      // A rank did not get its grace, or died of the checkpoint signal.
	overlaps       // A rank ran beside a later attempt.
	wrongBlames    // A host was written off though nothing had struck it.
	staleValues    // MASTER_ADDR was not made for its attempt.
	slowedByOthers // A rank waited for the reader of another.
	leftoverProcesses
	leftoverDescriptors
	leftoverFiles
	leftoverState // jobs, waiters and bytes in a server
	counters
)

var counterNames = [counters]string{
	"jobs", "struck", "hangs", "wrong verdicts", "lost output", "stdin", "saves", "overlaps", "blame", "stale", "slowed",
	"processes", "descriptors", "files", "server state",
}

// atTheEnd is the row for what is looked at only after the last job.
const atTheEnd = "at the end"

// A tally has a row of counts for each fault, and for each program of the mixes.
type tally struct {
	mutex    sync.Mutex
	rows     map[string][counters]int
	byStyle  map[string]int
	byMishap map[string]int // This counts how often each has struck a mix.
}

func (t *tally) count(row string, c counter) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.rows == nil {
		t.rows = map[string][counters]int{}
	}
	counts := t.rows[row]
	counts[c]++
	t.rows[row] = counts
}

func (t *tally) countStyle(name string) { t.countIn(&t.byStyle, name) }

func (t *tally) countMishap(name string) { t.countIn(&t.byMishap, name) }

func (t *tally) countIn(counts *map[string]int, name string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if *counts == nil {
		*counts = map[string]int{}
	}
	(*counts)[name]++
}

// print reports whether nothing was found, and each of the faults has struck.
func (t *tally) print(mustStrike []*fault) (passed bool) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	cells := func(name string, values any) {
		_, _ = fmt.Fprintf(table, "%s\t%s\t\n", name, strings.ReplaceAll(strings.Trim(fmt.Sprint(values), "[]"), " ", "\t"))
	}
	_, _ = fmt.Fprintf(table, "fault\t%s\t\n", strings.Join(counterNames[:], "\t"))
	var sums [counters]int
	for _, name := range slices.Sorted(maps.Keys(t.rows)) {
		cells(name, t.rows[name])
		for c, n := range t.rows[name] {
			sums[c] += n
		}
	}
	cells("all", sums)
	check(table.Flush())
	fmt.Println("jobs by style:", strings.TrimPrefix(fmt.Sprint(t.byStyle), "map"))
	fmt.Println("mixes were struck by:", strings.TrimPrefix(fmt.Sprint(t.byMishap), "map"))

	passed = slices.Max(sums[hangs:]) == 0
	for _, f := range mustStrike {
		if f.prepare != nil && t.rows[f.name][strikes] == 0 {
			fmt.Printf("no running job was struck by: %s\n", f.name)
			passed = false
		}
	}
	return passed
}
