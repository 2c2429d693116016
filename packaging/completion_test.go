package packaging_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/muster/muster/internal/testenv"
)

// completions has what is typed before a tab, and what the tab adds to it.
var completions = [][2]string{
	// Options, under each of the command's names.
	{"mpiexec -hostf", "ile"},
	{"mpirun --bind-t", "o"},
	{"muster -n 4 -l -dry", "-run"},
	{"mpiexec -xte", ""}, // refused
	{"mpiexec -oversub", ""},
	{"other/mpiexec -hostf", ""},
	{"other/mpiexec -n inp", "ut.txt"},

	// Their values.
	{"mpiexec -bind-to so", "cket"},
	{"mpiexec --BINDING so", "cket"},
	{"mpiexec --launcher=sl", "urm"},
	{"mpiexec -restart r", "ank"},
	{"mpiexec -f inp", "ut.txt"},
	{"mpiexec -f=inp", "ut.txt"},
	{"mpiexec -f two", `\ words`},
	{"mpiexec -wdir in", "ner/"},
	{"mpiexec -path /bin:in", "ner/"},
	{"mpiexec -n inp", ""},
	{"mpiexec -H node-", "seven"},
	{"mpiexec -hosts a,node-", "seven"},
	{"mpiexec -hosts a:4,node-", "seven"},
	{"mpiexec -genv SOLVER_", "THREADS"},
	{"mpiexec -genvlist A,SOLVER_", "THREADS"},
	{"mpiexec -launcher-exec solv", "er"},

	// The program, however many words the options take.
	{"mpiexec solv", "er"},
	{"mpiexec -n 2 ./ap", "p"},
	{"mpiexec -n=2 -hosts a:4,b:4 solv", "er"},
	{"mpiexec -genv A 1 solv", "er"},
	{"mpiexec -genv A=1 solv", "er"},
	{"mpiexec -genv A solv", ""},
	{"mpiexec -prefix /opt -N 2 -- solv", "er"},
	{"mpiexec -status -stacks-", "on-timeout"},

	// Its arguments, and the next program.
	{"mpiexec ./app inp", "ut.txt"},
	{"mpiexec ./app -hostf", ""},
	{"mpiexec -genv A=1 -hosts a:4 solver imp", "licit"},
	{"mpiexec solver a : -wdi", "r"},
	{"mpiexec ./app : -n 2 solver imp", "licit"},

	{"pmiserv bar", "rier"},
	{"pmiserv help bar", "rier"},
	{"pmiserv -plain", "text"},
	{"pmiserv -n 2 bar", ""},
	{"pmiserv serve -allow", "-launch"},
	{"pmiserv get -allow", ""},
	{"pmiserv get space key --wa", "it"},
	{"pmiserv get inp", ""},
	{"pmiserv serve -secret-file inp", "ut.txt"},
	{"pmiserv join -job j -n 2 solv", "er"},
	{"pmiserv join -serve -- solver imp", "licit"},
	{"pmiserv join solver : -jo", ""},
}

// Each shell finds the files as it does for a user. Then it learns a completion for the program `solver`, and one host.
func TestCompletionInBash(t *testing.T) {
	const loader = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(loader); err != nil {
		testenv.Missing(t, "needs bash-completion: %v", err)
	}
	complete(t, "XDG_DATA_DIRS=$SHARE; . "+loader+"; complete -W implicit solver; echo node-seven >~/hosts; HOSTFILE=~/hosts",
		"bash", "--norc")
}

func TestCompletionInZsh(t *testing.T) {
	complete(t, "fpath+=$SHARE/zsh/site-functions; autoload compinit; compinit -u -D; bindkey -e; "+
		"unsetopt auto_remove_slash; compdef 'compadd implicit' solver; zstyle '*' hosts node-seven", "zsh", "-f")
}

func complete(t *testing.T, setup, shell string, args ...string) {
	home := makeHome(t)
	command := exec.Command(testenv.RequireTool(t, shell), args...)
	command.Dir = home
	command.Env = []string{"HOME=" + home, "PATH=" + home + "/bin:/usr/bin:/bin", "TERM=dumb", "SHARE=" + installShare(t), "SOLVER_THREADS=1"}
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 50, Cols: 500})
	if err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() })
	defer func() {
		hung.Stop()
		_ = command.Process.Kill()
		_ = command.Wait()
		terminal.Close()
	}()

	// Keys that come before the prompt would not reach the line editor. The prompt ends in a byte that nothing else prints.
	screen := bufio.NewReader(terminal)
	enter := func(keys string) string {
		if _, err := fmt.Fprintln(terminal, keys); err != nil {
			t.Fatal(err)
		}
		shown, err := screen.ReadString('\x1f')
		if err != nil {
			t.Fatalf("after %q: %v\n%s", keys, err, shown)
		}
		return shown
	}
	enter(setup + `; PS1=; precmd() { printf '\037'; }; PROMPT_COMMAND=precmd`)
	for _, c := range completions {
		// Ctrl-A and Ctrl-E put the completed line in quotes, to be printed.
		shown := enter(c[0] + "\t\x01printf '<%s>' '\x05'")
		line := shown[strings.LastIndex(shown, "<")+1 : strings.LastIndex(shown, ">")]
		if got := strings.TrimRight(line, " "); got != c[0]+c[1] || strings.Contains(shown, "_muster") {
			t.Errorf("%q became %q, want %q; the screen shows %q", c[0], got, c[0]+c[1], shown)
		}
	}
}

// makeHome returns a folder with things to complete. Completion never runs the commands, so empty files stand in.
func makeHome(t *testing.T) string {
	home := t.TempDir()
	for _, name := range []string{"bin/muster", "bin/pmiserv", "bin/solver", "other/mpiexec", "app", "input.txt", "two words", "inner/file"} {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"mpiexec", "mpirun"} {
		if err := os.Symlink("muster", filepath.Join(home, "bin", name)); err != nil {
			t.Fatal(err)
		}
	}
	return home
}
