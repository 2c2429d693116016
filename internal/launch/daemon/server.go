package daemon

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

// partingTime is how long an agent has to leave once its client has, and the reverse.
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
	if err != nil {
		return nil, err
	}
	return &AgentServer{
		listener: listener, lobby: lobby, say: say, places: make(chan struct{}, places),
		full: fmt.Sprintf("the server is at its limit of %d connections (%s)", places, limit),
	}, nil
}

// Run serves until the context ends, and then ends the agents and waits for them.
func (s *AgentServer) Run(ctx context.Context) error {
	var accepting sync.WaitGroup
	accepting.Go(func() { s.lobby.AcceptAll(func(client tcplink.Connection) { go s.attend(ctx, client) }) })
	<-ctx.Done()
	err := s.listener.Close()
	accepting.Wait()
	for range cap(s.places) { // a client holds its place until its agent has ended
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
