package pmi_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/pmi"
)

// killedBetweenGathers has rank 1 killed after the number of rounds in $ROUNDS. Its successor starts from round 0 again.
func killedBetweenGathers(r *rank) {
	rounds, err := strconv.Atoi(os.Getenv("ROUNDS"))
	r.must(err)
	round := 0
	if os.Getenv("MUSTER_RESTART_COUNT") == "0" {
		for ; round < rounds; round++ {
			r.gathers(func(rank int) []byte { return fmt.Append(nil, rank, round) })
		}
		if r.Rank() == 1 {
			r.must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		}
	}
	for end := round + 3; round < end; round++ {
		share := func(rank int) []byte { return fmt.Append(nil, rank, round) }
		if rounds == 0 {
			r.gathers(share)
			continue
		}
		_, err := r.Allgather(r.ctx, share(r.Rank()))
		r.fails(err, pmi.ErrOutOfStep)
	}
}

func TestAllgatherAfterARestartIsRightOrFails(t *testing.T) {
	for _, rounds := range []string{"0", "1", "2", "3"} {
		for _, options := range [][]string{nil, {"-pmi-port"}, {"-cliques", "3"}} {
			options = append(options, "-restart", "rank", "-max-restarts", "1", "-genv", "ROUNDS", rounds, "-n", "3")
			t.Run(strings.Join(options, " "), func(t *testing.T) {
				t.Parallel()
				testenv.Muster(t, options...).Passes(t, 3, playing("killed-between-gathers")...)
			})
		}
	}
}

func TestAllgatherDoesNotTakeADeadRanksLastData(t *testing.T) {
	// The survivors' SIGUSR1 does nothing to a Go program.
	l := testenv.Muster(t, "-disable-auto-cleanup", "-genv", "ROUNDS", "2", "-n", "3")
	if output, status := l.Run(t, playing("killed-between-gathers")...); status != 137 || strings.Count(output, "passed\n") != 2 {
		t.Errorf("got status %d and:\n%s", status, output)
	}
}
