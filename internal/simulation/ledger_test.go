package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/ledger"
)

const (
	longestLease = 8 // ticks, with the time that the ranks take to go
	busyTicks    = 60
	// The first in line waits for its elders, and then for those that have passed it.
	longestWaitAtTheHead = 2 * longestLease
)

// A lessee is a made-up job of a pool.
type lessee struct {
	request ledger.Request
	holds   map[int]ledger.Holding // nil while it waits
	goneAt  map[int]int            // the tick at which its ranks leave each host
}

// A poolWorld has the real ledger, and keeps books of its own to check that against.
type poolWorld struct {
	*testing.T
	random *rand.Rand
	story  []string
	now    int

	ledger    *ledger.Ledger
	hosts     []ledger.Host
	isLost    map[int]bool
	lessees   map[ledger.ID]*lessee
	line      []ledger.ID
	headSince int
}

// TestNoPoolLeasesTwiceOrStarvesAJob runs pools that are never short of small jobs, with jobs of every shape among those, spawns, kills and
// lost hosts. When no more come, all that wait must run, and all must be free again.
func TestNoPoolLeasesTwiceOrStarvesAJob(t *testing.T) {
	for seed := *first; seed < *first+max(1, *jobs/8); seed++ {
		w := &poolWorld{T: t, random: rand.New(rand.NewPCG(seed, 0)), isLost: map[int]bool{}, lessees: map[ledger.ID]*lessee{}}
		for i := range 1 + w.random.IntN(4) {
			w.hosts = append(w.hosts, ledger.Host{Name: fmt.Sprint("host", i), Slots: 1 + w.random.IntN(6), GPUs: w.random.IntN(4)})
		}
		w.ledger = ledger.New(w.hosts)
		w.note("to see it again: -run NoPool -first %d -jobs 1; the hosts are %v", seed, w.hosts)
		for ; w.now < busyTicks || len(w.lessees) > 0; w.now++ {
			w.tick()
		}
	}
}

func (w *poolWorld) note(format string, args ...any) {
	w.story = append(w.story, fmt.Sprintf("%3d: ", w.now)+fmt.Sprintf(format, args...))
}

func (w *poolWorld) fail(format string, args ...any) {
	w.note(format, args...)
	w.Fatal("\n" + strings.Join(w.story, "\n"))
}

func (w *poolWorld) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *poolWorld) tick() {
	for _, id := range slices.Sorted(maps.Keys(w.lessees)) {
		w.age(id)
	}
	if w.now < busyTicks {
		w.disturb()
	}
	if len(w.line) > 0 && w.now-w.headSince > longestWaitAtTheHead {
		w.fail("job %d starves", w.line[0])
	}
	w.checkWhatIsFree()
}

func (w *poolWorld) disturb() {
	if w.oneIn(3) {
		w.ask(w.drawRequest())
	}
	for range 8 - min(8, len(w.line)) {
		w.ask(ledger.Request{Width: 1, Parts: []ledger.Part{{Ranks: 1}}})
	}
	if w.oneIn(4) {
		w.borrow(w.drawRequest())
	}
	if len(w.line) > 0 && w.oneIn(10) {
		id := w.line[w.random.IntN(len(w.line))]
		w.note("job %d is killed", id)
		w.leaveLine(id)
		delete(w.lessees, id)
		w.carryOut(w.ledger.End(id, nil))
	}
	if host := w.random.IntN(len(w.hosts)); !w.isLost[host] && w.oneIn(busyTicks) {
		w.note("host %d is lost", host)
		w.isLost[host], w.headSince = true, w.now
		w.carryOut(w.ledger.LoseHost(host))
	}
}

func (w *poolWorld) drawRequest() ledger.Request {
	request := ledger.Request{Width: 1, WholeHosts: w.oneIn(12)}
	if w.oneIn(4) {
		request.Width += w.random.IntN(3)
	}
	if w.oneIn(3) {
		request.GPUs = 1 + w.random.IntN(2)
	}
	for len(request.Parts) == 0 || w.oneIn(4) {
		part := ledger.Part{Ranks: 1 + w.random.IntN(1+w.random.IntN(10))}
		if w.oneIn(3) {
			part.Hosts = w.random.Perm(len(w.hosts))[:1+w.random.IntN(len(w.hosts))]
		}
		if w.oneIn(3) {
			part.PerHost = 1 + w.random.IntN(3)
		}
		request.Parts = append(request.Parts, part)
	}
	return request
}

func (w *poolWorld) ask(request ledger.Request) {
	id := w.ledger.NewID()
	w.note("job %d asks for %+v", id, request)
	if len(w.line) == 0 {
		w.headSince = w.now
	}
	w.lessees[id], w.line = &lessee{request: request}, append(w.line, id)
	w.carryOut(w.ledger.Ask(id, request))
}

func (w *poolWorld) borrow(request ledger.Request) {
	id := w.ledger.NewID()
	w.note("spawn %d asks for %+v", id, request)
	if grant, isGranted, _ := w.ledger.Borrow(id, request); isGranted {
		w.lessees[id] = &lessee{request: request}
		w.start(id, grant)
	}
}

