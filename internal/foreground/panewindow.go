package foreground

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/loop"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/panes"
	"github.com/muster/muster/internal/program"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

// A paneWindow is the tmux window of a job with -panes, from before the job's loop runs until after that has stopped.
type paneWindow struct {
	*panes.Set
	hostname string

	left  chan struct{} // is made when the window is shown, and closed when tmux no longer has mpiexec's terminal
	leave chan struct{} // is closed to take the terminal back
	// farewell is for the user once left is closed. It is "" if there is nothing to say, or it has been said.
	farewell string
}

// openPaneWindow returns nil for a job without panes. If tmux is to have mpiexec's terminal, it takes that from the job's stdin.
// It blocks.
func openPaneWindow(what *spec.Job) (*paneWindow, error) {
	size := spec.Size(what.Apps)
	ranks := what.Output.Panes.Numbers(size)
	if len(ranks) == 0 {
		return nil, nil
	}
	set, err := panes.Open(ranks, what.Cluster.IsInPool || what.Node.Scheduler != "")
	if _, isCrowded := errors.AsType[*panes.CrowdedError](err); isCrowded || errors.Is(err, panes.ErrNoTmux) {
		return nil, &program.Refusal{Status: msg.StatusUsage, Text: "-panes: " + err.Error()}
	} else if err != nil {
		return nil, fmt.Errorf("-panes: %w", err)
	}
	w := &paneWindow{Set: set, leave: make(chan struct{})}
	w.hostname, _ = os.Hostname() // The job fails without one.
	if w.Terminal == nil || !w.Terminal.ID.IsSame(sys.FileIDOf(syscall.Stdin)) || what.Node.Stdin.Count(size) == 0 {
		return w, nil
	}
	if what.Node.Interactive {
		w.Discard()
		return nil, &program.Refusal{Status: msg.StatusUsage, Text: "-interactive and tmux cannot share this terminal; add that rank to -panes, or run mpiexec in tmux"}
	}
	w.Terminal.Say(fmt.Sprintf("tmux has the keyboard, so stdin is empty for %s", msg.NameRanks(0, what.Node.Stdin.Numbers(size))))
	what.Node.Stdin = spec.Ranks{}
	return w, nil
}

// divert leads the console's output to the panes.
func (w *paneWindow) divert(around *Surroundings) {
	around.Panes = map[int]console.Sink{}
	for rank, pane := range w.Ranks {
		around.Panes[rank] = console.SinkOver(around.Loop, pane)
	}
	if w.Terminal != nil {
		around.Files = lentFiles{around.Files, around.Loop, w.Terminal}
	}
}

// lentFiles are those of a console whose terminal tmux is to have.
type lentFiles struct {
	console.Files
	loop     loop.Loop
	terminal *panes.Terminal
}

func (f lentFiles) Standard(stream msg.Stream) console.StandardFile {
	file := f.Files.Standard(stream)
	if file.ID.IsSame(f.terminal.ID) {
		file.Sink = console.SinkOver(f.loop, f.terminal)
	}
	return file
}

// show puts the window before the user, or says how to. A second call does nothing.
func (w *paneWindow) show(c *command) {
	if w.left != nil {
		return
	}
	w.left = make(chan struct{})
	c.Loop.Go(func() {
		w.farewell = w.present()
		close(w.left)
	}, func() {
		if w.farewell != "" && !c.driver.Latest().Done { // Otherwise the loop may stop before the line is written.
			c.Say(w.farewell)
			w.farewell = ""
		}
	})
}

// present blocks for as long as tmux has the terminal. It returns a line for the user, or "".
func (w *paneWindow) present() (line string) {
	if w.Terminal == nil {
		w.Show()
	} else if err := w.Attach(w.leave); err != nil {
		line = "tmux: " + err.Error() + "; "
	}
	command := w.AttachCommand()
	if command == "" {
		return ""
	}
	return fmt.Sprintf("%sto see the panes, run on %s: %s", line, w.hostname, command)
}

// leaveOpen ends the viewers of a window that has been shown. If that is on mpiexec's terminal, it waits for the user to leave
// tmux, unless a signal or -timeout has cut the job short, or a signal comes now. It blocks.
func (w *paneWindow) leaveOpen(status int, isCutShort bool) {
	if w.left == nil {
		return
	}
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if w.Terminal != nil {
		w.Terminal.Say(fmt.Sprintf("the job has ended with status %d; to close the panes, press %s and then &", status, w.Prefix()))
	}
	w.Close()
	if !isCutShort {
		select {
		case <-w.left:
		case <-signalled.Done():
		}
	}
	close(w.leave)
	<-w.left
	if w.farewell != "" {
		fmt.Fprintln(os.Stderr, "mpiexec:", console.Printable(w.farewell))
	}
}

// discardUnlessShown closes panes in which no rank has run. It does nothing for a job without panes. It blocks.
func (w *paneWindow) discardUnlessShown() {
	if w != nil && w.left == nil {
		w.Discard()
	}
}
