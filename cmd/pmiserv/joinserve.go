package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
)

// shortFarewell is time enough for the joins that are dialling already, since they try at least once a second.
const shortFarewell = 5 * time.Second

// serveAndRun is join -serve. It runs the server beside its own ranks, and after them until the others have ended too.
func (j *joining) serveAndRun(ctx context.Context) error {
	// The name is not looked up: it may not resolve yet, or here stand for a loopback address that others cannot reach.
	host, port, _ := net.SplitHostPort(j.in.server) // The option has been checked.
	listen, own := ":"+port, "127.0.0.1:"+port
	j.what.Local = host == "localhost" || net.ParseIP(host).IsLoopback()
	if j.what.Local {
		listen, own = j.in.server, j.in.server
	}
	server, _, err := j.in.newServer(listen, j.secret, func(string) {}) // Each join prints the lines about its own job.
	if err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- server.Run(context.Background()) }()
	signals := catchEndingSignals()
	status, err := j.run(ctx, own)
	if err != nil {
		return err
	}

	farewell := resident.Farewell{Job: j.what.Job, Until: j.endOfFarewell(), Say: sayInBackground()}
	// A signal that has ended the ranks ends the server too, rather than leave it waiting for those that have not come.
	if len(signals) > 0 {
		<-signals
		farewell.Until = time.Now()
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, spec.DefaultGrace)
		defer cancel()
	}
	server.StopWhenIdle(farewell)
	err = awaitServer(ctx, ended, signals)
	switch {
	case status != 0:
		return exit{status: status}
	case err != nil:
		return err
	}
	if verdict, hasFailed := server.FailedStart(j.what.Job); hasFailed {
		return exit{verdict.Status, fmt.Errorf("job %s: %s", j.what.Job, verdict.Cause)}
	}
	return nil
}

// endOfFarewell returns how long the server stays for the ranks that its job has failed without, or zero for no limit.
func (j *joining) endOfFarewell() time.Time {
	soon := time.Now().Add(shortFarewell)
	if j.in.waitForJob || (!j.startDeadline.IsZero() && j.startDeadline.Before(soon)) {
		return j.startDeadline
	}
	return soon
}

// awaitServer returns nil only if the server has ended in good order.
func awaitServer(ctx context.Context, ended <-chan error, signals <-chan os.Signal) error {
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return exit{msg.StatusTimeout, errors.New("timed out while serving the other ranks")}
	case sig := <-signals:
		return signalled(sig, "serving the other ranks")
	}
}
