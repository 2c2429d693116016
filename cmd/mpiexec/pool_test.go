package main_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/muster/muster/internal/pool"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
)

func TestPoolUnderSlurm(t *testing.T) {
	t.Parallel()
	runChecks(t, testenv.Cluster{Nodes: 2, Slurm: true}, "slurm_pool.sh")
}

// TestAPoolRefusesJobsPastItsLimit plays the jobs itself, since so many processes would take gigabytes.
func TestAPoolRefusesJobsPastItsLimit(t *testing.T) {
	t.Parallel()
	const limit = 4096
	if _, hard := sys.DescriptorLimit(); hard < 3*limit {
		t.Skip("needs more open files")
	}
	command := exec.Command(testenv.Mpiexec(t), "-pool", "-ppn", "1", "sh", "-c", "echo $MUSTER_POOL; exec sleep 600")
	stdout, err := command.StdoutPipe()
	if err := errors.Join(err, command.Start()); err != nil {
		t.Fatal(err)
	}
	stop := sync.OnceFunc(func() { _, _ = command.Process.Kill(), command.Wait() })
	defer stop()
	var address string
	if _, err := fmt.Fscanln(stdout, &address); err != nil {
		t.Fatal(err)
	}

	// One runs, and one is too many.
	answers := make(chan error, limit+2)
	held := make(chan int, cap(answers))
	defer func() {
		for len(held) > 0 {
			sys.Close(<-held)
		}
	}()
	play := func() error {
		client, err := pool.Dial(address)
		if err != nil {
			return err
		}
		held <- client.Held()
		app, open := spec.App{Ranks: 1, Args: []string{"true"}}, spec.OpenPart{Apps: []int{0}}
		_, err = client.Await(spec.Job{Hosts: client.Pool().Hosts, Apps: []spec.App{app}, OpenParts: []spec.OpenPart{open}}, nil)
		return err
	}
	for range cap(answers) {
		go func() { answers <- play() }()
	}
	refusal, _ := errors.AsType[pool.Refused](errors.Join(<-answers, <-answers))
	if want := "the pool has its limit of 4096 waiting jobs; start fewer at a time, as xargs -P does"; refusal != (pool.Refused{Cause: want, Status: 125}) {
		t.Errorf("the refusal is %#v", refusal)
	}
	stop()
	for range limit {
		if err := <-answers; fmt.Sprint(err) != "the pool has ended" {
			t.Fatalf("a job that was to wait got %v", err)
		}
	}
}

func TestPoolOnATerminal(t *testing.T) {
	t.Parallel()
	shell := testenv.Cluster{Nodes: 1}.Command(t, "env", "PS1=ready> ", "setsid", "--ctty", "bash", "--norc", "--noediting", "-i")
	term := startTerminal(t, installPrograms(t), shell)

	t.Log("the command has the terminal")
	term.enter(`mpiexec -pool sh -c 'echo asks; read x; echo "got $x"'`)
	term.shows("asks")
	term.press("typed\r")
	term.shows("got typed")
	term.ends(0)

	t.Log("a long wait is explained, and a suspended pool keeps its hosts")
	const script = `
mpiexec sh -c 'trap "echo got INT; exit" INT; echo $$ >pid; until [ -e go ]; do sleep .01; done; echo resumed; while :; do sleep .01; done' &
until [ -s pid ]; do sleep .01; done
mpiexec echo never`
	term.must(os.WriteFile(filepath.Join(term.dir, "script"), []byte(script), 0o600))
	term.enter("mpiexec -pool -host-timeout 2s -hosts node1 sh script")
	term.shows("mpiexec: waiting for 1 slot; the pool has 0 of 1 slot free")
	term.press(ctrlZ)
	term.shows("Stopped")
	term.shows("ready> ")
	term.enter("touch go; sleep 3; fg") // The host's patience has to run out.
	term.shows("resumed")

	t.Log("Ctrl-C reaches a job that the shell has shielded from it, and no waiting job starts")
	term.press(ctrlC)
	if screen := term.ends(130); !strings.Contains(screen, "got INT") || strings.Contains(screen, "never") || strings.Contains(screen, "lost") {
		t.Errorf("the screen shows %q", screen)
	}
}
