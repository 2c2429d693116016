package sys

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Supervisor starts the children of this process, and tells them from the orphans that it has adopted. A process has
// one, which any goroutine may use. The zero value is ready for use, and has no thread until a helper needs one.
type Supervisor struct {
	mutex    sync.Mutex
	children map[int]bool // the process ids of those that have not been reaped
	thread   forkingThread
}

// Start starts a helper such as ssh. The caller must call wait, once, to reap it.
//
// A helper with a Pdeathsig gets that signal when this process dies, and at no other time. It starts with just the
// given signals blocked. For any other helper, blocked has no effect.
func (s *Supervisor) Start(command *exec.Cmd, blocked ...syscall.Signal) (wait func() error, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	isTied := command.SysProcAttr != nil && command.SysProcAttr.Pdeathsig != 0
	if isTied {
		err = s.thread.start(command, blocked)
	} else {
		err = command.Start()
	}
	if err != nil {
		return nil, err
	}
	s.add(command.Process.Pid)
	return func() error {
		err := command.Wait()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.children, command.Process.Pid)
		if isTied {
			s.thread.release()
		}
		return err
	}, nil
}

// Fork starts a program as [syscall.ForkExec] does, on the caller's thread. The child, and no other, also inherits the
// passed descriptors under the numbers that they have here. The caller must call [Supervisor.Reap].
func (s *Supervisor) Fork(path string, args []string, attributes *syscall.ProcAttr, passed ...int) (pid int, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, fd := range passed {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0); err != nil {
			return 0, err
		}
		defer unix.CloseOnExec(fd)
	}
	pid, err = syscall.ForkExec(path, args, attributes)
	if err == nil {
		s.add(pid)
	}
	return pid, err
}

// Reap waits for a child from [Supervisor.Fork] to end.
func (s *Supervisor) Reap(pid int) (status unix.WaitStatus) {
	for {
		_, err := unix.Wait4(pid, &status, 0, nil)
		if !errors.Is(err, unix.EINTR) {
			break
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.children, pid)
	return status
}

// ReapOrphans finds the processes below this one, less its own children, those that are spared, and all below either.
// It reaps those that are dead, and returns all that it found and the ids of the reaped. Spared may be nil.
func (s *Supervisor) ReapOrphans(spared func(Process) bool) (found []Process, reaped []int) {
	s.mutex.Lock() // or a child that is just starting would pass for an orphan
	defer s.mutex.Unlock()
	found = ReadFamily(func(p Process) bool { return s.children[p.PID] || spared != nil && spared(p) }).Take(os.Getpid())
	for _, orphan := range found {
		pid, _ := unix.Wait4(orphan.PID, nil, unix.WNOHANG|unix.WALL, nil) // it may be alive, or not a child
		if pid > 0 {
			reaped = append(reaped, pid)
		}
	}
	return found, reaped
}

func (s *Supervisor) add(pid int) {
	if s.children == nil {
		s.children = map[int]bool{}
	}
	s.children[pid] = true
}

// A forkingThread forks the helpers that have a Pdeathsig, which Linux sends when the thread that forked ends. It is
// pinned for as long as any of them is unreaped. Then it goes back to the Go runtime, since threads count against the
// limit on processes.
type forkingThread struct {
	forks chan func() // nil while no thread is pinned
	users int
}

func (t *forkingThread) start(command *exec.Cmd, blocked []syscall.Signal) error {
	if t.users == 0 {
		t.forks = make(chan func())
		go runPinned(t.forks)
	}
	t.users++
	started := make(chan error)
	t.forks <- func() {
		restore := SetSignalMask(blocked...)
		defer restore()
		started <- command.Start()
	}
	err := <-started
	if err != nil {
		t.release()
	}
	return err
}

func (t *forkingThread) release() {
	t.users--
	if t.users == 0 {
		close(t.forks)
		t.forks = nil
	}
}

func runPinned(calls <-chan func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for call := range calls {
		call()
	}
}
