package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

func TestPoolUnderSlurm(t *testing.T) {
	t.Parallel()
	runChecks(t, testenv.Cluster{Nodes: 2, Slurm: true}, "slurm_pool.sh")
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
