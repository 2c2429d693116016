package comm_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"reflect"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/comm"
	"github.com/muster/muster/internal/testenv"
)

// TestMain also serves as a rank: "comm.test as-rank SCENE ARGS...".
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "as-rank" {
		play(os.Args[2], os.Args[3:])
		return
	}
	// The tests may themselves have been started by a process manager.
	for _, name := range []string{"PMI_FD", "PMI_PORT", "MUSTER_JOURNAL"} {
		_ = os.Unsetenv(name)
	}
	testenv.Main(m)
}

var scenes = map[string]func(r *rank){
	"messages": messages, "budget": budget, "contexts": contexts, "goroutines": goroutines, "collectives": collectives,
	"mistakes": mistakes, "allocations": allocations, "few-links": fewLinks, "death": death, "idle": idle,
	"farm": farm, "diverge": diverge, "hoard": hoard, "overlaps": overlaps, "torn": torn, "late-death": lateDeath, "slow-replay": slowReplay,
}

// A rank is what a scene works with. Its checks end the job when they fail.
type rank struct {
	*comm.World
	ctx        context.Context
	args       []string
	start      int
	afterClose func()
}

func play(scene string, args []string) {
	log.SetFlags(log.Lshortfile)
	ctx, cancel := context.WithTimeout(context.Background(), 3*testenv.Patience)
	defer cancel()
	r := &rank{ctx: ctx, args: args, afterClose: func() {}}
	r.start, _ = strconv.Atoi(os.Getenv("MUSTER_RESTART_COUNT"))
	var err error
	r.World, err = comm.Init(ctx)
	r.must(err)
	scenes[scene](r)
	r.must(r.Close(ctx))
	r.afterClose()
	r.fails(r.Send(ctx, 0, 0, nil), comm.ErrClosed)
	fmt.Print("passed\n")
}

func (r *rank) fail(format string, args ...any) {
	_ = log.Output(3, "FAILED: "+fmt.Sprintf(format, args...))
	os.Exit(99)
}

func (r *rank) must(err error) {
	if err != nil {
		r.fail("%v", err)
	}
}

func (r *rank) fails(err, want error) {
	if !errors.Is(err, want) {
		r.fail("got error %v, want %v", err, want)
	}
}

func (r *rank) refuses(err error, part string) {
	if err == nil || !strings.Contains(err.Error(), part) {
		r.fail("got error %v, want one with %q", err, part)
	}
}

func (r *rank) same(got, want any) {
	if !reflect.DeepEqual(got, want) {
		r.fail("got %.200q, want %.200q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (r *rank) recv(from, tag int) comm.Message {
	m, err := r.Recv(r.ctx, from, tag, nil)
	if err != nil {
		r.fail("%v", err)
	}
	return m
}

func (r *rank) next() int     { return (r.Rank() + 1) % r.Size() }
func (r *rank) previous() int { return (r.Rank() + r.Size() - 1) % r.Size() }

func die() {
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {}
}

// scene returns the words that run one.
func scene(t *testing.T, words ...string) []string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return append([]string{self, "as-rank"}, words...)
}

// wantEnd runs a job, and checks its status and that it says each of the parts.
func wantEnd(t *testing.T, launcher testenv.Launcher, command []string, status int, parts ...string) (output string) {
	t.Helper()
	output, got := launcher.Run(t, command...)
	isRight := got == status && (status != 0 || !strings.Contains(output, "FAILED"))
	for _, part := range parts {
		isRight = isRight && strings.Contains(output, part)
	}
	if !isRight {
		t.Errorf("want status %d and %q; got status %d and:\n%s", status, parts, got, output)
	}
	return output
}
