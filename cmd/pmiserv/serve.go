package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"syscall"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/foreground"
	"github.com/muster/muster/internal/launch/daemon"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

func serveOneJob(in *input) error {
	log, err := cmdline.Log(os.Environ())
	if err != nil {
		return usage("%w", err)
	}
	where := cmp.Or(in.listen, "127.0.0.1:0")
	address, err := resolve(where)
	switch {
	case err != nil:
		return err
	case address.IP.To4() == nil && !isWildcard(address):
		return usage("-listen %s: MPI libraries cannot take an IPv6 address in PMI_PORT", where)
	case !address.IP.IsLoopback() && !in.plaintext:
		return usage("-listen %s faces a network, and PMI is not encrypted; allow that with -plaintext, or use serve and join with a secret", where)
	case in.maxBytes < spec.JobBytes:
		return usage("-max-bytes %d leaves no room for the job; give at least %d", in.maxBytes, spec.JobBytes)
	}
	listener, shown, err := in.listenOn(address)
	if err != nil {
		return err
	}
	file, err := listener.File()
	if err := cmp.Or(err, listener.Close()); err != nil {
		return err
	}
	return asExit(foreground.Standalone(spec.Standalone{
		Ranks: in.size, Listener: file, Address: shown, Loopback: address.IP.IsLoopback(), Timeout: in.timeout,
		MaxConnections: in.maxConnections, MaxBytes: in.maxBytes, Log: log,
	}))
}

func serve(in *input) error {
	secret, err := in.secret()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	// The jobs matter more than the reader of the log. Ignoring the signal would pass that on to agents.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if in.allowLaunch {
		return serveLaunches(ctx, in, secret)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(20) // Most memory is that of idle connections, which the default would double.
	}
	server, shown, err := in.newServer(cmp.Or(in.listen, defaultServer), secret, sayInBackground())
	if err != nil {
		return err
	}
	if err := show("MUSTER_SERVER=" + shown + "\n"); err != nil {
		return err
	}
	return server.Run(ctx)
}

func serveLaunches(ctx context.Context, in *input, secret *trust.Secret) error {
	if secret == nil {
		return usage("-allow-launch needs a secret, even on loopback; give -secret-file, with the text of `pmiserv secret`")
	}
	address, err := resolve(cmp.Or(in.listen, defaultServer))
	if err != nil {
		return err
	}
	listener, shown, err := in.listenOn(address)
	if err != nil {
		return err
	}
	server, err := daemon.NewAgentServer(listener, secret, in.maxConnections, sayInBackground())
	if err != nil {
		return err
	}
	if err := show("MUSTER_SERVER=" + shown + "\n"); err != nil {
		return err
	}
	return server.Run(ctx)
}

// sayInBackground returns a say that never blocks. It drops lines while stderr is stuck.
func sayInBackground() func(line string) {
	lines := make(chan string, 256)
	go func() {
		for line := range lines {
			say(line)
		}
	}()
	return func(line string) {
		select {
		case lines <- line:
		default:
		}
	}
}

// newServer returns a server that listens but does not run yet, and its address for clients.
func (in *input) newServer(where string, secret *trust.Secret, say func(string)) (*resident.Server, string, error) {
	address, err := resolve(where)
	if err != nil {
		return nil, "", err
	}
	if secret == nil && !address.IP.IsLoopback() {
		return nil, "", usage("listening on %s, beyond loopback, needs a secret; give -secret-file, with the text of `pmiserv secret`", where)
	}
	listener, shown, err := in.listenOn(address)
	if err != nil {
		return nil, "", err
	}
	server, err := resident.New(listener, resident.Options{
		Secret: secret, MaxConnections: in.maxConnections, MaxJobs: in.maxJobs, MaxBytes: in.maxBytes,
		RequestTime: in.hostTimeout, IsInJoin: in.alsoServe, Say: say,
	})
	return server, shown, err
}

func resolve(where string) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", where)
	if err != nil {
		return nil, usage("cannot listen on %s: %w", where, tcplink.Cause(err))
	}
	return address, nil
}

func isWildcard(address *net.TCPAddr) bool { return address.IP == nil || address.IP.IsUnspecified() }

// listenOn also returns the address to give to clients.
func (in *input) listenOn(address *net.TCPAddr) (listener *net.TCPListener, shown string, err error) {
	listener, err = tcplink.Listen(address, in.hostTimeout)
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %s: %w", address, tcplink.Cause(err))
	}
	if !isWildcard(address) {
		return listener, listener.Addr().String(), nil
	}
	host, err := os.Hostname()
	return listener, net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), err
}

func (in *input) secret() (*trust.Secret, error) {
	secret, err := trust.ReadSecret(in.secretFile)
	if err != nil {
		return nil, usage("%w", err)
	}
	return secret, nil
}

// printSecret makes a new file private first, since a shell's > gives it a mode that would have the secret refused.
func printSecret(*input) error {
	if file, err := os.Stdout.Stat(); err == nil && file.Mode().IsRegular() && file.Size() == 0 {
		_ = os.Stdout.Chmod(0o600) // This fails if the file is another user's. Whoever reads it checks its mode.
	}
	return show(trust.NewSecretText() + "\n")
}
