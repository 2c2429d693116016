package pmi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/pmi"
)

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
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience/2)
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

func self() string {
	path, err := filepath.Abs(os.Args[0])
	if err != nil {
		log.Fatal(err)
	}
	return path
}

// playing returns the command of a rank that plays a scene.
func playing(scene ...string) []string { return append([]string{self(), "as-rank"}, scene...) }
