package daemon

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

// partingTime is what an agent has to leave once its client has, and the reverse.
const partingTime = 5 * time.Second

// An AgentServer is `pmiserv serve -allow-launch`. It starts an agent for each client, and knows nothing of jobs.
type AgentServer struct {
	listener *net.TCPListener
	lobby    *tcplink.Lobby
	say      func(line string)
	agents   sys.Supervisor

	places chan struct{} // an element for each client
	full   string        // the cause of a refusal when there is no place
}

// NewAgentServer takes over a listener from [tcplink.Listen]. Any goroutine may call say, which must not block.
func NewAgentServer(listener *net.TCPListener, secret *trust.Secret, maxConnections int, say func(string)) (*AgentServer, error) {
	if secret == nil {
		return nil, errNoLaunchSecret
	}
	const (
		shares    = 10   // a client has up to eight descriptors while its agent starts, and the lobby and we a share each
		maxAgents = 4096 // each holds a thread, and the runtime allows 10,000
	)
	files, _ := sys.DescriptorLimit()
	share := max(files/shares, 1)
	places, limit := maxConnections, "-max-connections"
	if places > maxAgents {
		places, limit = maxAgents, "the most for -allow-launch"
	}
	if places > share {
		places, limit = share, "ulimit -Hn"
	}
	lobby, err := tcplink.NewLobby(listener, tcplink.Launch, secret, min(tcplink.MaxHandshakes, share))
	return &AgentServer{
		listener: listener, lobby: lobby, say: say, places: make(chan struct{}, places),
		full: fmt.Sprintf("the server is at its limit of %d connections (%s)", places, limit),
	}, err
}

// Run serves until the context ends, and then ends the agents and waits for them.
func (s *AgentServer) Run(ctx context.Context) error {
	var accepting sync.WaitGroup
	accepting.Go(func() { s.lobby.AcceptAll(func(client tcplink.Connection) { go s.attend(ctx, client) }) })
	<-ctx.Done()
	err := s.listener.Close()
	accepting.Wait()
	for range cap(s.places) {
		s.places <- struct{}{}
	}
	return err
}

func (s *AgentServer) attend(ctx context.Context, client tcplink.Connection) {
	defer client.Socket.Close() //nolint:errcheck // either the client has closed first, or it is past waiting for
	select {
	case s.places <- struct{}{}:
		defer func() { <-s.places }()
	default:
		client.Refuse(s.full)
		return
	}
	agent, err := startOwnAgent(&s.agents)
	if err != nil {
		client.Refuse(fmt.Sprintf("the server cannot start an agent: %v", err))
		return
	}
	who := fmt.Sprintf("agent %d, for %s,", agent.command.Process.Pid, client.Socket.RemoteAddr())
	s.say(who + " has started")
	_ = client.Write(tcplink.Welcome{}) // the relay meets the same fault
	if err := agent.relay(ctx, client); err != nil {
		s.say(fmt.Sprintf("%s has ended: %v", who, err))
	}
}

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
	// Not StdoutPipe, which Wait would close on the agent's last words.
	output, theirs, err := os.Pipe()
	if err != nil {
		return a, err
	}
	defer theirs.Close()
	a.output, a.command.Stdout, a.command.Stderr = output, theirs, os.Stderr
	if a.input, err = a.command.StdinPipe(); err == nil {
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
