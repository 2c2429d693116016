package keeper

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A change is what wait4 has said of a process.
type change struct {
	status unix.WaitStatus
	usage  unix.Rusage
}

// reap collects ranks and orphans, and ends the keeper when there are none and no more can come.
func (k *keeper) reap() {
	for {
		k.mutex.Lock()
		forks, drained := k.forks, k.drained
		k.mutex.Unlock()

		var c change
		switch pid, err := unix.Wait4(-1, &c.status, unix.WALL|unix.WUNTRACED, &c.usage); {
		case err == nil && c.status.Stopped():
			k.stopped(pid, c.status)
		case err == nil:
			k.reaped(pid, c)
		case errors.Is(err, unix.EINTR):
		case drained:
			k.leave(Processes{})
			return
		default: // no children just now
			k.mutex.Lock()
			for k.forks == forks && !k.drained {
				k.changed.Wait()
			}
			k.mutex.Unlock()
		}
	}
}

func (k *keeper) reaped(pid int, c change) {
	k.mutex.Lock()
	id, isRank := k.ids[pid]
	if isRank {
		delete(k.ids, pid)
		delete(k.pids, id)
	} else if len(k.forking) > 0 {
		k.early[pid] = c
	}
	k.mutex.Unlock()
	if isRank {
		k.exited(id, pid, c)
	}
}

func (k *keeper) exited(id ID, pid int, c change) {
	k.mutex.Lock()
	makesWay := k.replaceable[id] && !k.ending && c.status != 0
	delete(k.replaceable, id)
	k.mutex.Unlock()
	if makesWay {
		_ = unix.Kill(-pid, unix.SIGKILL) // it may have left nothing
	}
	k.notifyChange(id, c)
}

// stopped tells of a rank that has touched the terminal from its own process group, and that nothing will ever resume.
func (k *keeper) stopped(pid int, status unix.WaitStatus) {
	if status.StopSignal() != unix.SIGTTIN && status.StopSignal() != unix.SIGTTOU {
		return
	}
	k.mutex.Lock()
	for k.ids[pid] == 0 && len(k.forking) > 0 {
		k.changed.Wait()
	}
	id := k.ids[pid]
	k.mutex.Unlock()
	if id != 0 {
		k.notifyChange(id, change{status: status})
	}
}

func (k *keeper) notifyChange(id ID, c change) {
	cpu := (c.usage.Utime.Nano() + c.usage.Stime.Nano()) / 1000
	_ = k.notify(newRecord(noticeChanged).int(int(id)).int(int(c.status)).int(int(cpu)).int(int(c.usage.Maxrss << 10))) // the node may be gone
}

// beginFork reports whether ranks are still wanted. If so, endFork must follow.
func (k *keeper) beginFork(s start) bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if !k.ending {
		k.forking[s.id] = true
		if s.program.Replaceable {
			k.replaceable[s.id] = true
		}
	}
	return !k.ending
}

// endFork makes a rank known to the reaper, once the node has been told of it. The pid is 0 if it did not start.
func (k *keeper) endFork(id ID, pid int) {
	k.mutex.Lock()
	c, exited := k.early[pid]
	delete(k.early, pid)
	if pid != 0 && !exited {
		k.ids[pid], k.pids[id] = id, pid
	}
	if delete(k.forking, id); len(k.forking) == 0 {
		clear(k.early) // orphans, whose numbers may come round again
	}
	k.forks++
	k.changed.Broadcast()
	k.mutex.Unlock()
	if exited {
		k.exited(id, pid, c)
	}
}