// age ends a job on the hosts where its time is up.
func (w *poolWorld) age(id ledger.ID) {
	job := w.lessees[id]
	if job == nil || !slices.Contains(slices.Collect(maps.Values(job.goneAt)), w.now) {
		return
	}
	maps.DeleteFunc(job.holds, func(host int, _ ledger.Holding) bool { return job.goneAt[host] == w.now })
	inUse := map[int]bool{}
	for host := range job.holds {
		inUse[host] = true
	}
	if len(inUse) == 0 {
		delete(w.lessees, id)
	}
	w.note("job %d ends, but for hosts %v", id, inUse)
	w.carryOut(w.ledger.End(id, inUse))
}

func (w *poolWorld) leaveLine(id ledger.ID) {
	at := slices.Index(w.line, id)
	if at < 0 {
		w.fail("job %d is not waiting", id)
	}
	if at == 0 {
		w.headSince = w.now
	}
	w.line = slices.Delete(w.line, at, at+1)
}

func (w *poolWorld) carryOut(decisions []ledger.Decision) {
	for _, decision := range decisions {
		w.leaveLine(decision.ID)
		if decision.Refusal == "" {
			w.start(decision.ID, decision.Grant)
			continue
		}
		w.note("job %d is refused: %s", decision.ID, decision.Refusal)
		if w.canRun(w.lessees[decision.ID].request) {
			w.fail("it could have run")
		}
		delete(w.lessees, decision.ID)
	}
}

// canRun reports whether each part has a host with its GPUs, and has lost none that it needs.
func (w *poolWorld) canRun(request ledger.Request) bool {
	for _, part := range request.Parts {
		suited, left := 0, 0
		for number, host := range w.hosts {
			if host.GPUs < request.GPUs || (part.Hosts != nil && !slices.Contains(part.Hosts, number)) {
				continue
			}
			suited++
			if !w.isLost[number] {
				left++
			}
		}
		if left == 0 || (part.PerHost > 0 && left < suited && left*part.PerHost < part.Ranks) {
			return false
		}
	}
	return true
}

func (w *poolWorld) start(id ledger.ID, grant ledger.Grant) {
	w.note("job %d gets %+v", id, grant)
	job, end := w.lessees[id], w.now+1+w.random.IntN(longestLease-1)
	w.checkRoom(job.request, grant)
	job.goneAt = map[int]int{}
	for _, host := range slices.Sorted(maps.Keys(grant.Holdings)) {
		if w.isLost[host] {
			w.fail("host %d is lost", host)
		}
		slots, gpus := w.heldOn(host)
		w.checkUnheld("slot", grant.Holdings[host].Slots, slots, w.hosts[host].Slots)
		w.checkUnheld("GPU", grant.Holdings[host].GPUs, gpus, w.hosts[host].GPUs)
		job.goneAt[host] = end + w.random.IntN(2)
	}
	job.holds = maps.Clone(grant.Holdings)
}

func (w *poolWorld) heldOn(host int) (slots, gpus []int) {
	for _, job := range w.lessees {
		slots, gpus = append(slots, job.holds[host].Slots...), append(gpus, job.holds[host].GPUs...)
	}
	return slots, gpus
}

func (w *poolWorld) checkUnheld(kind string, granted, held []int, count int) {
	for _, number := range granted {
		if number >= count || slices.Contains(held, number) {
			w.fail("%s %d is leased twice, or does not exist", kind, number)
		}
		held = append(held, number)
	}
}

// checkRoom deals the ranks as a job does. Each must be on a host that its part allows, with slots and GPUs of its own
// unless the job has the whole host.
func (w *poolWorld) checkRoom(request ledger.Request, grant ledger.Grant) {
	ranksOn := map[int]int{}
	for i, part := range request.Parts {
		stops := grant.Parts[i]
		for turn, left := 0, part.Ranks; left > 0; turn++ {
			stop := stops[turn%len(stops)]
			if stop.Ranks < 1 || (part.Hosts != nil && !slices.Contains(part.Hosts, stop.Host)) {
				w.fail("part %d must not have %+v", i, stop)
			}
			ranksOn[stop.Host] += min(left, stop.Ranks)
			left -= stop.Ranks
		}
	}
	for number, ranks := range ranksOn {
		host, holding := w.hosts[number], grant.Holdings[number]
		if request.WholeHosts {
			ranks = host.Slots + host.GPUs
		}
		if len(holding.Slots) < min(host.Slots, ranks*request.Width) || len(holding.GPUs) < min(host.GPUs, ranks*request.GPUs) || host.GPUs < request.GPUs {
			w.fail("it holds too little on host %d", number)
		}
	}
}

func (w *poolWorld) checkWhatIsFree() {
	for number, host := range w.hosts {
		slots, gpus := w.heldOn(number)
		want := [2]int{host.Slots - len(slots), host.GPUs - len(gpus)}
		if w.isLost[number] {
			want = [2]int{}
		}
		if freeSlots, freeGPUs := w.ledger.Free(number); [2]int{freeSlots, freeGPUs} != want {
			w.fail("host %d has %d slots and %d GPUs free, want %v", number, freeSlots, freeGPUs, want)
		}
	}
	if len(w.line) > 0 && len(w.line) == len(w.lessees) {
		w.fail("job %d waits in an empty pool", w.line[0])
	}
}
