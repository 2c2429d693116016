package sys

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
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

// BindThread binds the calling thread, which must be locked, to some CPUs. A child that it forks inherits that.
func BindThread(cpus []int) (unbind func(), err error) {
	const mostCPUs = 8192 // that Linux can be built for
	before, wanted := unix.NewCPUSet(mostCPUs), unix.NewCPUSet(mostCPUs)
	for _, cpu := range cpus {
		wanted.Set(cpu)
	}
	if err := unix.SchedGetaffinityDynamic(0, before); err != nil {
		return nil, err
	}
	if err := unix.SchedSetaffinityDynamic(0, wanted); err != nil {
		return nil, err
	}
	return func() { _ = unix.SchedSetaffinityDynamic(0, before) }, nil
}
