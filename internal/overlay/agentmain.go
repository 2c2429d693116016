package overlay

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/launch/slurm"
	"github.com/muster/muster/internal/launch/ssh"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/nodehost"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tunnel"
	"github.com/muster/muster/ioloop"
)

// IsAgent reports whether this process was started as an agent, and so must call [AgentMain].
func IsAgent() bool { return len(os.Args) > 1 && os.Args[1] == launch.AgentFlag }

// AgentMain is the life of an agent's process. It returns its exit status.
func AgentMain() int {
	if err := runAgent(); err != nil {
		fmt.Fprintln(os.Stderr, "muster agent:", console.Printable(err.Error())) // Its launcher passes that on.
		return msg.StatusInternal
	}
	return 0
}

// runAgent leaves whatever still runs to the keepers, which kill it when they see this process go.
func runAgent() error {
	uplink, err := openUplink(os.Args[2:])
	if err != nil {
		return err
	}
	process, err := nodehost.NewProcess(0)
	if err != nil {
		return err
	}
	process.IsAgent = true
	login, signals := spec.Env(os.Environ()), append(sys.StoppingSignals(), syscall.SIGTSTP)
	if isInStep(os.Args[2:]) {
		login, signals = slurm.RanksEnv(login), append(signals, sys.ProgramSignals()...)
	}
	var launchers *Launchers
	var agentErr error
	agent := NewAgent(AgentConfig{
		Loop: process.Loop, Hostname: process.Hostname, Login: login, NewNode: NodesOf(process),
		Uplink:    linkConn{uplink, process.IO, Types(), new(link.Broadcast), func() {}},
		Lease:     process.Parent.Lease,
		ServePool: func(start StartAgent, up func(any)) func(tunnel.Piece) { return servePool(process, login, start, up) },
		Connector: func(start StartAgent) Connector {
			launchers = NewLaunchers(process, start.Cluster, start.Dir)
			return launchers
		},
		Peers: func(start StartAgent) Peers { return &tlsPeers{process: process, cluster: start.Cluster} },
		Ended: func(err error) {
			agentErr = err
			process.IO.Stop()
		},
	})
	passOnSignals(process.IO, agent, signals)
	err = process.IO.Run()
	if launchers != nil {
		launchers.Close()
	}
	return cmp.Or(err, agentErr)
}

func passOnSignals(eventLoop *ioloop.Loop, agent *Agent, signals []syscall.Signal) {
	caught := make(chan os.Signal, 64)
	for _, s := range signals {
		signal.Notify(caught, s)
	}
	go func() { // It ends with the process.
		for received := range caught {
			switch s := received.(syscall.Signal); {
			case s == syscall.SIGTSTP:
				eventLoop.Post(agent.ExpectSuspension)
			case slices.Contains(sys.StoppingSignals(), s):
				eventLoop.Post(func() { agent.Signalled(s) })
			default:
				eventLoop.Post(func() { agent.PassOn(s) })
			}
		}
	}()
}

func isInStep(args []string) bool { return slices.Equal(args, []string{slurm.CallbackArgument}) }

// openUplink returns an agent's link to whatever has started it, given the arguments after its flag.
func openUplink(args []string) (*link.Link, error) {
	if isInStep(args) {
		return slurm.CallBack()
	}
	if slices.Equal(args, []string{ssh.ListenArgument}) {
		return ssh.AwaitCall()
	}
	isFramed := len(args) == 2 && args[0] == ssh.FramedArgument
	if len(args) > 0 && !isFramed {
		return nil, errors.New("an agent takes no argument " + args[0])
	}
	// Nothing else may read or write the link, and the keeper would inherit it.
	in, out, err := sys.TakeStdio()
	if err != nil {
		return nil, err
	}
	var output io.WriteCloser = out
	if isFramed {
		output = ssh.Framed(output, args[1])
	}
	return link.Open(struct {
		io.Reader
		io.WriteCloser
	}{bufio.NewReader(in), output})
}
