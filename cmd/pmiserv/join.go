package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/foreground"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/trust"
)

// indexVariables are where schedulers number the processes that they start. The first that is set counts.
func indexVariables() []string {
	return []string{"JOB_COMPLETION_INDEX", "NOMAD_ALLOC_INDEX", "SLURM_PROCID"}
}

func join(in *input) (err error) {
	what := spec.Join{Job: in.job, Size: in.size, Args: in.words, Env: os.Environ(), Linger: in.linger}
	if in.noPMIx {
		what.PMIx = spec.Never
	} else if in.pmix {
		what.PMIx = spec.Always
	}
	what.First, err = in.firstRank()
	if err != nil {
		return err
	}
	what.Count = min(in.ranksPerJoin, in.size-max(what.First, 0))
	what.Crowded, err = cmdline.Crowded(what.Env)
	if err != nil {
		return usage("%w", err)
	}
	what.Log, err = cmdline.Log(what.Env)
	if err != nil {
		return usage("%w", err)
	}
	secret, err := in.secret()
	if err != nil {
		return err
	}
	ctx, cancel := in.deadline()
	defer cancel()
	if in.alsoServe && what.First == 0 {
		return in.hostAndJoin(ctx, secret, what)
	}
	server, err := in.dial(ctx, in.server, secret)
	if err != nil {
		return err
	}
	what.Local = server.Socket.RemoteAddr().(*net.TCPAddr).IP.IsLoopback()
	what.Timeout = timeLeft(ctx)
	return asExit(foreground.Join(server.Link, what))
}

func (in *input) firstRank() (int, error) {
	if in.rank >= in.size {
		return 0, usage("-rank %d is outside a job of %s", in.rank, counted(in.size, "rank"))
	} else if in.rank != job.AnyRank {
		return in.rank, nil
	}
	for _, name := range indexVariables() {
		value := os.Getenv(name)
		if value == "" {
			continue
		}
		i, err := index(value)
		if err != nil {
			return 0, usage("%s=%s: %w", name, value, err)
		} else if i*in.ranksPerJoin >= in.size {
			return 0, usage("%s=%d means rank %d, which is outside a job of %s", name, i, i*in.ranksPerJoin, counted(in.size, "rank"))
		}
		return i * in.ranksPerJoin, nil
	}
	if in.alsoServe {
		return 0, usage("-serve needs -rank or a scheduler's index, to tell who is the server")
	}
	return job.AnyRank, nil
}

// timeLeft returns 0 only if there is no deadline.
func timeLeft(ctx context.Context) time.Duration {
	if deadline, has := ctx.Deadline(); has {
		return max(time.Until(deadline), time.Millisecond)
	}
	return 0
}

// hostAndJoin runs the server beside its own ranks, and after them until the others have ended too.
func (in *input) hostAndJoin(ctx context.Context, secret *trust.Secret, what spec.Join) error {
	// The name is not looked up: it may not resolve yet, or here stand for a loopback address that others cannot reach.
	host, port, _ := net.SplitHostPort(in.server) // The option has been checked.
	listen, own := ":"+port, "127.0.0.1:"+port
	what.Local = host == "localhost" || net.ParseIP(host).IsLoopback()
	if what.Local {
		listen, own = in.server, in.server
	}
	server, _, err := in.newServer(listen, secret, func(string) {}) // Each join prints the lines about its own job.
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Run(context.Background()) }()
	connection, err := in.dial(ctx, own, secret)
	if err != nil {
		return err
	}
	what.Timeout = timeLeft(ctx)
	signals := catchEndingSignals()
	status, err := foreground.Join(connection.Link, what)
	if err != nil {
		return err
	}
	server.StopWhenIdle()
	// A signal that has ended the ranks ends the server too, rather than leave it waiting for those that have not come.
	if len(signals) > 0 {
		<-signals
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, spec.DefaultGrace)
		defer cancel()
	}
	return awaitServer(ctx, ended, signals, status)
}

func catchEndingSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		if !signal.Ignored(sig) { // Catching it would undo nohup.
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// awaitServer ends with the status of our own ranks, unless they succeeded and the wait for the others is cut short.
func awaitServer(ctx context.Context, ended <-chan error, signals <-chan os.Signal, status int) error {
	var end exit
	select {
	case err := <-ended:
		return asExit(status, err)
	case <-ctx.Done():
		end = exit{msg.StatusTimeout, errors.New("timed out while serving the other ranks")}
	case sig := <-signals:
		end = exit{msg.StatusSignalBase + int(sig.(syscall.Signal)), fmt.Errorf("%v while serving the other ranks", sig)}
	}
	if status != 0 {
		return exit{status: status}
	}
	return end
}
