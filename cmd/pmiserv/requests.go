package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

func put(in *input) error {
	_, err := ask[resident.Result](in, resident.Put{Space: in.words[0], Key: in.words[1], Value: in.words[2]})
	return err
}

func get(in *input) error {
	result, err := ask[resident.Result](in, resident.Get{Space: in.words[0], Key: in.words[1], Wait: in.wait})
	if err != nil {
		return err
	} else if result.Missing {
		return exit{status: msg.StatusFailed}
	}
	return show(result.Value + "\n")
}

func list(in *input) error {
	listing, err := ask[resident.Listing](in, resident.List{Space: strings.Join(in.words, "")})
	if err != nil {
		return err
	}
	var lines strings.Builder
	for i, key := range listing.Keys {
		lines.WriteString(console.Printable(key))
		if i < len(listing.Values) {
			lines.WriteString("\t" + console.Printable(listing.Values[i]))
		}
		lines.WriteByte('\n')
	}
	return show(lines.String())
}

func remove(in *input) error {
	_, err := ask[resident.Result](in, resident.Delete{Space: in.words[0], Key: strings.Join(in.words[1:], ""), Whole: len(in.words) == 1})
	return err
}

func barrier(in *input) error {
	count, err := cmdline.Number(in.words[1], math.MaxInt32)
	if err != nil {
		return usage("the count %q is %w", in.words[1], err)
	}
	_, err = ask[resident.Result](in, resident.Arrive{Barrier: in.words[0], Count: count})
	return err
}

// ask makes one request of the server. It is never sent twice, since a server that comes back has forgotten everything.
func ask[Reply any](in *input, request any) (reply Reply, err error) {
	secret, err := in.secret()
	if err != nil {
		return reply, err
	}
	ctx, cancel := in.deadline()
	defer cancel()
	server, err := in.dialer(in.server, secret).Dial(ctx)
	if err != nil && ctx.Err() != nil {
		return reply, exit{msg.StatusTimeout, fmt.Errorf("timed out after %v: %w", in.timeout, err)}
	} else if err != nil {
		return reply, err
	}
	defer context.AfterFunc(ctx, func() { _ = server.Socket.Close() })()
	err = server.Write(request)
	if err == nil {
		reply, err = tcplink.Await[Reply](server.Link)
	}
	_, fromNetwork := errors.AsType[*net.OpError](err)
	switch {
	case err != nil && ctx.Err() != nil:
		return reply, exit{msg.StatusTimeout, fmt.Errorf("timed out after %v", in.timeout)}
	case fromNetwork || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return reply, fmt.Errorf("lost the server at %s: %w", in.server, tcplink.Cause(err))
	}
	return reply, err
}

// deadline starts the time of -timeout.
func (in *input) deadline() (context.Context, context.CancelFunc) {
	if in.timeout == 0 {
		return context.WithCancel(context.Background())
	}
	return context.WithTimeout(context.Background(), in.timeout)
}

func (in *input) dialer(address string, secret *trust.Secret) tcplink.Dialer {
	return tcplink.Dialer{Address: address, Secret: secret, HostTimeout: in.hostTimeout, Say: say}
}
