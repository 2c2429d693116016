package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/internal/launch/callback"
	"github.com/muster/muster/internal/link"
)

// lastWordsTime is how long an agent's own line is awaited once srun has told of its end. The two come by different connections.
const lastWordsTime = time.Second

// An awaitedNode goes by Slurm's name for it. SLURM_NODEID would not do: it follows Slurm's order, not ours.
type awaitedNode struct {
	name string
	done func(*link.Link, error)
}

func failAll(nodes []awaitedNode, err error) {
	for _, node := range nodes {
		node.done(nil, err)
	}
}

// A rollCall accounts for each node of a step, by its call or by what srun says.
type rollCall struct {
	awaited []awaitedNode
	lacking map[string][]awaitedNode // has the nodes that lack Muster, by the folder that can take a copy

	ended     map[string]error // has what srun has said of the end of awaited nodes
	lastWords <-chan time.Time // is nil while there are none

	calledCount, lackingCount int

	firstError, lastLine string // of srun's output
}

// take returns when no node is awaited. The time runs from the last call, so that a large job is not cut short.
func (r *rollCall) take(ctx context.Context, calls <-chan callback.Call, step *srun, patience time.Duration) {
	silence := time.NewTimer(patience)
	defer silence.Stop()
	for len(r.awaited) > 0 {
		select {
		case c := <-calls:
			r.called(c)
			silence.Reset(patience)
		case line, open := <-step.lines:
			if open {
				r.heard(line)
			} else {
				r.abandon(r.whyEnded(step))
			}
		case <-r.lastWords:
			r.failEnded()
		case <-silence.C:
			r.abandon(r.because(fmt.Sprintf("its agent did not call back within %v (-host-timeout)", patience)))
		case <-ctx.Done():
			r.abandon(ctx.Err())
		}
	}
}

func (r *rollCall) noteEnd(name string, cause error) {
	if r.ended == nil {
		r.ended, r.lastWords = map[string]error{}, time.After(lastWordsTime)
	}
	r.ended[name] = cause
}

// failEnded is for those that have given no cause of their own.
func (r *rollCall) failEnded() {
	for _, name := range slices.Sorted(maps.Keys(r.ended)) {
		if node, found := r.tickOff(name); found {
			node.done(nil, r.ended[name])
		}
	}
	r.ended, r.lastWords = nil, nil
}

func (r *rollCall) abandon(err error) {
	r.failEnded()
	failAll(r.awaited, err)
	r.awaited = nil
}

// tickOff removes a node from those that are awaited.
func (r *rollCall) tickOff(name string) (node awaitedNode, found bool) {
	i := slices.IndexFunc(r.awaited, func(node awaitedNode) bool { return node.name == name })
	if i < 0 {
		return node, false
	}
	node = r.awaited[i]
	r.awaited = slices.Delete(r.awaited, i, i+1)
	return node, true
}

func (r *rollCall) called(c callback.Call) {
	node, found := r.tickOff(c.Name)
	if !found {
		go c.Refuse("the job awaits no such node")
		return
	}
	r.calledCount++
	node.done(c.Accept(), nil)
}

// heard takes in a line of srun's output.
func (r *rollCall) heard(line string) {
	if report, isOurs := strings.CutPrefix(line, agentMark+" "); isOurs {
		r.heardFromAgent(report)
		return
	}
	// srun goes on after "srun: error: node2: task 1: Killed", for the sake of the other tasks.
	if name, end, isEnd := strings.Cut(strings.TrimPrefix(line, "srun: error: "), ": task"); isEnd {
		if slices.ContainsFunc(r.awaited, func(node awaitedNode) bool { return node.name == name }) {
			_, how, _ := strings.Cut(end, ": ")
			r.noteEnd(name, r.because("its agent ended before it called back ("+how+")"))
		} else if r.lastLine == "" {
			r.lastLine = line
		}
		return
	}
	if isHarmless(line) {
		return
	}
	r.lastLine = line
	if r.firstError == "" && (strings.Contains(line, "error: ") || strings.Contains(line, "fatal: ")) {
		r.firstError = line
	}
}

// heardFromAgent takes what follows agentMark.
func (r *rollCall) heardFromAgent(report string) {
	name, cause, _ := strings.Cut(report, " ")
	folder, lacks := strings.CutPrefix(cause, lacksMuster+" ")
	node, found := r.tickOff(name)
	switch {
	case !found:
		r.lastLine = fmt.Sprintf("hosts must have Slurm's names for its nodes, such as %q", name)
	case lacks:
		r.lacking[folder] = append(r.lacking[folder], node)
		r.lackingCount++
	default:
		node.done(nil, errors.New(cause))
	}
}

// whyEnded explains an srun that has ended while nodes were awaited.
func (r *rollCall) whyEnded(step *srun) error {
	switch {
	case r.reason() != "":
		return errors.New(r.reason())
	case step.outcome != nil:
		return fmt.Errorf("srun ended before the agent called back: %w", step.outcome)
	}
	return errors.New("srun ended before the agent called back")
}

// reason prefers the first error, of which the later ones are consequences.
func (r *rollCall) reason() string { return cmp.Or(r.firstError, r.lastLine) }

func (r *rollCall) because(what string) error {
	if reason := r.reason(); reason != "" {
		what += ": " + reason
	}
	return errors.New(what)
}
