package bench

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testenv"
)

const module = "github.com/muster/muster"

// A library is a build of testdata/messages.c, or its twin in Go. All run under Muster.
type library struct {
	name  string
	words []string // after mpiexec's hosts
}

func libraries(t testing.TB, others []launcher, args ...string) []library {
	program := append([]string{testenv.Build(t, module+"/bench/testdata/messages")}, args...)
	all := []library{
		{"comm", program},
		{"comm, logging", append(strings.Fields("-restart rank -max-restarts 1 -genv MUSTER_COPY_LIMIT 2048"), program...)},
	}
	for _, l := range others {
		built, err := l.build("messages")
		if err != nil {
			t.Logf("left out %v: %v", l, err)
			continue
		}
		if l.family == openMPI {
			testenv.PMIxHelper(t)
		}
		all = append(all, library{strings.Replace(l.String(), string(hydra), "MPICH", 1), []string{built}})
	}
	return all
}

// timeMessages has the libraries take turns, on this host or between two.
func timeMessages(t testing.TB, all []library, turns, hosts int) table {
	works := []string{"8 bytes, one way", "1 MiB, one way", "Allreduce of 8 bytes", "Allreduce of 1 MiB"}
	results := make([][4]result, len(all))
	for range turns {
		for i, l := range all {
			words := slices.Concat(ours(t).words(2, hosts), l.words)
			command := exec.Command(words[0], words[1:]...)
			if hosts > 0 {
				command = testenv.Cluster{Nodes: hosts}.Command(t, words[0], words[1:]...)
			}
			command.Stderr = os.Stderr
			output, err := command.Output()
			check(t, err)
			for work, word := range strings.Fields(string(output)) {
				nanoseconds, err := strconv.Atoi(word)
				check(t, err)
				results[i][work].Times = append(results[i][work].Times, time.Duration(nanoseconds))
				slices.Sort(results[i][work].Times)
			}
		}
	}
	times := table{append([]string{map[int]string{0: "In shared memory", 2: "Over TCP"}[hosts]}, works...)}
	for i, l := range all {
		cells := []any{l.name}
		for work, r := range results[i] {
			cell := r.String()
			if i > 1 {
				cell += fmt.Sprintf(": **%.2f**", ratio(results[0][work].median(), r.median()))
			}
			cells = append(cells, cell)
		}
		times.add(cells...)
	}
	return times
}

// timeKill runs the heat example, and kills rank 1 once when it has done about three quarters of its work.
func timeKill(t testing.TB, steps, turns int) table {
	heat := []string{testenv.Build(t, module+"/examples/heat"), "-side", "512", "-steps", strconv.Itoa(steps)}
	plain := entrant{Launcher: ours(t).words(2, 0), Work: heat}
	began := time.Now()
	check(t, plain.run())
	whole := time.Since(began)
	killed := slices.Concat([]string{"sh", "-c", fmt.Sprintf(`[ $PMI_RANK$MUSTER_RESTART_COUNT = 10 ] && exec timeout -s KILL %.3f "$@"; exec "$@"`, 0.75*whole.Seconds()), "sh"}, heat)
	logged := slices.Concat(plain.Launcher, strings.Fields(fmt.Sprint("-restart rank -max-restarts 1 -checkpoint-interval ", max(whole/10, 10*time.Millisecond))))
	ways := []struct {
		name string
		entrant
	}{
		{"Undisturbed", plain},
		{"Logging, with ten checkpoints", entrant{Launcher: logged, Work: heat}},
		{"The same, and one rank is killed", entrant{Launcher: logged, Work: killed}},
		{"One rank is killed, and the whole job starts again", entrant{Launcher: append(slices.Clone(plain.Launcher), "-max-restarts", "1"), Work: killed}},
	}
	results := make([]result, len(ways))
	for range turns {
		for i, way := range ways {
			began := time.Now()
			check(t, way.run())
			results[i].Times = append(results[i].Times, time.Since(began))
			slices.Sort(results[i].Times)
		}
	}
	times := table{{"The heat example", "Time", "Over undisturbed"}}
	for i, way := range ways {
		times.add(way.name, results[i], fmt.Sprintf("%.2f", ratio(results[i].median(), results[0].median())))
	}
	return times
}

// BenchmarkComm times package comm beside the MPI libraries of the launchers that it finds.
func BenchmarkComm(b *testing.B) {
	b.Run("memory", func(b *testing.B) { timeMessages(b, libraries(b, peers(b)), 5, 0).print(b, "comm-memory") })
	b.Run("tcp", func(b *testing.B) { timeMessages(b, libraries(b, peers(b)), 3, 2).print(b, "comm-tcp") })
	b.Run("kill", func(b *testing.B) { timeKill(b, 20000, 3).print(b, "comm-kill") })
}

func TestMessagesAndAKillAreMeasured(t *testing.T) {
	t.Parallel()
	for _, rows := range []table{timeMessages(t, libraries(t, nil, "100"), 1, 0), timeKill(t, 100, 1)} {
		if last := rows[len(rows)-1]; !strings.ContainsAny(last[len(last)-1], "123456789") {
			t.Errorf("nothing is measured: %q", rows)
		}
	}
}
