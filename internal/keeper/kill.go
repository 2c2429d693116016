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

// A killer signals the ranks and all that they have started. Only the goroutine that reads orders uses it, so no start
// is ordered meanwhile.
type killer struct {
	ranks   *rankTable
	notices notifier
}

func (k killer) signalRank(id ID, signal syscall.Signal) {
	k.ranks.withPID(id, func(pid int) {
		if err := sys.KillGroup(pid, signal); err != nil {
			_ = sys.Kill(pid, signal) // it has left its group, or is gone
		}
	})
}

// signalAll starts no more ranks, and signals everything below the keeper that is still there after settle.
func (k killer) signalAll(signal syscall.Signal, settle time.Duration) {
	k.ranks.close()
	time.Sleep(settle)
	frozen := k.freeze()
	k.notices.leftovers(summarize(frozen))
	signalEach(frozen, signal)
	if len(frozen) == 0 { // as where /proc is another namespace's
		k.signalGroups(signal)
	}
	k.resume(frozen)
}

// killAll starts no more ranks, and kills everything below the keeper for as long as killPatience allows. If that
// works, the reaper has ended the keeper long before.
func (k killer) killAll() (survivors Processes) {
	k.ranks.close()
	k.signalGroups(unix.SIGKILL)
	return killUntilGone(func() ([]sys.Process, bool) { return descendants(), true })
}

func (k killer) suspend(suspended bool) {
	k.ranks.pending.Wait()
	if suspended {
		k.freeze()
	} else {
		k.resume(descendants())
	}
}

// freeze stops the keeper's descendants and returns them. While they run there is no signalling each of them exactly once:
// some would be born or change their group in between, and a handler's own children would be taken for its siblings.
func (k killer) freeze() (frozen []sys.Process) {
	k.signalGroups(unix.SIGSTOP)
	known := map[int]bool{}
	deadline := time.Now().Add(freezePatience)
	// One that has not stopped yet may be in the middle of a fork. Its child shows only in a scan that begins after it has.
	hadSettled := true
	for scan := 1; ; scan++ {
		found := descendants()
		running := slices.ContainsFunc(found, sys.Process.IsRunning)
		fresh := slices.DeleteFunc(found, func(p sys.Process) bool { return known[p.PID] })
		signalEach(fresh, unix.SIGSTOP)
		frozen = append(frozen, fresh...)
		for _, p := range fresh {
			known[p.PID] = true
		}
		if (hadSettled && len(fresh) == 0) || (scan >= freezeScans && time.Now().After(deadline)) {
			return frozen
		}
		hadSettled = len(fresh) == 0 && !running
		if running {
			time.Sleep(time.Millisecond)
		}
	}
}

func (k killer) resume(frozen []sys.Process) {
	signalEach(frozen, unix.SIGCONT)
	k.signalGroups(unix.SIGCONT)
}

// signalGroups signals each live rank's process group, which also reaches a child that is being born just now.
func (k killer) signalGroups(signal syscall.Signal) {
	k.ranks.eachPID(func(pid int) { _ = sys.KillGroup(pid, signal) }) // it may be gone
}

func signalEach(found []sys.Process, signal syscall.Signal) {
	for _, p := range found {
		_ = sys.Kill(p.PID, signal) // it may be gone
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

func descendants() []sys.Process { return sys.Descendants(os.Getpid()) }

// summarize counts the processes that are not dead yet.
func summarize(found []sys.Process) Processes {
	alive := slices.DeleteFunc(slices.Clone(found), sys.Process.IsZombie)
	if len(alive) == 0 {
		return Processes{}
	}
	return Processes{Count: len(alive), Name: alive[0].Name, PID: alive[0].PID}
}
