package daemon

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tcplink"
)

// An ownAgent is a child of the server.
type ownAgent struct {
	command *exec.Cmd
	wait    func() error
	input   io.WriteCloser
	output  *os.File
}

func startOwnAgent(agents *sys.Supervisor) (a ownAgent, err error) {
	a.command = exec.Command(sys.OwnProgram, launch.AgentFlag) // this very build, even after an upgrade
	a.command.Args[0] = os.Args[0]
	a.command.Env = spec.Env(os.Environ()).Without(func(name string) bool { return name == "MUSTER_SECRET_FILE" })
	a.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL} // its keeper then kills the rest
	// With StdoutPipe, Wait would close the pipe before the agent's last output had been read.
	output, theirs, err := os.Pipe()
	if err != nil {
		return a, err
	}
	defer theirs.Close()
	a.output = output
	a.command.Stdout, a.command.Stderr = theirs, os.Stderr
	a.input, err = a.command.StdinPipe()
	if err == nil {
		a.wait, err = agents.Start(a.command)
	}
	if err != nil {
		output.Close()
	}
	return a, err
}

// relay passes bytes both ways until the agent has ended. The end of its input is what tells it to.
func (a ownAgent) relay(ctx context.Context, client tcplink.Connection) error {
	defer a.output.Close()
	ctx, dismiss := context.WithCancel(ctx)
	defer dismiss()
	var copies sync.WaitGroup
	copies.Go(func() {
		_, _ = io.Copy(a.input, client.Stream)
		dismiss()
		_, _ = io.Copy(io.Discard, client.Stream) // unread input would make a reset of our close
	})
	copies.Go(func() {
		_, _ = io.Copy(client.Stream, a.output)
		dismiss()
		_ = client.Stream.CloseWrite() // if it fails, the client is gone
	})
	ended := make(chan error, 1)
	go func() {
		ended <- a.wait()
		dismiss()
	}()

	<-ctx.Done()
	_ = a.input.Close() // Wait may have done so
	overdue := time.AfterFunc(partingTime, func() {
		_ = a.command.Process.Kill() // each of these fails only for what has ended already
		_ = a.output.Close()
		_ = client.Socket.Close()
	})
	defer overdue.Stop()
	copies.Wait()
	return <-ended
}
