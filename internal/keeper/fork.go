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
		if k.beginFork(s.id) {
			k.start(s)
		}
		k.pending.Done()
	}
}

func (k *keeper) start(s start) {
	pid, nodeEnds, err := k.slate.fork(s.program, s.rank)
	if err == nil {
		if err = k.notify(newRecord(noticeStarted).int(int(s.id)).int(pid), nodeEnds...); err != nil {
			_ = unix.Kill(-pid, unix.SIGKILL)
		}
	}
	closeAll(nodeEnds)
	if err != nil {
		pid = 0
		_ = k.notify(newRecord(noticeFailed).int(int(s.id)).int(int(errnoOf(err)))) // the node may be gone
	}
	k.endFork(s.id, pid)
}

// A slate is the descriptors that every rank starts with.
type slate struct {
	null  int
	files []uintptr // by the number that the rank sees
	pmi   int       // the number of PMI_FD
}

const closedInChild = ^uintptr(0)

func newSlate() (slate, error) {
	passed, err := passedDescriptors()
	if err != nil {
		return slate{}, err
	}
	// Scripts take 3 to 6 for themselves, and a POSIX shell cannot name one above 9.
	s := slate{pmi: 7}
	for slices.Contains(passed, s.pmi) {
		s.pmi++
	}
	// ForkExec overwrites the numbers just above its list, so the list has to reach the last one that is to be kept.
	s.files = slices.Repeat([]uintptr{closedInChild}, slices.Max(append(passed, s.pmi))+1)
	for _, fd := range passed {
		s.files[fd] = uintptr(fd)
	}
	if s.null, err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return slate{}, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	return s, nil
}

// passedDescriptors returns those above 2 that the caller of mpiexec passed, such as make's jobserver.
func passedDescriptors() ([]int, error) {
	open, err := numbersIn("/proc/self/fd")
	return slices.DeleteFunc(open, func(fd int) bool {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		return fd <= 2 || err != nil || flags&unix.FD_CLOEXEC != 0
	}), err
}

// fork starts a program. It returns the node's ends of its descriptors, for the caller to close even if it fails.
func (s slate) fork(p Program, own Rank) (pid int, nodeEnds []int, err error) {
	files := slices.Clone(s.files)
	var rankEnds []int
	defer func() { closeAll(rankEnds) }()
	give := func(number, rankEnd, nodeEnd int) {
		files[number], rankEnds, nodeEnds = uintptr(rankEnd), append(rankEnds, rankEnd), append(nodeEnds, nodeEnd)
	}

	if files[0] = uintptr(s.null); own.InheritStdin {
		files[0] = 0
	}
	for _, number := range []int{unix.Stdout, unix.Stderr} {
		var pipe [2]int
		if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
			return 0, nodeEnds, err
		}
		give(number, pipe[1], pipe[0])
		if _, err := unix.FcntlInt(uintptr(pipe[0]), unix.F_SETFL, unix.O_NONBLOCK); err != nil {
			return 0, nodeEnds, err
		}
	}
	if p.PMISocket {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return 0, nodeEnds, err
		}
		give(s.pmi, pair[0], pair[1])
		own.Env = append(own.Env, "PMI_FD="+strconv.Itoa(s.pmi))
	}

	if len(own.CPUs) > 0 {
		unbind, err := bindThread(own.CPUs)
		if err != nil {
			return 0, nodeEnds, err
		}
		defer unbind()
	}
	attributes := &syscall.ProcAttr{
		Dir: p.Dir, Env: slices.Concat(p.Env, own.Env), Files: files, Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL},
	}
	pid, err = syscall.ForkExec(p.Path, p.Args, attributes)
	if errors.Is(err, unix.ENOEXEC) && isText(p) { // a script without #!, which shells and execvp run too
		pid, err = syscall.ForkExec("/bin/sh", slices.Concat([]string{"sh", p.Path}, p.Args[1:]), attributes)
	}
	return pid, nodeEnds, err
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
