package ssh

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// ticksOfPatience divides the time limit. Counting ticks leaves out the time for which this process was suspended.
const ticksOfPatience = 10

// A loginWatch closes a login that is given up, or that makes no progress.
type loginWatch struct {
	idleTicks atomic.Int32
	stopped   chan struct{}
	outcome   chan error
}

// watchLogin begins a watch, which the caller must stop. A limit of 0 allows a login any time.
func watchLogin(ctx context.Context, l *login, limit time.Duration) *loginWatch {
	w := &loginWatch{stopped: make(chan struct{}), outcome: make(chan error, 1)}
	go func() {
		err := w.run(ctx, l, limit)
		if err != nil {
			l.abandon()
		}
		w.outcome <- err
	}()
	return w
}

func (w *loginWatch) run(ctx context.Context, l *login, limit time.Duration) error {
	ticks := time.Tick(limit / ticksOfPatience)
	for {
		select {
		case <-w.stopped:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks:
		}
		if isPrompting(l.process.Pid) {
			w.progress()
			continue
		}
		idleTicks := w.idleTicks.Add(1)
		if idleTicks >= ticksOfPatience {
			late := fmt.Sprintf("%s got no answer, or the login did not finish, within %v (-host-timeout)", l.program, limit)
			if said := l.said.String(); said != "" {
				return fmt.Errorf("%s; it last said: %s", late, said)
			}
			return errors.New(late)
		}
	}
}

func (w *loginWatch) progress() { w.idleTicks.Store(0) }

// stop returns why the watch has closed the login, or nil if it has not.
func (w *loginWatch) stop() error {
	close(w.stopped)
	return <-w.outcome
}
