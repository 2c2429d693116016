package bench

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// A row is one piece of work for every launcher that can do it.
type row struct {
	name         string
	ranks, hosts int
	work         string // the first word is true, load, libpmi or hello
	turns        int
	// The most of Hydra's time and of the floor's that Muster is meant to take; 0 for no target.
	ofHydra, ofFloor float64
}

var rows = []row{
	{"launch-1", 1, 0, "true", 101, 0.8, 0},
	{"launch-8", 8, 0, "true", 51, 0.75, 0},
	{"launch-64", 64, 0, "true", 11, 0, 0},
	{"launch-1024", 1024, 0, "true", 5, 0.45, 1.3},
	{"launch-4096", 4096, 0, "true", 3, 0.2, 1.2},
	{"init-4096", 4096, 0, "load barrier 1", 3, 0.45, 0},
	{"wire-allgather", 256, 0, "load allgather", 5, 0.95, 0},
	{"wire-barrier", 64, 0, "load barrier 1000", 7, 0.9, 0},
	{"wire-putget", 8, 0, "load putget 5000", 7, 0.9, 0},
	{"output", 8, 0, "load lines 100000", 15, 1, 0},
	{"start-2", 2, 0, "hello", 9, 0.2, 0},
	{"start-8", 8, 0, "hello", 9, 0.35, 0},
	{"mpi-crowded", 4 * runtime.NumCPU(), 0, "hello 200", 3, 0.25, 0},
	{"libpmi-allgather", 1024, 0, "libpmi allgather", 3, 0.07, 0},
	{"ssh-launch", 400, 100, "true", 3, 0, 0},
	{"ssh-allgather", 400, 100, "load allgather", 3, 1, 0},
	{"ssh-libpmi", 400, 100, "libpmi allgather", 3, 0.8, 0},
}

// ofOpenMPI has the most of the time of Open MPI's launcher that Muster is meant to take, for the rows that have such a target.
var ofOpenMPI = map[string]float64{"start-2": 0.10, "start-8": 0.15}

// A standing is the results of one row, Muster's first.
type standing struct {
	row
	launchers []launcher
	results   []result
}

// BenchmarkLaunchers times Muster beside each launcher that it finds.
func BenchmarkLaunchers(b *testing.B) {
	others := append([]launcher{{family: floor, mpiexec: compile(b, "floor", "testdata/floor.c")}}, peers(b)...)
	var standings []standing
	for _, r := range rows {
		b.Run(r.name, func(b *testing.B) { standings = append(standings, r.measure(b, others)...) })
	}
	times, memory := tabulate(standings, append([]launcher{ours(b)}, others...))
	times.print(b, "times")
	memory.print(b, "memory")
	plotLaunches(b, standings)
}

// measure returns a standing for each MPI library if the work needs one, and else just one.
func (r row) measure(t testing.TB, others []launcher) (standings []standing) {
	notPMI := func(l launcher) bool { return l.family == floor || l.family == openMPI }
	switch program, _, _ := strings.Cut(r.work, " "); program {
	case "true":
		others = slices.DeleteFunc(slices.Clone(others), func(l launcher) bool { return l.family == floor && r.hosts > 0 })
		return []standing{r.compare(t, "/bin/true", "/bin/true", others)}
	case "load":
		return []standing{r.compare(t, load(t), load(t), slices.DeleteFunc(slices.Clone(others), notPMI))}
	case "libpmi":
		return []standing{r.compare(t, loadWithLibpmi(t), load(t), slices.DeleteFunc(slices.Clone(others), notPMI))}
	}
	for _, l := range others[1:] {
		if hello, err := l.build("hello"); err != nil {
			t.Logf("left out %v: %v", l, err)
		} else {
			if l.family == openMPI {
				testenv.PMIxHelper(t)
			}
			standings = append(standings, r.compare(t, hello, hello, []launcher{l}))
		}
	}
	return standings
}

