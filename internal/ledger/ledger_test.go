package ledger_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/ledger"
)

// A pool is a ledger whose hosts are named a, b and so on, and whose jobs are numbered from 1.
type pool struct {
	*testing.T
	ledger *ledger.Ledger
}

func newPool(t *testing.T, gpus int, slots ...int) pool {
	var hosts []ledger.Host
	for i, count := range slots {
		hosts = append(hosts, ledger.Host{Name: hostName(i), Slots: count, GPUs: gpus})
	}
	return pool{t, ledger.New(hosts)}
}

func hostName(host int) string { return string(rune('a' + host)) }

func ranks(count int, hosts ...int) ledger.Request {
	return ledger.Request{Width: 1, Parts: []ledger.Part{{Ranks: count, Hosts: hosts}}}
}

func perHost(count, each int) ledger.Request {
	return ledger.Request{Width: 1, Parts: []ledger.Part{{Ranks: count, PerHost: each}}}
}

func withGPUs(request ledger.Request, gpus int) ledger.Request {
	request.GPUs = gpus
	return request
}

// holdings is such as "a[0 1] b[2]gpus[0]".
func holdings(grant ledger.Grant) string {
	var words []string
	for _, host := range slices.Sorted(maps.Keys(grant.Holdings)) {
		word := fmt.Sprint(hostName(host), grant.Holdings[host].Slots)
		if gpus := grant.Holdings[host].GPUs; gpus != nil {
			word += fmt.Sprint("gpus", gpus)
		}
		words = append(words, word)
	}
	return strings.ReplaceAll(strings.Join(words, " "), " [", "[")
}

func (p pool) decides(decisions []ledger.Decision, want ...string) {
	p.Helper()
	var got []string
	for _, d := range decisions {
		got = append(got, fmt.Sprintf("%d: %s%s", d.ID, d.Refusal, holdings(d.Grant)))
	}
	if !slices.Equal(got, want) {
		p.Fatalf("the ledger decides %q, want %q", got, want)
	}
}

func (p pool) ask(request ledger.Request, want ...string) {
	p.Helper()
	p.decides(p.ledger.Ask(p.ledger.NewID(), request), want...)
}

func (p pool) end(id ledger.ID, want ...string) {
	p.Helper()
	p.decides(p.ledger.End(id, nil), want...)
}

func (p pool) borrow(request ledger.Request, want string) {
	p.Helper()
	grant, isGranted, refusal := p.ledger.Borrow(p.ledger.NewID(), request)
	if got := holdings(grant); got != want || isGranted != (want != "") || refusal != "" {
		p.Fatalf("the ledger lends %q (%v, %q), want %q", got, isGranted, refusal, want)
	}
}

func (p pool) explains(id ledger.ID, want string) {
	p.Helper()
	if got := p.ledger.Explain(id); got != want {
		p.Errorf("job %d is told %q, want %q", id, got, want)
	}
}

func TestWhereAJobGoesInAnEmptyPool(t *testing.T) {
	wide := func(count, width int) ledger.Request {
		return ledger.Request{Width: width, Parts: ranks(count).Parts}
	}
	exclusive := perHost(2, 1)
	exclusive.WholeHosts = true
	for name, test := range map[string]struct {
		request      ledger.Request
		stops, holds string
	}{
		"the tightest host":        {ranks(2), "a:2", "a[0 1]"},
		"one host before two":      {ranks(4), "b:4", "b[0 1 2 3]"},
		"the fewest hosts":         {ranks(5), "a:1 b:4", "a[0] b[0 1 2 3]"},
		"a named host":             {ranks(1, 1), "b:1", "b[0]"},
		"-ppn":                     {perHost(3, 2), "a:2 c:1", "a[0 1] c[0]"},
		"-ppn starts over":         {perHost(4, 1), "a:1 b:1 c:1", "a[0 1] b[0] c[0]"},
		"-ppn shuns a small host":  {perHost(3, 3), "c:3", "c[0 1 2]"},
		"wide ranks":               {wide(2, 3), "b:1 c:1", "b[0 1 2] c[0 1 2]"},
		"a rank wider than a host": {wide(1, 5), "a:1", "a[0 1]"},
		"GPUs limit a host":        {withGPUs(ranks(3), 1), "a:2 b:1", "a[0 1]gpus[0 1] b[0]gpus[0]"},
		"whole hosts":              {exclusive, "a:1 c:1", "a[0 1]gpus[0 1] c[0 1 2]gpus[0 1]"},
		"larger than its host":     {ranks(3, 0), "a:2", "a[0 1]gpus[0 1]"},
		"larger than the pool":     {ranks(10), "a:2 b:4 c:3", "a[0 1]gpus[0 1] b[0 1 2 3]gpus[0 1] c[0 1 2]gpus[0 1]"},
		"a named part comes first": {ledger.Request{Width: 1, Parts: []ledger.Part{{Ranks: 2}, {Ranks: 1, Hosts: []int{0}}}}, "c:2 a:1", "a[0] c[0 1]"},
	} {
		l := newPool(t, 2, 2, 4, 3).ledger
		grant := l.Ask(l.NewID(), test.request)[0].Grant
		var stops []string
		for _, stop := range slices.Concat(grant.Parts...) {
			stops = append(stops, fmt.Sprint(hostName(stop.Host), ":", stop.Ranks))
		}
		if got := strings.Join(stops, " "); got != test.stops || holdings(grant) != test.holds {
			t.Errorf("%s: runs on %q and holds %q, want %q and %q", name, got, holdings(grant), test.stops, test.holds)
		}
	}
}

