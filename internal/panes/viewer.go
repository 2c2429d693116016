package panes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/muster/muster/internal/sys"
)

const viewerFlag = "--muster-pane"

// tmux may drop the last output of a process that exits. So a viewer ends with a question for the terminal's status, whose
// answer shows that tmux has read all before it.
const (
	statusQuestion  = "\x1b[5n"
	statusAnswer    = "\x1b[0n"
	viewersLastWait = time.Second
)

// IsViewer reports whether tmux has started this process as the viewer of a pane.
func IsViewer() bool { return len(os.Args) == 3 && os.Args[1] == viewerFlag }

// ViewerMain is the whole life of a viewer. It returns the exit status.
func ViewerMain() int {
	sys.SetName("muster-pane")
	if err := view(os.Args[2]); err != nil {
		fmt.Fprintf(os.Stderr, "muster-pane: %v\r\n", err)
		return 1
	}
	return 0
}

func view(address string) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: address})
	if err != nil {
		return err
	}
	if _, err := sys.OnDescriptor(conn, sys.OwnUsersPeer); err != nil {
		return err
	}
	if _, err := term.MakeRaw(unix.Stdin); err != nil {
		return err
	}
	keys, shown := make(chan []byte), make(chan struct{})
	go readKeys(keys)
	go func() {
		_, _ = io.Copy(os.Stdout, conn) // It ends with mpiexec, or with the pane.
		close(shown)
	}()
	report(json.NewEncoder(conn), keys, shown)
	awaitTmux(keys)
	return nil
}

func readKeys(keys chan<- []byte) {
	defer close(keys)
	buffer := make([]byte, 4<<10)
	for {
		n, err := os.Stdin.Read(buffer)
		if err != nil {
			return
		}
		keys <- bytes.Clone(buffer[:n])
	}
}

// report sends events until all output is shown, or the pane is gone.
func report(to *json.Encoder, keys <-chan []byte, shown <-chan struct{}) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, unix.SIGWINCH)
	for event := describePane(); ; {
		_ = to.Encode(event) // If mpiexec is gone, its last output may still be on the way.
		select {
		case <-shown:
			return
		case <-resized:
			event = describePane()
		case typed, isOpen := <-keys:
			if !isOpen {
				return
			}
			event = Event{Keys: typed}
		}
	}
}

func describePane() Event {
	columns, rows, _ := term.GetSize(unix.Stdin) // It fails only if the pane is gone.
	return Event{Size: Size{Rows: rows, Columns: columns}, Term: os.Getenv("TERM")}
}

func awaitTmux(keys <-chan []byte) {
	fmt.Print(statusQuestion)
	timeout := time.After(viewersLastWait)
	for {
		select {
		case typed, isOpen := <-keys:
			if !isOpen || bytes.Contains(typed, []byte(statusAnswer)) {
				return
			}
		case <-timeout:
			return
		}
	}
}
