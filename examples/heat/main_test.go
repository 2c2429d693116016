package main

import (
	"bufio"
	"context"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func heat(t *testing.T) []string {
	return []string{testenv.Build(t, "github.com/muster/muster/examples/heat"), "-side", "48", "-steps", "4000"}
}

func TestThePlateComesToAQuarterOfItsHotEdge(t *testing.T) {
	for _, launcher := range []testenv.Launcher{{}, testenv.Muster(t, "-n", "5")} {
		// Four such plates, each turned by a quarter, add up to one that is 100 all over. The cold columns count too, hence 23.
		if output, status := launcher.Run(t, heat(t)...); status != 0 || !strings.Contains(output, "4000 steps is 23.") {
			t.Errorf("%v: status %d and %q", launcher, status, output)
		}
	}
}

// Each kill follows an event of the job, and so may find a rank in a checkpoint, in an exchange, starting or catching up.
func TestTheAnswerIsTheSameWhileRanksAreKilledAtRandom(t *testing.T) {
	const kills = 8
	launcher := testenv.Muster(t, "-n", "4", "-cliques", "2")
	want, _ := launcher.Run(t, heat(t)...)

	ctx, cancel := context.WithTimeout(t.Context(), 2*testenv.Patience)
	defer cancel()
	words := slices.Concat(launcher, strings.Fields("-restart rank -max-restarts 8 -checkpoint-interval 10ms -events /dev/fd/3"), heat(t))
	events, eventsEnd, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer events.Close()
	var stdout, stderr strings.Builder
	job := exec.CommandContext(ctx, words[0], words[1:]...)
	job.Stdout, job.Stderr, job.ExtraFiles = &stdout, &stderr, []*os.File{eventsEnd}
	if err := job.Start(); err != nil {
		t.Fatal(err)
	}
	eventsEnd.Close()

	chance, pids, killed := rand.New(rand.NewPCG(1, 2)), map[int]int{}, 0
	for lines := bufio.NewScanner(events); lines.Scan(); {
		var event struct {
			Event     string
			Rank, PID int
		}
		if err := json.Unmarshal(lines.Bytes(), &event); err != nil {
			t.Fatal(err)
		}
		if event.Event == "rank_start" {
			pids[event.Rank] = event.PID
		}
		if victim := chance.IntN(4); pids[victim] > 0 && killed < kills && chance.IntN(2) == 0 {
			_ = syscall.Kill(pids[victim], syscall.SIGKILL)
			pids[victim] = 0
			killed++
		}
	}
	err = job.Wait()
	if err != nil || !strings.HasSuffix(stdout.String(), want) || strings.Count(stderr.String(), "restarting it") != kills {
		t.Errorf("want %q after %d restarts; got %v, %q and:\n%s", want, kills, err, &stdout, &stderr)
	}
}