func TestJobsStartInOrderOfArrival(t *testing.T) {
	p := newPool(t, 0, 2)
	p.ask(ranks(2), "1: a[0 1]")
	p.ask(ranks(1))
	p.ask(ranks(1))
	p.ask(ranks(1))
	p.end(1, "2: a[0]", "3: a[1]")
	p.end(3, "4: a[1]")
}

func TestASmallJobPassesOnlyWhileALargeOneWaitsForItsElders(t *testing.T) {
	p := newPool(t, 0, 2, 1)
	p.ask(ranks(1, 0), "1: a[0]")
	p.ask(ranks(2, 0))
	p.ask(ranks(1, 0), "3: a[1]")
	p.ask(ranks(1, 0))
	p.end(1)
	p.ask(ranks(1), "5: b[0]")
	p.end(3, "2: a[0 1]")
	p.end(2, "4: a[0]")
}

func TestAJobThatLeavesTheLineFreesWhatWasKeptForIt(t *testing.T) {
	p := newPool(t, 0, 2)
	p.ask(ranks(1), "1: a[0]")
	p.ask(ranks(2))
	p.ask(ranks(1), "3: a[1]")
	p.ask(ranks(1))
	p.end(1)
	p.end(2, "4: a[0]")
}

func TestAJobGetsNeighbouringSlotsIfThereAreAny(t *testing.T) {
	p := newPool(t, 0, 5)
	p.ask(ranks(1), "1: a[0]")
	p.ask(ranks(1), "2: a[1]")
	p.end(1)
	p.ask(ranks(2), "3: a[2 3]")
	p.ask(ranks(2), "4: a[0 4]")
}

func TestJobsWaitForGPUs(t *testing.T) {
	p := newPool(t, 2, 4)
	p.ask(withGPUs(ranks(1), 1), "1: a[0]gpus[0]")
	p.ask(withGPUs(ranks(1), 1), "2: a[1]gpus[1]")
	p.ask(withGPUs(ranks(1), 1))
	p.explains(3, "waiting for 1 slot and 1 GPU; the pool has 2 of 4 slots free and 0 of 2 GPUs")
	p.ask(ranks(1), "4: a[2]")
	p.end(2, "3: a[1]gpus[1]")
	p.ask(withGPUs(ranks(1), 3), "5: -gpus-per-proc 3: no host of the pool has 3 GPUs")
	p.ask(withGPUs(ranks(1, 0), 3), "6: -gpus-per-proc 3: a has 2 GPUs")
}

func TestALoanNeverWaitsAndTakesNothingThatIsKept(t *testing.T) {
	p := newPool(t, 0, 2)
	p.ask(ranks(1), "1: a[0]")
	p.ask(ranks(2))
	p.borrow(ranks(2), "")
	p.borrow(ranks(1), "a[1]")
	p.end(1)
	p.borrow(ranks(1), "")
	p.end(4, "2: a[0 1]")
}

func TestSlotsAreFreedHostByHost(t *testing.T) {
	p := newPool(t, 0, 1, 1)
	p.ask(ranks(2), "1: a[0] b[0]")
	p.ask(ranks(1))
	p.ask(ranks(1))
	p.decides(p.ledger.End(1, map[int]bool{0: true}), "2: b[0]")
	p.end(1, "3: a[0]")
}

func TestALostHostFailsOnlyTheJobsThatNeedIt(t *testing.T) {
	const lost = "the pool has lost b, and the job cannot do without it"
	p := newPool(t, 0, 1, 1)
	p.ask(ranks(2), "1: a[0] b[0]")
	p.ask(ranks(1, 1))
	p.ask(perHost(2, 1))
	p.ask(ranks(2))
	p.decides(p.ledger.LoseHost(1), "2: "+lost, "3: "+lost)
	p.end(1, "4: a[0]")
	p.ask(ranks(1))
	p.ask(ranks(1, 1), "6: "+lost)
}

func TestAWaitIsExplained(t *testing.T) {
	p := newPool(t, 0, 2, 2)
	p.ask(ranks(3), "1: a[0 1] b[0]")
	p.ask(ranks(5))
	p.ask(ranks(1, 0))
	p.ask(perHost(2, 1))
	p.explains(1, "")
	p.explains(2, "waiting for the whole pool; the pool has 1 of 4 slots free")
	p.explains(3, "waiting for 1 slot on a; the pool has 1 of 4 slots free, and 1 job ahead in line")
	p.explains(4, "waiting for 2 slots on 2 hosts; the pool has 1 of 4 slots free, and 2 jobs ahead in line")
}
