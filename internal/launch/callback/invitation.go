// Package callback links two of Muster's processes over TLS, where the launcher's own streams cannot carry a link.
//
// One side opens a [Switchboard], and passes its [Invitation] on by a way that only the other side can read.
package callback

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

// headStart is how long one address is tried before the next joins in.
const headStart = 100 * time.Millisecond

// calling is a caller's first message. The answer is [tcplink.Welcome] or [tcplink.Refused].
type calling struct {
	Node string
}

// An Invitation says how to call a [Switchboard].
type Invitation struct {
	Secret      string
	Addresses   []string
	HostTimeout time.Duration
}

// Call returns a link that is open and not attached. The name tells the callers of one switchboard apart.
func (i Invitation) Call(ctx context.Context, name string) (*link.Link, error) {
	other, err := i.dialAny(ctx)
	if err != nil {
		return nil, err
	}
	err = other.Write(calling{Node: name})
	if err == nil {
		_, err = tcplink.Await[tcplink.Welcome](other.Link)
	}
	if err != nil {
		_ = other.Socket.Close() // nothing of ours is on its way
		return nil, tcplink.Cause(err)
	}
	return other.Link, nil
}

// dialAny returns the first connection that opens. An address that leads to some other host fails the handshake.
func (i Invitation) dialAny(ctx context.Context) (tcplink.Connection, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opened, failed, taken := make(chan tcplink.Connection), make(chan error, len(i.Addresses)), make(chan struct{})
	defer close(taken)
	for place, address := range i.Addresses {
		go func() {
			select {
			case <-ctx.Done():
			case <-time.After(time.Duration(place) * headStart):
			}
			dialer := tcplink.Dialer{Address: address, Secret: trust.SecretOf(i.Secret), Service: tcplink.Callback, HostTimeout: i.HostTimeout}
			c, err := dialer.Dial(ctx)
			if err != nil {
				failed <- err
				return
			}
			select {
			case opened <- c:
			case <-taken:
				_ = c.Socket.Close() // the job drops a call that gives no name
			}
		}()
	}
	var causes []string
	for range i.Addresses {
		select {
		case c := <-opened:
			return c, nil
		case err := <-failed:
			causes = append(causes, err.Error())
		}
	}
	const worthReading = 3
	return tcplink.Connection{}, errors.New(strings.Join(causes[:min(len(causes), worthReading)], "; "))
}
