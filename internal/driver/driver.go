// Package driver runs a job on a loop.
package driver

import (
	"fmt"
	"os"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/msg"
	"github.com/muster/muster/internal/trust"
	"github.com/muster/muster/ioloop"
)

// A Driver gives a job its events and its clock, and carries out the effects. None of its functions may call Step.
type Driver struct {
	Loop  *ioloop.Loop
	Job   *job.Job
	Order func(node int, order msg.Order)
	Say   func(line string)
	// Stepped follows each step.
	Stepped func(before, after job.Effects)

	latest job.Effects
	alarm  *ioloop.Timer
}

// Step advances the job.
func (d *Driver) Step(event job.Event) {
	before := d.latest
	d.latest = d.Job.Step(time.Now(), event)
	for _, notice := range d.latest.Notices {
		d.Say(notice)
	}
	for _, order := range d.latest.Orders {
		d.Order(order.Node, order.Order)
	}
	if wake := d.latest.Wake; wake != before.Wake {
		if d.alarm.Stop(); !wake.IsZero() {
			d.alarm = d.Loop.After(time.Until(wake), func() { d.Step(job.Woken{}) })
		}
	}
	d.Stepped(before, d.latest)
}

// Later has the loop advance the job, for a caller that the job's effects could call back into.
func (d *Driver) Later(event job.Event) {
	d.Loop.Defer(func() { d.Step(event) })
}

// IsDone reports whether the job is.
func (d *Driver) IsDone() bool { return d.latest.Done }

// Latest returns the effects of the last step.
func (d *Driver) Latest() job.Effects { return d.latest }

// SpaceName returns a name for the spaces of a job that no other job has, on any host.
func SpaceName() string { return fmt.Sprintf("muster_%d_%s", os.Getpid(), trust.NewName()) }
