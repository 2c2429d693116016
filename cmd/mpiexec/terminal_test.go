package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/testenv"
)

// A terminal is an interactive bash on a real pseudo-terminal.
type terminal struct {
	t      *testing.T
	master *os.File
	dir    string

	mutex  sync.Mutex
	unseen string // of the screen, after the last match
}

func newTerminal(t *testing.T, bin string) *terminal {
	return startTerminal(t, bin, exec.Command(testenv.RequireTool(t, "bash"), "--norc", "--noediting", "-i"))
}

func startTerminal(t *testing.T, bin string, shell *exec.Cmd) *terminal {
	shell.Dir = t.TempDir()
	shell.Env = []string{"PATH=" + bin + ":/usr/bin:/bin", "PS1=ready> ", "TERM=xterm", "HISTFILE=", "GORACE=" + os.Getenv("GORACE")}
	master, err := pty.StartWithSize(shell, &pty.Winsize{Rows: 30, Cols: 100})
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, master: master, dir: shell.Dir}
	t.Cleanup(func() {
		_ = shell.Process.Kill() // its jobs get a hang-up
		_ = shell.Wait()
		master.Close()
	})
	go func() {
		buffer := make([]byte, 4096)
		for n, err := 0, error(nil); err == nil; n, err = master.Read(buffer) {
			term.mutex.Lock()
			term.unseen += string(buffer[:n])
			term.mutex.Unlock()
		}
	}()
	term.shows("ready> ")
	return term
}

func (term *terminal) must(err error) {
	term.t.Helper()
	if err != nil {
		term.t.Fatal(err)
	}
}

func (term *terminal) press(keys string) {
	_, err := term.master.WriteString(keys)
	term.must(err)
}

// enter types a command at the shell's prompt, and skips its echo.
func (term *terminal) enter(command string) {
	term.press(command + "\r")
	term.shows(regexp.QuoteMeta(command) + "\r\n")
}

// shows waits for the screen to match, and returns it up to the end of the match.
func (term *terminal) shows(pattern string) (screen string) {
	term.t.Helper()
	term.must(eventually(func() error {
		term.mutex.Lock()
		defer term.mutex.Unlock()
		match := regexp.MustCompile(pattern).FindStringIndex(term.unseen)
		if match == nil {
			return fmt.Errorf("the screen lacks %q: %q", pattern, term.unseen)
		}
		screen, term.unseen = term.unseen[:match[1]], term.unseen[match[1]:]
		return nil
	}))
	return screen
}

// ends waits for the prompt, checks the last command's status, and returns the screen before the prompt.
func (term *terminal) ends(status int) (screen string) {
	term.t.Helper()
	screen = strings.TrimSuffix(term.shows("ready> "), "ready> ")
	term.enter("echo $?")
	if got := term.shows("ready> "); got != fmt.Sprintf("%d\r\nready> ", status) {
		term.t.Fatalf("status %q, want %d, after %q", got, status, screen)
	}
	return screen
}

func (term *terminal) prints(command, want string) {
	term.t.Helper()
	term.enter(command)
	if got := term.ends(0); got != want {
		term.t.Errorf("%s: got %q, want %q", command, got, want)
	}
}

// reaches waits for the process whose pid is in a file to be in a state.
func (term *terminal) reaches(pidFile, state string) {
	term.t.Helper()
	pid, err := awaitFile(filepath.Join(term.dir, pidFile))
	term.must(err)
	term.must(eventually(func() error {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); !strings.Contains(string(stat), ") "+state+" ") {
			return fmt.Errorf("not in state %s: %s %w", state, stat, err)
		}
		return nil
	}))
}

func (term *terminal) echoes(want bool) {
	term.t.Helper()
	term.must(eventually(func() error {
		settings, err := unix.IoctlGetTermios(int(term.master.Fd()), unix.TCGETS)
		if err == nil && (settings.Lflag&unix.ECHO != 0) != want {
			err = fmt.Errorf("the terminal's echo is not %v", want)
		}
		return err
	}))
}

const ctrlC, ctrlD, ctrlZ = "\x03", "\x04", "\x1a"

