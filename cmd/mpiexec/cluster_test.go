package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/testenv"
)

// TestOverSSH runs each script of testdata/cluster/ssh on the head of a cluster of its own. See prelude.bash there.
func TestOverSSH(t *testing.T) {
	t.Parallel()
	bin := installPrograms(t)
	folder := testenv.Testdata(t, "cluster/ssh")
	scripts, err := filepath.Glob(folder + "/*.sh")
	if len(scripts) == 0 {
		t.Fatal("no scripts: ", err)
	}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".sh"), func(t *testing.T) {
			t.Parallel()
			command := testenv.Cluster{Nodes: 3}.Command(t, "bash", "-c", `. "$0"; . "$1"`, folder+"/prelude.bash", script)
			for _, tool := range []string{"pgrep", "tcsh", "fish", "eu-stack"} {
				testenv.RequireTool(t, tool)
			}
			command.Dir, command.Env = t.TempDir(), append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}

func TestOverSSHOnATerminal(t *testing.T) {
	t.Parallel()
	shell := testenv.Cluster{Nodes: 2}.Command(t, "env", "PS1=ready> ", "setsid", "--ctty", "bash", "--norc", "--noediting", "-i")
	term := startTerminal(t, installPrograms(t), shell)
	const trapping = `mpiexec -hosts node1,node2 sh -c 'trap "echo got; exit" INT; echo up; while :; do sleep .01; done'`
	interrupt := func() {
		term.enter(trapping)
		term.shows(`up\s+up`)
		term.press(ctrlC)
		term.shows(`got\s+got`)
		term.ends(130)
	}

	// A rank stands in for timeout(1), and signals the foreground process group.
	signalGroup := func() {
		term.enter(`sh -c 'GROUP=$$ exec "$@"' sh mpiexec -hosts node1 sh -c ` +
			`'trap "sleep .3; echo sa""ved; exit" TERM; trap "kill -TERM -$GROUP" USR1; kill -USR1 -$GROUP; while :; do sleep .01; done'`)
		term.shows(`saved`)
		term.ends(143)
	}

	t.Log("Ctrl-C and signals to the process group reach the ranks, also through a master's connection")
	interrupt()
	signalGroup()
	term.prints(`echo 'ControlPath /run/cluster/%h.master' >/run/cluster/home/.ssh/config; ssh -MNf node1`, "")
	interrupt()
	signalGroup()
	term.prints(`ssh -O exit node1 2>/dev/null`, "")

	t.Log("a suspended job is not taken for dead")
	// The ranks do not fork. A shell whose child is stopped between vfork and exec waits for that, and never shows as stopped.
	term.prints(`mkfifo go0 go1`, "")
	term.enter(`mpiexec -host-timeout 2s -fanout 1 -hosts node1,node2 sh -c 'exec 3<>go$PMI_RANK; echo $$ >pid$PMI_RANK; read go <&3'`)
	for _, name := range []string{"pid0", "pid1"} {
		_, err := awaitFile(filepath.Join(term.dir, name))
		term.must(err)
	}
	term.press(ctrlZ)
	term.shows(`Stopped.*\s+ready> `)
	term.enter(`until [ "$(ps -o state= $(cat pid?) | xargs)" = "T T" ]; do sleep .01; done; sleep 4; echo >go0; echo >go1; fg`)
	term.ends(0)

	t.Log("prompts come one at a time, and the time limit waits for their answers")
	term.prints(`cp /run/cluster/home/.ssh/id_ed25519 key; ssh-keygen -q -p -N 'open sesame' -f key >/dev/null`, "")
	term.prints(`echo IdentityFile $PWD/key >/run/cluster/home/.ssh/config`, "")
	term.enter(`mpiexec -host-timeout 2s -hosts node1,node2 true`)
	term.shows(`Enter passphrase`)
	time.Sleep(3 * time.Second)
	term.press("open sesame\r")
	term.shows(`Enter passphrase`)
	term.press("open sesame\r")
	if screen := term.ends(0); strings.Contains(screen, "sesame") {
		t.Errorf("the passphrase was echoed: %q", screen)
	}

	t.Log("Ctrl-C at a prompt leaves the terminal as it was")
	term.enter(`mpiexec -hosts node1 true`)
	term.shows(`Enter passphrase`)
	term.press(ctrlC)
	term.ends(130)
	term.echoes(true)

	t.Log("there is no prompt in the background")
	term.enter(`mpiexec -hosts node1 true & wait $!`)
	term.shows(`cannot start node1: root@node1: Permission denied`)
	term.ends(125)
}
