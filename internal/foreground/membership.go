package foreground

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/muster/muster/internal/console"
	"github.com/muster/muster/internal/pool"
	"github.com/muster/muster/internal/spec"
)

// A Membership is a job's place in the pool that it has been started in. The zero value has none, and then changes nothing.
type Membership struct {
	client *pool.Client
}

// Find is the FindPool of package cmdline. It blocks.
func (m *Membership) Find(address string) (found *spec.Pool, err error) {
	m.client, err = pool.Dial(address)
	if m.client == nil {
		return nil, err
	}
	return new(m.client.Pool()), nil
}

// CountParts is the CountParts of package cmdline. It blocks.
func (m *Membership) CountParts(cluster spec.Cluster, hosts []spec.Host, question spec.Census) []int {
	if m.client != nil {
		if counts := m.client.CountParts(hosts, question); counts != nil {
			return counts
		}
	}
	return takeCensus(cluster, hosts, question)
}

// Await blocks until the job has its slots, and returns it with their hosts. Its time counts from then. An error may be a [pool.Refused].
func (m *Membership) Await(what spec.Job, timer *LaunchTimer) (spec.Job, error) {
	if m.client == nil {
		return what, nil
	}
	var say func(line string)
	if term.IsTerminal(syscall.Stderr) {
		say = func(line string) { fmt.Fprintln(os.Stderr, "mpiexec:", console.Printable(line)) }
	}
	timer.Set(0)
	defer timer.restart(what.Timeout)
	return m.client.Await(what, say)
}

// Preview is Await for -dry-run.
func (m *Membership) Preview(what spec.Job) (spec.Job, error) {
	if m.client == nil {
		return what, nil
	}
	return m.client.Preview(what)
}

func (m *Membership) leaseOn(host spec.Host) *spec.Lease {
	if m.client == nil {
		return nil
	}
	return m.client.LeaseOn(host)
}

// signalEcho is how far apart a job may get one signal by itself and from its pool.
const signalEcho = time.Second

// A signalPairs lets a signal count once, though it may reach a job both by itself and through its pool, as Ctrl-C does.
// It has each signal that has come by one route only.
type signalPairs map[syscall.Signal]loneSignal

type loneSignal struct {
	isFromPool bool
	at         time.Time
}

func (p signalPairs) isNews(signal syscall.Signal, isFromPool bool) bool {
	if last := p[signal]; last.isFromPool != isFromPool && time.Since(last.at) < signalEcho {
		delete(p, signal)
		return false
	}
	p[signal] = loneSignal{isFromPool, time.Now()}
	return true
}
