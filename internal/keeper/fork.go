package keeper

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// maxForkingThreads is how many forks may overlap. A fork blocks its thread until the child's exec.
const maxForkingThreads = 4

type start struct {
	id      ID
	program Program
	rank    Rank
}

// A forker starts ranks, from threads that last as long as the keeper.
type forker struct {
	ranks   *rankTable
	notices notifier
	reaper  reaper // reports a rank that has exited before its fork has finished
	common  descriptorTable
	queue   chan start
	threads int // belongs to the goroutine that reads orders
}

func (f *forker) enqueue(s start) {
	f.ranks.pending.Add(1)
	f.queue <- s
	if f.threadsToCome() > 0 {
		f.threads++
		go f.forkForever()
	}
}

func (f *forker) threadsToCome() int { return maxForkingThreads - f.threads }

func (f *forker) forkForever() {
	// A child gets its parent-death signal when the thread that forked it ends, and gets that thread's signal mask.
	runtime.LockOSThread()
	sys.SetSignalMask()
	for s := range f.queue {
		f.carryOut(s)
		f.ranks.pending.Done()
	}
}

func (f *forker) carryOut(s start) {
	isWanted := f.ranks.beginFork(s.id)
	if !isWanted {
		return
	}
	pid, err := f.startAndNotify(s)
	if err != nil {
		f.notices.failed(s.id, err)
	}
	rank := liveRank{id: s.id, replaceable: s.program.Replaceable}
	exit, hasExited := f.ranks.endFork(rank, pid)
	if hasExited {
		f.reaper.exited(rank, exit)
	}
}

// startAndNotify starts a rank and hands its descriptors to the node. If either fails, the pid is 0 and no rank is left.
func (f *forker) startAndNotify(s start) (pid int, err error) {
	descriptors := newRankDescriptors(f.common)
	defer descriptors.closeNodeEnds()
	err = descriptors.open(s.program, s.rank)
	if err == nil {
		pid, err = fork(s.program, s.rank, descriptors)
	}
	descriptors.closeRankEnds()
	if err != nil {
		return 0, err
	}
	if err := f.notices.started(s.id, pid, descriptors); err != nil {
		_ = sys.KillGroup(pid, unix.SIGKILL) // it may have ended
		return 0, err
	}
	return pid, nil
}

// fork is for a locked thread.
func fork(p Program, own Rank, descriptors *rankDescriptors) (pid int, err error) {
	env := slices.Concat(p.Env, own.Env)
	if p.PMISocket {
		env = append(env, "PMI_FD="+strconv.Itoa(descriptors.table.pmi))
	}
	if len(own.CPUs) > 0 {
		unbind, err := sys.BindThread(own.CPUs)
		if err != nil {
			return 0, err
		}
		defer unbind()
	}
	leadsSession := own.Stdin.isControlling() && descriptors.hasTerminal
	attributes := &syscall.ProcAttr{
		Dir: p.Dir, Env: env, Files: descriptors.table.fds,
		Sys: &syscall.SysProcAttr{Setpgid: !leadsSession, Setsid: leadsSession, Setctty: leadsSession, Pdeathsig: unix.SIGKILL},
	}
	if p.IgnoresSIGPIPE {
		signal.Ignore(unix.SIGPIPE) // A child inherits that.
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
