package panes

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/term"

	"github.com/muster/muster/internal/sys"
)

// keptOutput is how much of what a terminal has missed is written to it afterwards.
const keptOutput = 1 << 20

// A Terminal is mpiexec's own, which it lends to tmux. What mpiexec writes to it appears in a pane too, and meanwhile
// only there. Any goroutine may use it.
type Terminal struct {
	Pane *Pane
	ID   sys.FileID

	file *os.File

	mutex   sync.Mutex
	isLent  bool
	missed  []byte
	dropped int // bytes from the start of missed
}

// findTerminal returns nil unless this process runs in the foreground of one.
func findTerminal() *Terminal {
	for _, fd := range []int{syscall.Stdin, syscall.Stdout, syscall.Stderr} {
		if term.IsTerminal(fd) && sys.MayUseTerminal(fd) {
			return &Terminal{ID: sys.FileIDOf(fd), file: []*os.File{os.Stdin, os.Stdout, os.Stderr}[fd]}
		}
	}
	return nil
}

// windowSize leaves a line for tmux's status.
func (t *Terminal) windowSize() Size {
	size, _ := sys.OnDescriptor(t.file, func(fd int) (size Size, err error) {
		size.Columns, size.Rows, err = term.GetSize(fd)
		return size, err
	})
	if size.Rows < 2 || size.Columns < 1 { // The terminal does not say, and tmux then assumes this.
		size = Size{Rows: 24, Columns: 80}
	}
	size.Rows--
	return size
}

// Say writes a line of mpiexec's own to the pane alone.
func (t *Terminal) Say(line string) {
	_, _ = io.WriteString(t.Pane, "mpiexec: "+line+"\r\n") // It never fails.
}

func (t *Terminal) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	_, _ = t.Pane.Write(bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))) // It never fails.
	if !t.isLent {
		return t.file.Write(data)
	}
	t.missed = append(t.missed, data...)
	if excess := len(t.missed) - keptOutput; excess > 0 {
		t.missed = t.missed[excess:]
		t.dropped += excess
	}
	return len(data), nil
}

// lendTo runs a client of tmux until it ends, or until stop is closed.
func (t *Terminal) lendTo(client *exec.Cmd, supervisor *sys.Supervisor, stop <-chan struct{}) error {
	t.mutex.Lock()
	t.isLent = true
	t.mutex.Unlock()
	defer t.takeBack()

	var complaint strings.Builder
	client.Stdin, client.Stdout, client.Stderr = t.file, t.file, &complaint
	client.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} // At that signal it puts the terminal back as it was.
	wait, err := supervisor.Start(client)
	if err != nil {
		return err
	}
	ended := make(chan error)
	go func() { ended <- wait() }()
	select {
	case err = <-ended:
	case <-stop:
		_ = client.Process.Signal(syscall.SIGTERM) // It may just have ended.
		<-ended
	}
	if err != nil && complaint.Len() > 0 {
		return errors.New(strings.TrimSpace(complaint.String()))
	}
	return nil
}

// takeBack ignores errors, since a terminal that is gone fails the next write too.
func (t *Terminal) takeBack() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.dropped > 0 {
		_, _ = fmt.Fprintf(t.file, "mpiexec: %d bytes of output were shown only in tmux\n", t.dropped)
	}
	_, _ = t.file.Write(t.missed)
	t.isLent, t.missed, t.dropped = false, nil, 0
}
