package remote

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"
)

// logins are the processes of one launcher.
type logins struct {
	startCommand StartCommand

	mutex   sync.Mutex
	forks   chan func() // nil until the first start
	running map[*login]bool
	closed  bool
}

func newLogins(start StartCommand) *logins {
	return &logins{startCommand: start, running: map[*login]bool{}}
}

func (s *logins) start(words []string) (*login, error) {
	if _, err := exec.LookPath(words[0]); err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, fmt.Errorf("cannot run %s: %w", words[0], errors.Unwrap(err))
	}
	l := &login{program: filepath.Base(words[0]), mark: "muster-" + rand.Text(), ended: make(chan struct{})}
	l.complaints.mark = l.mark
	shield := chooseShield()
	command := shield.command(words)
	l.endSignal = shield.endSignal

	s.mutex.Lock() // also so that only one login at a time holds both ends of its pipes
	defer s.mutex.Unlock()
	if s.closed {
		return nil, context.Canceled
	}
	var theirs [3]*os.File
	var errs [3]error
	theirs[0], l.stdin, errs[0] = os.Pipe()
	l.stdout, theirs[1], errs[1] = os.Pipe()
	l.stderr, theirs[2], errs[2] = os.Pipe()
	defer closeFiles(theirs[:]...)
	command.Stdin, command.Stdout, command.Stderr = theirs[0], theirs[1], theirs[2]
	var wait func() error
	var err error
	if failed := slices.IndexFunc(errs[:], func(err error) bool { return err != nil }); failed >= 0 {
		err = errs[failed]
	} else {
		wait, err = s.fork(command, shield)
	}
	if err != nil {
		closeFiles(l.stdin, l.stdout, l.stderr)
		return nil, fmt.Errorf("cannot run %s: %w", words[0], err)
	}
	l.process, s.running[l] = command.Process, true
	l.attend(wait, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.running, l)
	})
	return l, nil
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}

func (s *logins) fork(command *exec.Cmd, shield shield) (wait func() error, err error) {
	if s.forks == nil {
		s.forks = make(chan func())
		go forkOnOneThread(s.forks)
	}
	forked := make(chan struct{})
	s.forks <- func() {
		shield.setThreadMask()
		wait, err = s.startCommand(command)
		close(forked)
	}
	<-forked
	return wait, err
}

// forkOnOneThread keeps a thread for as long as its children are to live, since Pdeathsig follows the thread.
func forkOnOneThread(forks <-chan func()) {
	runtime.LockOSThread() // never unlocked, so that the mask goes with the thread
	for fork := range forks {
		fork()
	}
}

// close gives the processes a moment to end, and then ends them.
func (s *logins) close() {
	s.mutex.Lock()
	left, wasClosed := slices.Collect(maps.Keys(s.running)), s.closed
	s.closed = true
	s.mutex.Unlock()
	if wasClosed || s.forks == nil {
		return
	}
	awaitLogins(left, loginGrace)
	for _, l := range left {
		_ = l.Close() // it has no error to give
	}
	awaitLogins(left, 2*loginGrace)
	close(s.forks)
}

func awaitLogins(all []*login, limit time.Duration) {
	late := time.After(limit)
	for _, l := range all {
		l.reap()
		select {
		case <-l.ended:
		case <-late:
			return
		}
	}
}
