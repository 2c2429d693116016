package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testenv"
)

// onPoolHosts calls a function of testdata/pool.sh on a cluster, and returns the numbers that it prints.
func onPoolHosts(t testing.TB, slurm bool, env []string, words ...any) (numbers []int64) {
	script, err := filepath.Abs("testdata/pool.sh")
	check(t, err)
	testenv.RequireTool(t, "pgrep")
	args := append([]string{script}, strings.Fields(fmt.Sprintln(words...))...)
	command := testenv.Cluster{Nodes: 2, Slurm: slurm, Limit: time.Hour}.Command(t, "bash", args...)
	command.Dir, command.Stderr = t.TempDir(), os.Stderr
	command.Env = slices.Concat(os.Environ(), env, []string{"PATH=" + filepath.Dir(testenv.Mpiexec(t)) + ":" + os.Getenv("PATH")})
	output, err := command.Output()
	check(t, err)
	for word := range strings.FieldsSeq(string(output)) {
		number, err := strconv.ParseInt(word, 10, 64)
		check(t, err)
		numbers = append(numbers, number)
	}
	return numbers
}

// A way is a function of testdata/pool.sh that runs jobs in a row.
type way struct{ name, function string }

// inARow times the ways in turns. Muster's pool is the first.
func inARow(t testing.TB, jobs, turns int, slurm bool, env []string, ways ...way) table {
	words := []any{"in_turns", turns, jobs}
	for _, w := range ways {
		words = append(words, w.function)
	}
	results := make([]result, len(ways))
	for i, nanoseconds := range onPoolHosts(t, slurm, env, words...) {
		r := &results[i%len(ways)]
		if nanoseconds == 0 {
			r.Failure = "failed"
			t.Logf("a run by %s has failed", ways[i%len(ways)].name)
			continue
		}
		r.Times = append(r.Times, time.Duration(nanoseconds))
		slices.Sort(r.Times)
	}
	if results[0].Failure != "" {
		t.FailNow()
	}
	times := table{{fmt.Sprint(jobs, " jobs in a row by"), "Time"}, {ways[0].name, results[0].String()}}
	for i, r := range results[1:] {
		cell := r.String()
		if len(r.Times) > 0 {
			cell += fmt.Sprintf(": **%.2f**", ratio(results[0].median(), r.median()))
		}
		times.add(ways[i+1].name, cell)
	}
	return times
}

func overSSH(t testing.TB, jobs, turns int, others []launcher) table {
	ways, env := []way{{"`mpiexec -pool`", "by_pool"}, {"`mpiexec` with no pool", "by_logins"}}, []string(nil)
	for _, l := range others {
		folder := filepath.Dir(l.mpiexec)
		if _, err := os.Stat(folder + "/prun"); err == nil && env == nil {
			ways, env = append(ways, way{"`prun` of " + l.String(), "by_prun"}), []string{"PRRTE=" + filepath.Dir(folder)}
		}
	}
	return inARow(t, jobs, turns, false, env, ways...)
}

func underSlurm(t testing.TB, jobs, turns int) table {
	return inARow(t, jobs, turns, true, nil, way{"`mpiexec -pool` under Slurm", "by_pool_under_slurm"}, way{"`srun --exact`", "by_srun"})
}

// busySlots counts only the time that the ranks sleep, so a job's start and end are idle time.
func busySlots(t testing.TB, jobs int, each time.Duration) table {
	const atOnce = 4
	took := time.Duration(onPoolHosts(t, false, nil, "in_pool sweep", jobs, each.Seconds())[0])
	busy := 100 * ratio(each*time.Duration(jobs)/atOnce, took)
	return table{{"Jobs of " + duration(each), "Time", "Slots busy"}, {strconv.Itoa(jobs), duration(took), fmt.Sprintf("%.1f%%", busy)}}
}

func memoryOverJobs(t testing.TB, few, many int) table {
	kilobytes := onPoolHosts(t, false, nil, "in_pool endure", few, many-few)
	memory := table{{"After jobs", "Memory of the pool", "Of its two agents"}}
	for i, jobs := range []int{few, many} {
		memory.add(jobs, size(kilobytes[2*i]<<10), size(kilobytes[2*i+1]<<10))
	}
	return memory
}

func waitingJobs(t testing.TB, jobs int, watch time.Duration) table {
	used := onPoolHosts(t, false, nil, "in_pool crowd", jobs, watch.Seconds())
	return table{
		{"Waiting jobs", "Their CPU in " + duration(watch), "The pool's", "Memory of each"},
		{strconv.Itoa(jobs), duration(time.Duration(used[0])), duration(time.Duration(used[1])), size(used[2] << 10 / int64(jobs))},
	}
}

// BenchmarkPool measures mpiexec -pool on two hosts.
func BenchmarkPool(b *testing.B) {
	b.Run("ssh", func(b *testing.B) { overSSH(b, 100, 3, peers(b)).print(b, "pool-ssh") })
	b.Run("srun", func(b *testing.B) { underSlurm(b, 100, 3).print(b, "pool-srun") })
	b.Run("busy", func(b *testing.B) { busySlots(b, 80, time.Second).print(b, "pool-busy") })
	b.Run("memory", func(b *testing.B) { memoryOverJobs(b, 1000, 10_000).print(b, "pool-memory") })
	b.Run("waiting", func(b *testing.B) { waitingJobs(b, 1000, 5*time.Second).print(b, "pool-waiting") })
}

func TestEachRowOfThePoolIsMeasuredOverSSHAndSlurm(t *testing.T) {
	for name, measure := range map[string]func(t testing.TB) table{
		"ssh":     func(t testing.TB) table { return overSSH(t, 1, 1, nil) },
		"srun":    func(t testing.TB) table { return underSlurm(t, 1, 1) },
		"busy":    func(t testing.TB) table { return busySlots(t, 4, 10*time.Millisecond) },
		"memory":  func(t testing.TB) table { return memoryOverJobs(t, 1, 2) },
		"waiting": func(t testing.TB) table { return waitingJobs(t, 2, time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rows := measure(t)
			last := rows[len(rows)-1]
			if figure := last[len(last)-1]; !strings.ContainsAny(figure, "123456789") {
				t.Errorf("nothing is measured: %q", rows)
			}
		})
	}
}
