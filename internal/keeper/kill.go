package keeper

import (
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// killPatience is how long SIGKILL may take. A process in a dead file system, or another user's, never goes.
const killPatience = 10 * time.Second

// A freeze is given up when both of these are spent. Another user's processes cannot be stopped.
const (
	freezePatience = time.Second
	freezeScans    = 10 // one scan of a crowded host may take all of the time
)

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
		k.leave(killUntilGone(func() ([]sys.Process, bool) { return descendants(os.Getpid(), nil), true }))
		return
	}
	time.Sleep(settle)
	found := k.freeze()
	_ = k.notify(newRecord(noticeLeftovers).processes(summarize(found))) // the node may be gone
	for _, s := range []syscall.Signal{signal, unix.SIGCONT} {
		if signalEach(found, s); len(found) == 0 || s == unix.SIGCONT {
			k.signalGroups(s)
		}
	}
}

// freeze stops the keeper's descendants and returns them. While they run there is no signalling each of them exactly once:
// some would be born or change their group in between, and a handler's own children would be taken for its siblings.
func (k *keeper) freeze() []sys.Process {
	k.signalGroups(unix.SIGSTOP)
	var frozen []sys.Process
	known := map[int]bool{}
	settled, deadline := true, time.Now().Add(freezePatience)
	// One that has not stopped yet may be in the middle of a fork. Its child shows only in a scan that begins after it has.
	for scan := 1; ; scan++ {
		found := descendants(os.Getpid(), nil)
		running := slices.ContainsFunc(found, func(p sys.Process) bool { return p.State == 'R' })
		fresh := slices.DeleteFunc(found, func(p sys.Process) bool { return known[p.PID] })
		signalEach(fresh, unix.SIGSTOP)
		for _, p := range fresh {
			known[p.PID], frozen = true, append(frozen, p)
		}
		if (settled && len(fresh) == 0) || (scan >= freezeScans && time.Now().After(deadline)) {
			return frozen
		}
		if settled = len(fresh) == 0 && !running; running {
			time.Sleep(time.Millisecond)
		}
	}
}

func (k *keeper) suspend(suspended bool) {
	if k.pending.Wait(); suspended {
		k.freeze()
		return
	}
	signalEach(descendants(os.Getpid(), nil), unix.SIGCONT)
	k.signalGroups(unix.SIGCONT)
}

func signalEach(found []sys.Process, signal syscall.Signal) {
	for _, p := range found {
		_ = unix.Kill(p.PID, signal) // it may be gone
	}
}

// signalGroups signals each live rank's process group, which also reaches a child that is being born just now.
func (k *keeper) signalGroups(signal syscall.Signal) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for pid := range k.ids {
		_ = unix.Kill(-pid, signal) // it may be gone
	}
}

// killUntilGone kills what find returns for as long as it asks for more, and gives up after killPatience.
func killUntilGone(find func() (found []sys.Process, more bool)) (survivors Processes) {
	deadline := time.Now().Add(killPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		found, more := find()
		if !more || time.Now().After(deadline) {
			return summarize(found)
		}
		signalEach(found, unix.SIGKILL)
		time.Sleep(pause)
	}
}
