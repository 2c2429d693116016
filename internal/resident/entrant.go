package resident

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/tcplink"
)

// redialPause keeps an entrant from spinning at a server that is about to end.
const redialPause = 20 * time.Millisecond

// An Entrant is a join on its way into its job. It has started nothing, so unlike other clients it may dial again when a server ends.
type Entrant struct {
	Dialer   tcplink.Dialer
	Job      string
	Request  job.JoinRequest
	Deadline time.Time         // By Deadline it must be in, and all other ranks too. Zero is for none.
	Say      func(line string) // Say may be called from any goroutine.
}

// Error makes a Late the error of [Entrant.Enter].
func (l Late) Error() string { return "it had failed before this rank came: " + l.Cause }

// Enter returns a connection on which the job's orders follow. It blocks until then, or until the context or the deadline ends.
func (e Entrant) Enter(ctx context.Context) (tcplink.Connection, error) {
	began := time.Now()
	if !e.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, e.Deadline)
		defer cancel()
	}
	var once sync.Once
	e.Dialer.Say = func(line string) { once.Do(func() { e.Say(line) }) }
	for {
		server, err := e.Dialer.Dial(ctx)
		if err != nil {
			return server, err
		}
		err = e.ask(ctx, server, time.Since(began))
		if err == nil {
			return server, nil
		}
		_ = server.Socket.Close() // Nothing of ours is on its way.
		if !tcplink.IsTransient(err) {
			return tcplink.Connection{}, err
		}
		time.Sleep(redialPause)
	}
}

// ask returns nil if the server has let the entrant in.
func (e Entrant) ask(ctx context.Context, server tcplink.Connection, age time.Duration) error {
	request := Join{Job: e.Job, JoinRequest: e.Request, Age: age}
	if !e.Deadline.IsZero() {
		request.Patience = max(time.Until(e.Deadline), time.Nanosecond)
	}
	stopAlarm := context.AfterFunc(ctx, func() { _ = server.Socket.Close() })
	obstacle := "the server has not answered"
	err := server.Write(request)
	if err == nil {
		err = e.awaitAnswer(server.Link, &obstacle)
	}
	if wasInTime := stopAlarm(); !wasInTime {
		return fmt.Errorf("job %s has not begun, since %s", e.Job, obstacle)
	}
	return err
}

// awaitAnswer keeps in obstacle why the server holds the entrant, and tells the user of a hold that lasts.
func (e Entrant) awaitAnswer(l *link.Link, obstacle *string) error {
	types := link.NewTypes(Admitted{}, Held{}, Late{}, tcplink.Refused{})
	answer, err := l.Read(types)
	for {
		held, isHeld := answer.(Held)
		if err != nil || !isHeld {
			break
		}
		*obstacle = held.Cause
		reminder := time.AfterFunc(spec.DefaultGrace, func() { e.Say("job " + e.Job + ": waiting, since " + held.Cause) })
		answer, err = l.Read(types)
		reminder.Stop()
	}
	if err != nil {
		return err
	}
	switch answer := answer.(type) {
	case Admitted:
		return nil
	case Late:
		return answer
	case tcplink.Refused:
		return errors.New(answer.Cause)
	}
	return fmt.Errorf("the server answered a join with a %T", answer)
}
