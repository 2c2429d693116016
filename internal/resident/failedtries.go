package resident

import (
	"slices"
	"time"

	"github.com/muster/muster/internal/job"
	"github.com/muster/muster/internal/loop"
)

// rememberFor is how long the ranks that a job has failed without are expected.
const rememberFor = 10 * time.Minute

// A failedTry is a job that has failed before all its ranks had come.
type failedTry struct {
	size     int
	missing  []int // missing has the ranks that have not been told, in order.
	verdict  job.Verdict
	failedAt time.Time
	hasNext  bool // Another job of its name has begun.
	expiry   loop.Timer
}

// failedTries keeps a late rank of a failed job out of the next job of that name, by giving it the verdict in place of a rank.
//
// A join does not say which try it is of. So the first that asks for a missing rank is taken to be late, unless it was started
// after the failure and finds the next try under way: a rank that never comes must not cost the next try as well.
type failedTries struct {
	loop               loop.Loop
	byName             map[string]*failedTry
	ranks              int // ranks is the sum of the tries' sizes.
	maxTries, maxRanks int
}

func newFailedTries(l loop.Loop, maxTries, maxRanks int) *failedTries {
	return &failedTries{loop: l, byName: map[string]*failedTry{}, maxTries: maxTries, maxRanks: maxRanks}
}

// add replaces any earlier try of that name. At the limits, the oldest tries make room.
func (f *failedTries) add(name string, size int, missing []int, verdict job.Verdict) {
	f.forget(name)
	for len(f.byName) > 0 && (len(f.byName) >= f.maxTries || f.ranks+size > f.maxRanks) {
		f.forget(f.oldest())
	}
	expiry := f.loop.After(rememberFor, func() { f.forget(name) })
	f.byName[name] = &failedTry{size: size, missing: missing, verdict: verdict, failedAt: f.loop.Now(), expiry: expiry}
	f.ranks += size
}

func (f *failedTries) oldest() (name string) {
	for other, try := range f.byName {
		if name == "" || try.failedAt.Before(f.byName[name].failedAt) {
			name = other
		}
	}
	return name
}

func (f *failedTries) forget(name string) {
	if try := f.byName[name]; try != nil {
		try.expiry.Stop()
		f.ranks -= try.size
		delete(f.byName, name)
	}
}

func (f *failedTries) nextHasBegun(name string) {
	if try := f.byName[name]; try != nil {
		try.hasNext = true
	}
}

// claim reports whether a join that was started at that time is late. If so, its ranks are no longer expected.
func (f *failedTries) claim(request Join, started time.Time) (verdict job.Verdict, isLate bool) {
	try := f.byName[request.Job]
	if try == nil || try.size != request.Size || request.Count < 1 || (try.hasNext && started.After(try.failedAt)) {
		return verdict, false
	}
	count := min(request.Count, try.size)
	from, to := 0, min(count, len(try.missing))
	if request.First != job.AnyRank {
		var isMissing bool
		if from, isMissing = slices.BinarySearch(try.missing, request.First); !isMissing {
			return verdict, false
		}
		to, _ = slices.BinarySearch(try.missing, request.First+count)
	}
	try.missing = slices.Delete(try.missing, from, to)
	return try.verdict, to > from
}

// expected returns the ranks of that job that have yet to be told of its failure.
func (f *failedTries) expected(name string) []int {
	if try := f.byName[name]; try != nil {
		return try.missing
	}
	return nil
}
