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

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/cmdline"
	"github.com/muster/muster/internal/foreground"
	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/tcplink"
	"github.com/muster/muster/internal/trust"
)

// indexVariables are where schedulers number the processes that they start. The first that is set counts.
func indexVariables() []string {
	return []string{"JOB_COMPLETION_INDEX", "NOMAD_ALLOC_INDEX", "SLURM_PROCID"}
}

// A joining is one pmiserv join, as its command line and its surroundings describe it.
type joining struct {
	in            *input
	what          spec.Join
	request       job.JoinRequest
	secret        *trust.Secret
	startDeadline time.Time // startDeadline is zero if there is none.
}

func join(in *input) (err error) {
	j := &joining{in: in}
	if in.startTimeout > 0 {
		j.startDeadline = time.Now().Add(in.startTimeout)
	}
	if j.request, err = in.joinRequest(); err != nil {
		return err
	}
	if j.what, err = in.joinSpec(); err != nil {
		return err
	}
	if j.secret, err = in.secret(); err != nil {
		return err
	}
	ctx, cancel := in.deadline()
	defer cancel()
	if j.isServer() {
		return j.serveAndRun(ctx)
	}
	return asExit(j.run(ctx, in.server))
}

func (in *input) joinRequest() (job.JoinRequest, error) {
	first, err := in.firstRank()
	if err != nil {
		return job.JoinRequest{}, err
	}
	host, err := os.Hostname()
	return job.JoinRequest{
		Size: in.size, First: first, Count: min(in.ranksPerJoin, in.size-max(first, 0)),
		Host: host, Domain: sys.This().MemoryDomain(), AwaitsVerdict: in.waitForJob,
	}, err
}

func (in *input) joinSpec() (what spec.Join, err error) {
	what = spec.Join{Job: in.job, Args: in.words, Env: os.Environ(), Linger: in.linger}
	if in.noPMIx {
		what.PMIx = spec.Never
	} else if in.pmix {
		what.PMIx = spec.Always
	}
	what.Crowded, err = cmdline.Crowded(what.Env)
	if err != nil {
		return what, usage("%w", err)
	}
	what.NoTuning, err = cmdline.NoTuning(what.Env)
	if err != nil {
		return what, usage("%w", err)
	}
	what.Log, err = cmdline.Log(what.Env)
	if err != nil {
		return what, usage("%w", err)
	}
	return what, nil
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

// run enters the job at that address, and runs the ranks.
func (j *joining) run(ctx context.Context, address string) (status int, err error) {
	signals := catchEndingSignals()
	server, err := j.enter(ctx, address, signals)
	if err != nil {
		return 0, err
	}
	what := j.what
	if !j.isServer() {
		what.Local = server.Socket.RemoteAddr().(*net.TCPAddr).IP.IsLoopback()
	}
	if deadline, has := ctx.Deadline(); has {
		what.Timeout = max(time.Until(deadline), time.Millisecond) // 0 would mean none.
	}
	return foreground.Join(server.Link, j.request, what, signals)
}

func (j *joining) isServer() bool { return j.in.alsoServe && j.request.First == 0 }

// enter waits until the job has taken this join in. It catches signals, since a container's first process cannot die of one.
func (j *joining) enter(ctx context.Context, address string, signals <-chan os.Signal) (tcplink.Connection, error) {
	entrant := resident.Entrant{
		Dialer: j.in.dialer(address, j.secret), Job: j.what.Job, Request: j.request, Deadline: j.startDeadline, Say: say,
	}
	var server tcplink.Connection
	entered := make(chan error, 1)
	go func() {
		var err error
		server, err = entrant.Enter(ctx)
		entered <- err
	}()
	select {
	case sig := <-signals:
		return tcplink.Connection{}, signalled(sig, "waiting for the job to begin")
	case err := <-entered:
		return server, j.explain(ctx, err)
	}
}

// explain gives an error of [resident.Entrant.Enter] the status that goes with it.
func (j *joining) explain(ctx context.Context, err error) error {
	late, isLate := errors.AsType[resident.Late](err)
	switch {
	case err == nil:
		return nil
	case isLate:
		return exit{late.Status, fmt.Errorf("job %s: %w", j.what.Job, late)}
	case ctx.Err() != nil:
		return exit{msg.StatusTimeout, fmt.Errorf("timed out after %v: %w", j.in.timeout, err)}
	case !j.startDeadline.IsZero() && !time.Now().Before(j.startDeadline):
		return exit{msg.StatusTimeout, fmt.Errorf("timed out after %v (-start-timeout): %w", j.in.startTimeout, err)}
	}
	return err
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

func signalled(sig os.Signal, during string) exit {
	number := sig.(syscall.Signal)
	return exit{msg.StatusSignalBase + int(number), fmt.Errorf("got %s while %s", unix.SignalName(number), during)}
}
