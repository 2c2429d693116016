package ssh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/internal/sys"
)

// logins are the processes of one launcher.
type logins struct {
	supervisor *sys.Supervisor

	mutex   sync.Mutex
	running map[*login]bool
	closed  bool
}

func newLogins(supervisor *sys.Supervisor) *logins {
	return &logins{supervisor: supervisor, running: map[*login]bool{}}
}

func (s *logins) start(words []string) (*login, error) {
	if _, err := exec.LookPath(words[0]); err != nil && !errors.Is(err, exec.ErrDot) {
		return nil, fmt.Errorf("cannot run %s: %w", words[0], errors.Unwrap(err))
	}
	mark := "muster-" + rand.Text()
	l := &login{program: filepath.Base(words[0]), mark: mark, said: newLoginStderr(mark), ended: make(chan struct{})}
	shield := chooseShield()
	command := shield.command(words)
	l.endSignal = shield.endSignal

	s.mutex.Lock() // also so that only one login at a time holds both ends of its pipes
	defer s.mutex.Unlock()
	if s.closed {
		return nil, context.Canceled
	}
	wait, err := l.start(s.supervisor, command, shield.blocked)
	if err != nil {
		return nil, fmt.Errorf("cannot run %s: %w", words[0], err)
	}
	s.running[l] = true
	l.attend(wait, func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.running, l)
	})
	return l, nil
}

// close gives the processes a moment to end, and then ends them.
func (s *logins) close() {
	s.mutex.Lock()
	left, wasClosed := slices.Collect(maps.Keys(s.running)), s.closed
	s.closed = true
	s.mutex.Unlock()
	if wasClosed {
		return
	}
	awaitLogins(left, loginGrace)
	for _, l := range left {
		_ = l.Close() // it has no error to give
	}
	awaitLogins(left, 2*loginGrace)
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
