package keeper

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxForkers is the number of forking threads. A fork blocks its thread until the child's exec, so several overlap.
const maxForkers = 4

type start struct {
	id      ID
	program Program
	rank    Rank
}

func (k *keeper) enqueue(s start) {
	k.pending.Add(1)
	k.starts <- s
	if k.forkers < maxForkers {
		k.forkers++
		go k.forkForever()
	}
}

func (k *keeper) forkForever() {
	// A child gets its parent-death signal when the thread that forked it ends, and gets that thread's signal mask.
	runtime.LockOSThread()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, new(unix.Sigset_t), nil) // fails only for a bad argument
	for s := range k.starts {
		if k.beginFork(s) {
			k.start(s)
		}
		k.pending.Done()
	}
}

func (k *keeper) start(s start) {
	w := k.slate.newWiring()
	pid, err := w.fork(s.program, s.rank)
	closeAll(w.rankEnds)
	if err == nil {
		notice := newRecord(noticeStarted).int(int(s.id)).int(pid).bool(w.master >= 0).ints(w.files)
		if err = k.notify(notice, w.nodeEnds...); err != nil {
			_ = unix.Kill(-pid, unix.SIGKILL)
		}
	}
	closeAll(slices.Compact(slices.Sorted(slices.Values(w.nodeEnds)))) // a terminal's master may be there twice
	if err != nil {
		pid = 0
		_ = k.notify(newRecord(noticeFailed).int(int(s.id)).int(int(errnoOf(err)))) // the node may be gone
	}
	k.endFork(s.id, pid)
}

func (w *wiring) fork(p Program, own Rank) (pid int, err error) {
	if err := w.connect(p, own); err != nil {
		return 0, err
	}
	if p.PMISocket {
		own.Env = append(own.Env, "PMI_FD="+strconv.Itoa(w.pmi))
	}
	if len(own.CPUs) > 0 {
		unbind, err := bindThread(own.CPUs)
		if err != nil {
			return 0, err
		}
		defer unbind()
	}
	leadsSession := own.Stdin == ControllingInput && w.master >= 0
	attributes := &syscall.ProcAttr{
		Dir: p.Dir, Env: slices.Concat(p.Env, own.Env), Files: w.table,
		Sys: &syscall.SysProcAttr{Setpgid: !leadsSession, Setsid: leadsSession, Setctty: leadsSession, Pdeathsig: unix.SIGKILL},
	}
	if p.Debuggable {
		return forkStub(p, attributes)
	}
	err = tryAsScript(p, func(path string, args []string) (err error) {
		pid, err = syscall.ForkExec(path, args, attributes)
		return err
	})
	return pid, err
}

// tryAsScript also runs a script without #!, as shells and execvp do.
func tryAsScript(p Program, run func(path string, args []string) error) error {
	err := run(p.Path, p.Args)
	if errors.Is(err, unix.ENOEXEC) && isText(p) {
		err = run("/bin/sh", slices.Concat([]string{"sh", p.Path}, p.Args[1:]))
	}
	return err
}

// bindThread binds the calling thread, and so the child that it forks.
func bindThread(cpus []int) (unbind func(), err error) {
	const mostCPUs = 8192 // that Linux can be built for
	before, wanted := unix.NewCPUSet(mostCPUs), unix.NewCPUSet(mostCPUs)
	for _, cpu := range cpus {
		wanted.Set(cpu)
	}
	if err := unix.SchedGetaffinityDynamic(0, before); err != nil {
		return nil, err
	}
	return func() { _ = unix.SchedSetaffinityDynamic(0, before) }, unix.SchedSetaffinityDynamic(0, wanted)
}

func isText(p Program) bool {
	file, err := os.Open(p.FullPath())
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.Read(head) // an empty file is a script too
	return !slices.Contains(head[:n], 0)
}

// FullPath is Path as it is seen from outside Dir.
func (p Program) FullPath() string {
	if p.Dir == "" || p.Path[0] == '/' {
		return p.Path
	}
	return fmt.Sprintf("%s/%s", p.Dir, p.Path)
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
