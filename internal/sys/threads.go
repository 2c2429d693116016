package sys

import (
	"runtime"
	"sync"
)

// ReserveThreads sees to it that the Go runtime has count idle threads. The runtime makes threads as it needs them and
// never ends an idle one, and it crashes if it needs one when the ranks have used up the limit on processes.
func ReserveThreads(count int) {
	var locked, released sync.WaitGroup
	locked.Add(count)
	for range count {
		released.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	released.Wait()
}
