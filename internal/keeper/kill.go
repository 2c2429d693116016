package keeper

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// killPatience is how long SIGKILL may take. A process in a dead file system, or another user's, never goes.
const killPatience = 10 * time.Second

func (k *keeper) signalRank(id ID, signal syscall.Signal) {
	if id == EveryRank {
		k.pending.Wait()
		k.signalGroups(signal)
		return
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for k.forking[id] { // the node can answer the notice of a start before the forker has noted the pid
		k.changed.Wait()
	}
	if pid := k.pids[id]; pid > 0 && unix.Kill(-pid, signal) != nil {
		_ = unix.Kill(pid, signal) // it has left its group, or is gone
	}
}

// end signals everything below the keeper, unless it ends by itself within settle. The reaper does the rest.
func (k *keeper) end(signal syscall.Signal, settle time.Duration) {
	k.mutex.Lock()
	k.ending = true
	k.mutex.Unlock()
	k.pending.Wait()
	k.mutex.Lock()
	k.drained = true
	k.changed.Broadcast()
	k.mutex.Unlock()

	if signal == unix.SIGKILL {
		k.signalGroups(signal)
		k.leave(killUntilGone(func() ([]process, bool) { return descendants(os.Getpid(), nil), true }))
		return
	}
	time.Sleep(settle)
	found := descendants(os.Getpid(), nil)
	_ = k.notify(newRecord(noticeLeftovers).processes(summarize(found))) // the node may be gone
	k.signalAll(found, signal)
	k.signalAll(found, unix.SIGCONT) // a stopped process acts on a signal only when it runs again
}

// signalAll signals each of the keeper's descendants once.
func (k *keeper) signalAll(found []process, signal syscall.Signal) {
	reached := k.signalGroups(signal)
	for _, p := range found {
		if !reached[p.group] {
			_ = unix.Kill(p.pid, signal) // it may be gone
		}
	}
}

// signalGroups signals each live rank's process group, which also reaches a child that is being born just now.
func (k *keeper) signalGroups(signal syscall.Signal) (reached map[int]bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	reached = map[int]bool{}
	for pid := range k.ids {
		reached[pid] = unix.Kill(-pid, signal) == nil
	}
	return reached
}

// killUntilGone kills what find returns for as long as it asks for more, and gives up after killPatience.
func killUntilGone(find func() (found []process, more bool)) (survivors Processes) {
	deadline := time.Now().Add(killPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		found, more := find()
		if !more || time.Now().After(deadline) {
			return summarize(found)
		}
		for _, p := range found {
			_ = unix.Kill(p.pid, unix.SIGKILL) // it may be gone
		}
		time.Sleep(pause)
	}
}
