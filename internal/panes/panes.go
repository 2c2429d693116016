// Package panes is the tmux side of -panes: it opens a window with a pane for each chosen rank, and shows it to the user.
//
// No rank runs below tmux. Each pane runs a viewer, which is mpiexec's binary in another role, and which connects to
// mpiexec on an abstract Unix socket. The viewer shows the bytes that it gets, and sends back keys and its size. It ends
// with that connection, however mpiexec ends, and tmux then keeps the pane's last screen.
//
// The package knows nothing of jobs or of the event loop. Its functions block unless they say otherwise.
package panes

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/trust"
)

// patience is how long tmux may take over one command, and a viewer to connect.
const patience = 20 * time.Second

// ownTitle gives mpiexec's own pane its title.
const ownTitle = "\x1b]2;mpiexec: Ctrl-C here stops the job\x1b\\"

// A Set is the panes of one job.
type Set struct {
	Ranks map[int]*Pane
	// Terminal is nil unless mpiexec has opened a tmux, and is to lend its own terminal to that.
	Terminal *Terminal

	window *window
	all    []*Pane
}

// Open makes a window that is not shown yet. It may start a tmux server, and so must come before this process adopts orphans.
//
// isEnclosed says that a pool or a scheduler will end whatever this process leaves running. A server that it starts is then
// a separate one, since the user's usual server would take later sessions with it.
func Open(ranks []int, isEnclosed bool) (*Set, error) {
	tmux, err := findTmux(isEnclosed)
	if err != nil {
		return nil, err
	}
	s, count, size := &Set{Ranks: map[int]*Pane{}}, len(ranks), unseenSize
	if tmux.session == "" {
		s.Terminal = findTerminal()
	}
	if s.Terminal != nil {
		count, size = count+1, s.Terminal.windowSize()
	}
	s.window = &window{tmux: tmux}
	if err := s.fill(count, len(ranks), size); err != nil {
		s.Discard()
		return nil, err
	}
	for i, rank := range ranks {
		s.Ranks[rank] = s.all[i]
	}
	if s.Terminal != nil {
		s.Terminal.Pane = s.all[count-1]
		_, _ = io.WriteString(s.Terminal.Pane, ownTitle) // It never fails.
	}
	return s, nil
}

// fill opens the window with count panes, of which the first are for ranks. The size is for a session of mpiexec's own.
func (s *Set) fill(count, forRanks int, size Size) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	// The name is random so that no one can take it first.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@muster-panes-" + trust.NewName()})
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }() // It has no file to remove.
	viewer := []string{program, viewerFlag, listener.Addr().String()}
	size, err = s.window.open(viewer, size)
	if err != nil {
		return err
	}
	if room := size.room(); room < count {
		return &CrowdedError{Wanted: forRanks, Room: max(0, room-(count-forRanks)), Window: size}
	}
	for {
		pane, err := accept(listener)
		if err != nil {
			return err
		}
		s.all = append(s.all, pane)
		if len(s.all) == count {
			return s.awaitSizes()
		}
		if err := s.window.split(viewer); err != nil {
			return err
		}
	}
}

// awaitSizes lets each rank start with its pane's final size. tmux tells a pane of a new size only after a moment.
func (s *Set) awaitSizes() error {
	sizes, err := s.window.paneSizes()
	if err != nil {
		return err
	}
	if len(sizes) != len(s.all) {
		return errors.New("a pane was added or closed while the window was being made")
	}
	deadline := time.Now().Add(2 * time.Second) // The user may have changed the size again.
	for i, pane := range s.all {
		pane.awaitSize(sizes[i], deadline)
	}
	return nil
}

// Supervise has the later commands of tmux started by the supervisor of a process that adopts orphans. It does not block.
func (s *Set) Supervise(supervisor *sys.Supervisor) { s.window.supervisor = supervisor }

// Show makes the window the current one, in the tmux that mpiexec runs in. It does nothing in any other.
func (s *Set) Show() {
	if s.window.ownSession == "" {
		_, _ = s.window.run("select-window", "-t", s.window.id) // The user may have closed it.
	}
}

// Attach shows the window on Terminal, until the user leaves tmux or stop is closed.
func (s *Set) Attach(stop <-chan struct{}) error {
	return s.Terminal.lendTo(s.window.command("attach-session", "-t", "="+s.window.ownSession), s.window.supervisor, stop)
}

// AttachCommand is what shows the window. It is "" if that is in the tmux that mpiexec runs in, or has been closed.
func (s *Set) AttachCommand() string {
	name := s.window.ownSession
	if name == "" {
		return ""
	}
	if _, err := s.window.run("has-session", "-t", "="+name); err != nil {
		return ""
	}
	return strings.Join(slices.Concat([]string{"tmux"}, s.window.server, []string{"attach", "-t", name}), " ")
}

// Prefix is the key that starts the commands of this tmux, such as C-b. It does not block.
func (s *Set) Prefix() string { return s.window.prefix }

// Close ends the viewers, and leaves the panes with their last screens.
func (s *Set) Close() {
	deadline := time.Now().Add(2 * viewersLastWait)
	for _, pane := range s.all {
		pane.hangUp(deadline)
	}
	for _, pane := range s.all {
		pane.awaitEnd()
	}
}

// Discard is Close for panes that have nothing to show.
func (s *Set) Discard() {
	if s.window.id != "" {
		_, _ = s.window.run("kill-window", "-t", s.window.id) // It may be gone.
	}
	s.Close()
}

// A CrowdedError says that the window is too small.
type CrowdedError struct {
	Wanted, Room int // in panes for ranks
	Window       Size
}

func (e *CrowdedError) Error() string {
	return fmt.Sprintf("too many panes: a window of %d columns and %d lines fits %d, not %d; choose fewer ranks, or enlarge the terminal",
		e.Window.Columns, e.Window.Rows, e.Room, e.Wanted)
}
