package foreground

import (
	"context"
	"fmt"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/internal/resident"
	"github.com/muster/muster/internal/spec"
)

// A nameServerLink is the [extra] of -nameserver. It takes the job's names and letters there.
type nameServerLink struct {
	bystander
	job       *realJob
	client    *resident.NameClient
	hasHungUp bool
}

// dialNames has the timer leave it a moment to say why the time has run out.
func dialNames(what spec.Job, timer *LaunchTimer) (*resident.NameClient, error) {
	if what.Timeout == 0 {
		return resident.DialNames(context.Background(), what.Cluster)
	}
	timer.Set(what.Timeout + time.Second)
	ctx, cancel := context.WithDeadline(context.Background(), timer.began.Add(what.Timeout))
	defer cancel()
	client, err := resident.DialNames(ctx, what.Cluster)
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("%w: %w", TimeoutError(what.Timeout), err)
	}
	timer.Set(what.Timeout)
	return client, err
}

func newNameServerLink(r *realJob, client *resident.NameClient) *nameServerLink {
	client.Attach(r.process.IO, resident.NameEvents{
		Say:    r.Say,
		Mailed: func(letter msg.Letter) { r.driver.StepLater(job.Mailed{Letter: letter}) },
		Closed: func() { r.driver.StepLater(job.NameServerLost{}) },
	})
	return &nameServerLink{job: r, client: client}
}

func (l *nameServerLink) intercept(node int, report msg.Report) (isTaken bool) {
	request, isRequest := report.(msg.Request)
	if !isRequest || !names.IsRequest(request) {
		return false
	}
	l.client.Ask(request, func(answer msg.Answer) { l.job.Order(node, answer) })
	return true
}

func (l *nameServerLink) stepped(before, after job.Effects) {
	for _, letter := range after.Letters {
		l.client.Post(letter)
	}
	if after.Restarting {
		l.client.Forget()
	}
	if after.Done && !before.Done {
		l.client.HangUp()
		l.hasHungUp = true
	}
}

func (l *nameServerLink) isClosed() bool { return l.hasHungUp && !l.client.IsHangingUp() }
