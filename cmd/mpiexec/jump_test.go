package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testenv"
)

// TestSSHBehindAJumpHost tries a second OpenSSH too, since its words for a login that was shed have changed in 9.5.
func TestSSHBehindAJumpHost(t *testing.T) {
	t.Parallel()
	bin := installPrograms(t)
	for _, name := range []string{"usual", "newer"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			command := testenv.Cluster{Nodes: 2}.Command(t, "bash", "-c", `PATH=$1:$PATH; . "$0/ssh/prelude.bash"; . "$0/jump/shedding.sh"`,
				testenv.Testdata(t, "cluster"), bin+":"+sshFolder(t, name))
			command.Dir = t.TempDir()
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}

func sshFolder(t *testing.T, name string) string {
	if name == "usual" {
		return filepath.Dir(testenv.RequireTool(t, "ssh"))
	}
	prefix := os.Getenv("MUSTER_TEST_OPENSSH")
	if prefix == "" {
		t.Skip("needs the prefix of a second OpenSSH in MUSTER_TEST_OPENSSH")
	}
	return filepath.Dir(testenv.RequireTool(t, prefix+"/bin/ssh"))
}

func TestSSHToAJumpHostAsksOneQuestionAtATime(t *testing.T) {
	t.Parallel()
	shell := testenv.Cluster{Nodes: 2}.Command(t, "env", "PS1=ready> ", "setsid", "--ctty", "bash", "--norc", "--noediting", "-i")
	term := startTerminal(t, installPrograms(t), shell)
	term.prints(`cp /run/cluster/home/.ssh/id_ed25519 key; ssh-keygen -q -p -a 1 -N sesame -f key >/dev/null`, "")
	term.prints(`printf '%s\n' 'Match originalhost node2 exec "echo >>jumps"' "IdentityFile $PWD/key" `+
		`'Host far*' 'HostName node1' 'ProxyJump node2' >/run/cluster/home/.ssh/config`, "")
	term.prints(`cp -a /dev/tty /run/tty && mount --bind /run/tty /dev/tty`, "") // Other tests' answers must not count here.

	t.Log("on the terminal, no further login begins while one asks")
	term.enter(`mpiexec -hosts 'far[1-3]' true`)
	for want := 1; want <= 3; want++ {
		term.shows(`Enter passphrase`)
		if jumps, err := os.ReadFile(filepath.Join(term.dir, "jumps")); len(jumps) != want {
			t.Fatalf("at prompt %d, %d logins to the jump host have begun (%v)", want, len(jumps), err)
		}
		term.press("sesame\r")
	}
	if screen := term.ends(0); strings.Contains(screen, "sesame") || strings.Contains(screen, "Enter") {
		t.Errorf("the prompts were mixed up: %q", screen)
	}

	t.Log("Ctrl-C at its prompt leaves no ssh, and the terminal as it was")
	term.enter(`mpiexec -hosts 'far[1-3]' true`)
	term.shows(`Enter passphrase`)
	term.press(ctrlC)
	term.ends(130)
	term.echoes(true)
	term.prints(`while pgrep -x ssh >/dev/null; do sleep .01; done`, "")

	t.Log("so does the end of the job's time")
	term.enter(`mpiexec -timeout 1s -hosts 'far[1-3]' true`)
	term.ends(124)
	term.echoes(true)
	term.prints(`while pgrep -x ssh >/dev/null; do sleep .01; done`, "")

	t.Log("a program that answers for the user never runs twice at once")
	term.prints(`printf '#!/bin/sh\nmkdir asking || echo >overlap; sleep .2; rmdir asking; echo sesame\n' >ask; chmod +x ask`, "")
	term.prints(`SSH_ASKPASS=./ask SSH_ASKPASS_REQUIRE=force mpiexec -hosts 'far[1-3]' true >out 2>&1; echo $?; test ! -e overlap`, "0\r\n")

	t.Log("after a login that asks nothing, the others go side by side: each of them waits here for the other")
	term.prints(`printf 'mkdir first 2>/dev/null || { : >in.$$; until set -- in.*; [ $# = 2 ]; do sleep .01; done; }; exec ssh -W node1:22 node2' >proxy`, "")
	term.prints(`printf '%s\n' 'Host far*' 'ProxyCommand sh proxy' >/run/cluster/home/.ssh/config`, "")
	term.enter(`mpiexec -hosts 'far[1-3]' true`)
	term.ends(0)
}