var onATerminal = map[string]func(*terminal){
	"ranks have one only where mpiexec has": func(term *terminal) {
		const which = ` sh -c 'for fd in 0 1 2; do [ -t $fd ] && r=$r$fd; done; echo "<$r>"'`
		term.prints("mpiexec"+which, "<012>\r\n")
		term.prints("mpiexec -output-from 1 -n 2"+which, "<12>\r\n")
		term.prints("mpiexec"+which+" </dev/null 2>/dev/null", "<1>\r\n")
		term.prints("mpiexec"+which+" | cat", "<0>\r\n")
		term.prints("mpiexec -outfile out"+which+"; cat out", "<0>\r\n")
	},
	"what writes to a rank's terminal is waited for, and a daemon that could only read it is not": func(term *terminal) {
		term.prints(`mpiexec sh -c '{ sleep 1.5; echo late; } &'`, "late\r\n")
		term.enter(`mpiexec sh -c 'setsid -f sleep 600 >/dev/null 2>&1'`)
		term.shows(`mpiexec: stopped 1 process`)
		term.ends(0)
	},
	"ranks get pipes when terminals would run short": func(term *terminal) {
		if os.Getuid() != 0 {
			term.t.Skip("mounting needs root")
		}
		const count = ` mpiexec -n 3 sh -c "[ -t 1 ] || echo pipe" </dev/null'`
		term.prints(`echo 1 >few; unshare -m sh -c 'mount --bind few /proc/sys/kernel/pty/max;`+count, strings.Repeat("pipe\r\n", 3))
		term.prints(`unshare -m sh -c 'mount --bind /dev/null /dev/ptmx;`+count, strings.Repeat("pipe\r\n", 3))
	},
	"labels are coloured, and survive a carriage return": func(term *terminal) {
		term.prints("mpiexec -l echo x", "\x1b[36m[0] \x1b[0mx\r\n")
		term.prints(`NO_COLOR=1 mpiexec -l printf '1\r2\n'`, "[0] 1\r[0] 2\r\n")
	},
	"ranks learn its size": func(term *terminal) {
		term.enter(`mpiexec sh -c 'trap "stty size; exit" WINCH; stty size; while :; do sleep .01; done'`)
		term.shows("30 100\r\n")
		term.must(pty.Setsize(term.master, &pty.Winsize{Rows: 20, Cols: 70}))
		term.shows("20 70\r\n")
		term.ends(0)
	},
	"a prompt is answered, and Ctrl-D is not the last word": func(term *terminal) {
		term.enter(`NO_COLOR=1 mpiexec -l -n 2 sh -c '[ $PMI_RANK = 0 ] || exec cat; printf "N? "; cat; echo eof; read x; echo $x'`)
		term.shows(`\[0\] N\? `)
		term.press("five\r")
		term.shows(`^five\r\n\[0\] five\r\n`)
		term.press(ctrlD)
		term.shows(`^\[0\] eof\r\n`)
		term.press("six\r")
		term.shows(`^six\r\n\[0\] six\r\n`)
		term.ends(0)
	},
	"Ctrl-C reaches each rank once, and a second kills": func(term *terminal) {
		term.enter(`mpiexec -grace 1h -n 2 sh -c 'trap "echo got" INT; echo up; while :; do sleep .01; done'`)
		term.shows(`up\s+up`)
		term.press(ctrlC)
		term.shows(`(?s)got\r\n.*got\r\n`)
		term.press(ctrlC)
		if screen := term.ends(130); strings.Contains(screen, "got") {
			term.t.Errorf("more signals arrived: %q", screen)
		}
	},
	"Ctrl-C ends a shell's loop": func(term *terminal) {
		term.enter("for i in 1 2; do mpiexec sh -c 'echo up; exec sleep 100'; done")
		term.shows("up")
		term.press(ctrlC)
		term.ends(130)
	},
	"a command that is typed ahead stays with the shell": func(term *terminal) {
		term.press("mpiexec -n 2 sh -c 'sleep .1'\recho $((6*7))\r")
		term.shows("42\r\n")
	},
	"a rank that only polls gets its line in the end": func(term *terminal) {
		term.enter("mpiexec bash -c 'until read -t 0; do sleep .01; done; cat; echo end'")
		term.press("ab" + ctrlD + ctrlD)
		term.shows("^ababend")
		term.ends(0)
	},
	"an interactive rank's Ctrl-C spares the pipeline": func(term *terminal) {
		term.enter("mpiexec -interactive rank -e 'catch INT' 'say up' caught : sleep 100 | cat")
		term.shows("up")
		term.echoes(false)
		term.press(ctrlC)
		term.shows("caught SIGINT")
		term.echoes(true) // the rank has ended, so Ctrl-C is the job's again
		term.press(ctrlC)
		term.ends(130)
	},
	"Ctrl-Z, bg and fg": func(term *terminal) {
		term.enter(`mpiexec sh -c 'rank -e detach "mark child" hang & echo $$ >pid; read x; kill $!; echo "<$x>"'`)
		term.reaches("child", "S")
		term.reaches("pid", "S")
		term.press(ctrlZ)
		term.reaches("pid", "T")
		term.reaches("child", "T")
		term.ends(128 + int(unix.SIGTSTP))
		term.enter("bg")
		term.reaches("child", "S")
		term.ends(0)
		term.prints("echo for the shell", "for the shell\r\n")
		term.prints("jobs -s", "")
		term.enter("fg")
		term.shows("mpiexec.*\r\n")
		term.press("for the rank\r")
		term.shows("<for the rank>")
		term.ends(0)
	},
	"an interactive rank has its keys and Ctrl-C to itself": func(term *terminal) {
		term.enter(`mpiexec -interactive -n 1 env PS1=inner: bash --norc -i : -n 1 rank -e "await over"`)
		term.shows("inner:")
		term.echoes(false)
		term.press("rank -e 'mark pid' hang\r")
		term.reaches("pid", "S")
		term.press(ctrlC)
		term.shows("inner:")
		term.press(ctrlZ)
		term.ends(128 + int(unix.SIGTSTP))
		term.enter("fg")
		term.echoes(false)
		term.press("echo >over; echo $((6*7)) >/dev/tty; exit\r")
		term.shows("42\r")
		term.ends(0)
		term.echoes(true)
	},
	"a rank that is stopped for using /dev/tty does not hang the job": func(term *terminal) {
		term.enter("mpiexec -n 2 sh -c 'read x </dev/tty'")
		term.shows("rank . .*SIGTTIN.*-interactive")
		term.ends(128 + int(unix.SIGTTIN))
	},
}

func TestOnATerminal(t *testing.T) {
	t.Parallel()
	bin := installPrograms(t)
	for name, story := range onATerminal {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(newTerminal(t, bin))
		})
	}
}
