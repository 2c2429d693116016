package ssh

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/muster/muster/internal/link"
)

const (
	firstLoginPause = 100 * time.Millisecond
	maxLoginPause   = time.Second
	loginRetryTime  = 5 * time.Second
	slowLoginTime   = 2 * time.Second
)

// A retrier repeats the logins of one launcher while their refusals may pass. Any goroutine may use it.
type retrier struct {
	patience time.Duration // how much longer a login that was shed may wait for slow ones

	successes atomic.Int64
	slow      atomic.Int64 // attempts that are under way, and have been for slowLoginTime
}

// run calls attempt for up to loginRetryTime after its first refusal, with pauses that double. A login that was shed only
// waits for its turn, so its time starts again whenever another has got through, and is longer while a slow one may
// be holding its place.
func (r *retrier) run(ctx context.Context, attempt func() (*link.Link, error)) (*link.Link, error) {
	var giveUp time.Time
	var successes int64
	for pause := firstLoginPause; ; pause = min(2*pause, maxLoginPause) {
		l, err := r.timed(attempt)
		if err == nil {
			r.successes.Add(1)
			return l, nil
		}
		var refusal loginRefusal
		if !errors.As(err, &refusal) || !refusal.isTooEarly() && !refusal.wasShed() {
			return nil, err
		}
		if now := r.successes.Load(); giveUp.IsZero() || refusal.wasShed() && now > successes {
			giveUp, successes = time.Now().Add(loginRetryTime), now
		}
		left := time.Until(giveUp)
		if refusal.wasShed() && r.slow.Load() > 0 {
			left += r.patience
		}
		if left < pause {
			return nil, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)): // Logins that were shed together must not return together.
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// timed counts an attempt among the slow ones for as long as it is one.
func (r *retrier) timed(attempt func() (*link.Link, error)) (*link.Link, error) {
	timer := time.AfterFunc(slowLoginTime, func() { r.slow.Add(1) })
	defer func() {
		if !timer.Stop() {
			r.slow.Add(-1)
		}
	}()
	return attempt()
}
