// Package daemon starts agents through resident servers, one on each host.
//
// [AgentServer] is such a server, and [New] returns the launcher that dials them. They trust each other by a shared
// secret. The server starts an agent for each connection, and from then on only passes bytes.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

const (
	maxDials = 32
	// serverPatience is how long a server that is not there may take to come up.
	serverPatience = 10 * time.Second
)

var errNoLaunchSecret = errors.New("a resident server needs its secret; give -secret-file or MUSTER_SECRET_FILE")

type launcher struct {
	secretFile  string
	hostTimeout time.Duration
}

// New returns a launcher for hosts that have a server, which is an [AgentServer].
func New(cluster spec.Cluster) launch.Launcher {
	return launcher{cluster.SecretFile, cmp.Or(cluster.HostTimeout, spec.DefaultHostTimeout)}
}

func (r launcher) Start(ctx context.Context, hosts []spec.Host, done func(int, *link.Link, error)) {
	secret, err := trust.ReadSecret(r.secretFile)
	if err == nil && secret == nil {
		err = errNoLaunchSecret
	}
	var dials errgroup.Group
	dials.SetLimit(maxDials)
	for index, host := range hosts {
		if err != nil {
			done(index, nil, launch.OwnFault(err))
			continue
		}
		dials.Go(func() error {
			l, err := r.dial(ctx, host.Server, secret)
			done(index, l, err)
			return nil
		})
	}
	_ = dials.Wait() // each has told done
}

func (r launcher) dial(ctx context.Context, address string, secret *trust.Secret) (*link.Link, error) {
	dialling, cancel := context.WithTimeout(ctx, min(serverPatience, r.hostTimeout))
	defer cancel()
	server, err := tcplink.Dialer{Address: address, Secret: secret, Service: tcplink.Launch, HostTimeout: r.hostTimeout}.Dial(dialling)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), address+": ")) // which is the host's name
	}
	// After its welcome the server only passes bytes, so the link to the agent starts afresh.
	starting, cancel := context.WithTimeout(ctx, r.hostTimeout)
	defer cancel()
	stopAlarm := context.AfterFunc(starting, func() { _ = server.Socket.SetDeadline(time.Now()) })
	l, err := link.Open(server.Stream)
	wasInTime := stopAlarm()
	if !wasInTime {
		err = cmp.Or(err, starting.Err())
	}
	if err != nil {
		_ = server.Socket.Close() // which ends the agent
		return nil, fmt.Errorf("the agent at %s did not start: %w", address, tcplink.Cause(err))
	}
	return l, nil
}

// Close has nothing to wait for: the agents are the servers' children.
func (launcher) Close() {}