func (r row) compare(t testing.TB, ourProgram, theirProgram string, others []launcher) standing {
	s := standing{row: r, launchers: append([]launcher{ours(t)}, others...)}
	c, args := contest{Turns: r.turns}, strings.Fields(r.work)[1:]
	for _, l := range s.launchers {
		c.Entrants = append(c.Entrants, entrant{l.words(r.ranks, r.hosts), append([]string{theirProgram}, args...), r.ranks})
	}
	c.Entrants[0].Work[0] = ourProgram
	s.results = c.holdOn(t, r.hosts)
	for i, result := range s.results {
		if result.Failure != "" && i == 0 {
			t.Fatal(result.Failure)
		} else if result.Failure != "" {
			t.Logf("a run of %v failed: %s", s.launchers[i], result.Failure)
		}
	}
	return s
}

func tabulate(standings []standing, columns []launcher) (times, memory table) {
	heading := []any{"Row"}
	for _, l := range columns {
		heading = append(heading, l)
	}
	times.add(heading...)
	memory.add(heading...)
	for _, s := range standings {
		timeCells, memoryCells := []any{s.name}, []any{s.name}
		for _, l := range columns {
			timeCell, memoryCell := s.cells(l)
			timeCells, memoryCells = append(timeCells, timeCell), append(memoryCells, memoryCell)
		}
		times.add(timeCells...)
		memory.add(memoryCells...)
	}
	return times, memory
}

// cells follows another launcher's time with Muster's share of it.
func (s standing) cells(l launcher) (time, memory string) {
	at := slices.Index(s.launchers, l)
	if at < 0 {
		return "", ""
	}
	r := s.results[at]
	time = r.String()
	if r.Memory > 0 {
		memory = size(r.Memory)
	}
	if at == 0 || len(r.Times) == 0 {
		return time, memory
	}
	share := ratio(s.results[0].median(), r.median())
	time += fmt.Sprintf(": **%.2f**", share)
	if target := map[family]float64{hydra: s.ofHydra, floor: s.ofFloor, openMPI: ofOpenMPI[s.name]}[l.family]; target > 0 && share > target {
		time += fmt.Sprintf(", misses %.2f", target)
	}
	return time, memory
}

// plotLaunches has gnuplot draw the time to launch against the ranks.
func plotLaunches(b *testing.B, standings []standing) {
	points := map[launcher]string{}
	var order []launcher
	for _, s := range standings {
		for i, l := range s.launchers {
			if r := s.results[i]; strings.HasPrefix(s.name, "launch-") && len(r.Times) > 0 {
				if points[l] == "" {
					order = append(order, l)
				}
				points[l] += fmt.Sprintln(s.ranks, r.median().Seconds(), r.quantile(1).Seconds(), r.quantile(3).Seconds())
			}
		}
	}
	if len(order) == 0 {
		return
	}
	var lines, data []string
	for _, l := range order {
		lines, data = append(lines, fmt.Sprintf("'-' with yerrorlines linewidth 2 title '%v'", l)), append(data, points[l]+"e\n")
	}
	plot := exec.Command(testenv.RequireTool(b, "gnuplot"))
	plot.Stdin = strings.NewReader(fmt.Sprintf(`set terminal svg size 720,420 background 'white' noenhanced
set output '%s'
set logscale x 2; set logscale y; set grid; set key left top Left reverse
set xlabel 'ranks of /bin/true'; set ylabel 'seconds'
plot %s
%s`, resultFile(b, "launch.svg"), strings.Join(lines, ", "), strings.Join(data, "")))
	check(b, run(plot))
}

func TestEachKindOfWorkRunsAndIsMeasured(t *testing.T) {
	others := []launcher{{family: floor, mpiexec: compile(t, "floor", "testdata/floor.c")}}
	for _, work := range []string{"true", "load allgather", "load barrier 2", "load putget 2", "load keys 2", "load index 2", "load spawn 2", "load lines 2"} {
		for _, r := range (row{ranks: 3, work: work, turns: 2}).measure(t, others)[0].results {
			if len(r.Times) != 2 || r.Memory == 0 || r.Failure != "" {
				t.Errorf("%s: %+v", work, r)
			}
		}
	}
}
