package ssh

import (
	"fmt"
	"io"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/link"
)

// FramedArgument after [launch.AgentFlag] is followed by a mark, and says that the agent must write through [Framed].
const FramedArgument = "framed"

// maxFrame leaves room for a frame's first line within PIPE_BUF, up to which no other writer can get in between.
const maxFrame = 4000

// Framed returns the stdout of an agent that shares it with whatever the login's files have left running.
func Framed(stdout io.WriteCloser, mark string) io.WriteCloser {
	return &frameWriter{WriteCloser: stdout, mark: mark}
}

type frameWriter struct {
	io.WriteCloser
	mark  string
	frame []byte
}

func (w *frameWriter) Write(data []byte) (written int, err error) {
	for written < len(data) {
		part := data[written:min(written+maxFrame, len(data))]
		w.frame = append(fmt.Appendf(w.frame[:0], "\n%s data %d\n", w.mark, len(part)), part...)
		if _, err := w.WriteCloser.Write(w.frame); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

// Read returns what the agent has written through [Framed].
func (d *dialogue) Read(data []byte) (int, error) {
	for d.unread <= 0 {
		word, rest, err := d.nextLine()
		if err != nil {
			return 0, err
		}
		number, _ := strconv.Atoi(rest) // the script and the agent give only numbers
		switch word {
		case "data":
			d.unread = number
		case "ended":
			return 0, d.agentEnded(number)
		}
	}
	n, err := d.lines.Read(data[:min(len(data), d.unread)])
	d.unread -= n
	return n, err
}

// agentEnded returns the error that ends the link. It takes the status as the shell gives it.
func (d *dialogue) agentEnded(status int) error {
	if name := unix.SignalName(syscall.Signal(status - 128)); name != "" {
		return link.EndedError("its agent was killed by " + name)
	}
	if status != 0 {
		return link.EndedError(d.reason(fmt.Sprint("its agent ended with status ", status)))
	}
	d.awaitEnd() // a scheduler's tool that is killed may count as a failed task
	return io.EOF
}
