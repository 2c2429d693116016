package foreground

import (
	"fmt"
	"sync"
	"time"
)

// A TimeoutError says that a limit has passed before the launch.
type TimeoutError time.Duration

func (e TimeoutError) Error() string {
	return fmt.Sprintf("the timeout of %v has passed before the launch", time.Duration(e))
}

// A LaunchTimer enforces -timeout until the job does. What comes before, such as reading a host file or reaching a name
// server, blocks and cannot be cancelled. So it can only end the process, which by then has started no rank.
type LaunchTimer struct {
	began   time.Time
	expired func(limit time.Duration)

	mutex sync.Mutex // is held for good once the time has run out, so that no job begins
	timer *time.Timer
}

// NewLaunchTimer starts the time, with no limit yet. The function that it takes must exit.
func NewLaunchTimer(expired func(limit time.Duration)) *LaunchTimer {
	return &LaunchTimer{began: time.Now(), expired: expired}
}

// Set replaces the limit. 0 means none.
func (t *LaunchTimer) Set(limit time.Duration) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.timer != nil {
		t.timer.Stop()
	}
	t.timer = nil
	if limit == 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(limit-time.Since(t.began), func() {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		if t.timer == timer {
			t.expired(limit)
		}
	})
	t.timer = timer
}

// restart has the time count from now.
func (t *LaunchTimer) restart(limit time.Duration) {
	t.began = time.Now()
	t.Set(limit)
}

// handOver lifts the limit, and returns how much of the time has gone.
func (t *LaunchTimer) handOver() time.Duration {
	t.Set(0)
	return time.Since(t.began)
}
