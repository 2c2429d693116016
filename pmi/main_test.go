package pmi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/pmi"
)

// patience bounds whatever would hang if a test failed.
const patience = time.Minute

// TestMain also serves as a rank: "pmi.test as-rank SCENE ARGS...".
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "as-rank" {
		play(os.Args[2], os.Args[3:])
		return
	}
	// The tests may themselves have been started by a process manager.
	for _, name := range []string{"PMI_FD", "PMI_PORT", "PMI_SPAWNED"} {
		_ = os.Unsetenv(name)
	}
	testenv.Main(m)
}

// A rank is what a scene works with. Its checks end the process, and so the job, when they fail.
type rank struct {
	*pmi.Client
	ctx  context.Context
	args []string
}

func play(scene string, args []string) {
	log.SetFlags(log.Lshortfile)
	ctx, cancel := context.WithTimeout(context.Background(), patience/2)
	defer cancel()
	r := &rank{ctx: ctx, args: args}
	r.init()
	scenes[scene](r)
	r.must(r.Finalize(ctx))
	fmt.Print("passed\n")
}

func (r *rank) init() {
	var err error
	r.Client, err = pmi.Init(r.ctx)
	r.must(err)
}

func (r *rank) fail(format string, args ...any) {
	_ = log.Output(3, fmt.Sprintf(format, args...))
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

func (r *rank) same(got, want any) {
	if !reflect.DeepEqual(got, want) {
		r.fail("got %.200q, want %.200q", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (r *rank) has(key, want string) {
	if got, err := r.Get(r.ctx, key); err != nil || got != want {
		r.fail("%s is %.200q, %v; want %.200q", key, got, err, want)
	}
}

func (r *rank) next() int { return (r.Rank() + 1) % r.Size() }

// A launcher is the start of a command line. The empty one runs a program alone.
type launcher []string

func muster(t *testing.T, options ...string) launcher {
	return append(launcher{testenv.Mpiexec(t)}, options...)
}

func hydra(t *testing.T, options ...string) launcher {
	path := testenv.RequireTool(t, "mpiexec.hydra")
	if !testenv.Isolated() {
		testenv.Missing(t, "Hydra listens on every interface, and the tests have no network namespace of their own")
	}
	return append(launcher{path}, options...)
}

func self() string {
	path, err := filepath.Abs(os.Args[0])
	if err != nil {
		log.Fatal(err)
	}
	return path
}

// run plays a scene, and returns the job's output and exit status.
func (l launcher) run(t *testing.T, scene ...string) (output string, status int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	line := append(append(l[:len(l):len(l)], self(), "as-rank"), scene...)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	cmd.WaitDelay = time.Second
	text, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return string(text), cmd.ProcessState.ExitCode()
}

// passes checks that so many ranks get to the end of a scene.
func (l launcher) passes(t *testing.T, ranks int, scene ...string) {
	t.Helper()
	if output, status := l.run(t, scene...); status != 0 || strings.Count(output, "passed\n") != ranks {
		t.Errorf("%s: want %d ranks to pass; got status %d and:\n%s", scene, ranks, status, output)
	}
}
