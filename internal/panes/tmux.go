package panes

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
)

// ErrNoTmux says that the program is not installed.
var ErrNoTmux = errors.New("tmux is not on PATH; install it on this host, or debug one rank with -interactive")

// A tmux runs commands on one server.
type tmux struct {
	path       string
	env        spec.Env
	server     []string // has the options that name it, unless it is the user's usual one
	supervisor *sys.Supervisor
	session    string // is the id of the one that mpiexec runs in, or "" for none
}

// findTmux chooses the server. See [Open] for isEnclosed.
func findTmux(isEnclosed bool) (tmux, error) {
	path, err := exec.LookPath("tmux")
	if err != nil {
		return tmux{}, ErrNoTmux
	}
	t := tmux{path: path, env: os.Environ(), supervisor: new(sys.Supervisor)}
	t.session = t.findSession()
	if t.session != "" {
		return t, nil
	}
	t.env = t.env.Without(func(name string) bool { return name == "TMUX" || name == "TMUX_PANE" })
	if isEnclosed && !t.isRunning() {
		t.server = []string{"-L", newName()}
	}
	return t, nil
}

func newName() string { return "mpiexec-" + trust.NewName()[:6] }

func (t tmux) isRunning() bool {
	_, err := t.run("list-sessions")
	return err == nil
}

// findSession does not take TMUX at its word, since srun carries that to hosts where its socket is missing, or is another server's.
func (t tmux) findSession() string {
	fields := strings.Split(os.Getenv("TMUX"), ",") // They are the socket, the server's pid and a session.
	if len(fields) < 3 {
		return ""
	}
	answer, err := t.run("display-message", "-p", "-t", os.Getenv("TMUX_PANE"), "#{pid} #{session_id}")
	if pid, session, _ := strings.Cut(answer, " "); err == nil && pid == fields[len(fields)-2] {
		return session
	}
	return ""
}

func (t tmux) command(args ...string) *exec.Cmd {
	command := exec.Command(t.path, slices.Concat(t.server, args)...)
	command.Env = t.env
	// A server that this command starts would hold the descriptors that are meant for the ranks. A nil file is closed.
	if passed, _ := sys.InheritableDescriptors(); len(passed) > 0 {
		command.ExtraFiles = make([]*os.File, slices.Max(passed))
	}
	return command
}

// run returns what the command prints. An argument that is a semicolon starts another command.
func (t tmux) run(args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	command := t.command(args...)
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Second
	wait, err := t.supervisor.Start(command)
	if err != nil {
		return "", err
	}
	watchdog := time.AfterFunc(patience, func() { _ = command.Process.Kill() }) // It may just have ended.
	err = wait()
	if isInTime := watchdog.Stop(); !isInTime {
		return "", fmt.Errorf("tmux %s: no answer within %v", args[0], patience)
	}
	if err != nil {
		return "", fmt.Errorf("tmux %s: %s", args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return strings.TrimSpace(stdout.String()), nil
}

// A window is the one that holds a job's panes.
type window struct {
	tmux
	id         string // is "" until it is open
	lastPane   string
	ownSession string // is the name of the session that has been made for it, if one has
	prefix     string
}

// open makes the window with one pane, and returns its size. The size that it takes is for a new session.
func (w *window) open(viewer []string, size Size) (Size, error) {
	args := []string{"new-window", "-t", w.session + ":"}
	if w.session == "" {
		w.ownSession = newName()
		args = []string{"new-session", "-s", w.ownSession, "-x", strconv.Itoa(size.Columns), "-y", strconv.Itoa(size.Rows)}
	}
	const format = "#{window_id} #{pane_id} #{window_height} #{window_width} #{prefix}"
	answer, err := w.run(slices.Concat(args, []string{"-d", "-n", "mpiexec", "-P", "-F", format}, viewer)...)
	if err != nil {
		return Size{}, err
	}
	if _, err := fmt.Sscan(answer, &w.id, &w.lastPane, &size.Rows, &size.Columns, &w.prefix); err != nil {
		return Size{}, fmt.Errorf("tmux %s: unexpected answer %q", args[0], answer)
	}
	return size, w.setOptions()
}

func (w *window) setOptions() error {
	var args []string
	for _, option := range [][]string{
		{"remain-on-exit", "on"},
		{"remain-on-exit-format", ""}, // A notice that the pane is dead would push the first line off its screen.
		{"synchronize-panes", "off"},
		{"pane-border-status", "top"},
		{"pane-border-format", " #{pane_title} #{?pane_dead,[ended] ,}"},
	} {
		// With -q, an older tmux passes over an option that it does not know.
		args = slices.Concat(args, []string{";", "set-option", "-q", "-w", "-t", w.id}, option)
	}
	_, err := w.run(args[1:]...)
	return err
}

// split adds a pane after the last.
func (w *window) split(viewer []string) (err error) {
	w.lastPane, err = w.run(slices.Concat(
		[]string{"split-window", "-d", "-t", w.lastPane, "-P", "-F", "#{pane_id}"}, viewer, []string{";", "select-layout", "-t", w.id, "tiled"})...)
	return err
}

// paneSizes lists them in the order in which the panes were made.
func (w *window) paneSizes() (sizes []Size, err error) {
	answer, err := w.run("list-panes", "-t", w.id, "-F", "#{pane_height} #{pane_width}")
	for line := range strings.Lines(answer) {
		var size Size
		if _, err := fmt.Sscan(line, &size.Rows, &size.Columns); err != nil {
			return nil, fmt.Errorf("tmux list-panes: unexpected answer %q", line)
		}
		sizes = append(sizes, size)
	}
	return sizes, err
}
