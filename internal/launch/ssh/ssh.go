// Package ssh starts agents through a remote shell: ssh, rsh, LSF's blaunch or SGE's qrsh.
//
// Each host gets one login, which runs /bin/sh. The script bootstrap.sh follows on its stdin, finds Muster there or asks
// for a copy, and starts the agent. The login's stdin and stdout then carry the link. [Framed] is the agent's side.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/muster/muster/internal/launch"
	"github.com/muster/muster/internal/link"
	"github.com/muster/muster/internal/spec"
	"github.com/muster/muster/internal/sys"
)

const maxLogins = 32 // in flight

// A launcher starts each agent through a remote shell of its own, whose stdin and stdout become the link.
type launcher struct {
	cluster  spec.Cluster
	logins   *logins
	inFlight *semaphore.Weighted
	keyboard *semaphore.Weighted // two prompts at once would each get some of the keys
	retrier  retrier
	quiet    quietProxies
	self     func() (*launch.Build, error)

	closed context.Context
	close  context.CancelFunc
}

// New returns the launcher for ssh, rsh, LSF's blaunch and SGE's qrsh.
func New(cluster spec.Cluster, supervisor *sys.Supervisor) launch.Launcher {
	s := &launcher{
		cluster: cluster, logins: newLogins(supervisor), self: sync.OnceValues(launch.OpenOwnBuild),
		inFlight: semaphore.NewWeighted(maxLogins), keyboard: semaphore.NewWeighted(1), retrier: retrier{patience: cluster.HostTimeout},
	}
	s.closed, s.close = context.WithCancel(context.Background())
	return s
}

func (s *launcher) Start(ctx context.Context, hosts []spec.Host, done func(index int, l *link.Link, err error)) {
	// All share one context. With one each, a login that is given up could hand its turn to another that is not yet.
	ctx, cancel := context.WithCancel(ctx)
	stopWatching := context.AfterFunc(s.closed, cancel)
	var starts sync.WaitGroup
	for index, host := range hosts {
		starts.Go(func() {
			l, err := s.reach(ctx, host)
			done(index, l, err)
		})
	}
	go func() { // done tells the caller of the end.
		starts.Wait()
		stopWatching()
		cancel()
	}()
}

func (s *launcher) Close() {
	s.close()
	s.logins.close()
}

// reach first logs in with no prompts, so that hosts that need none start side by side. That does not stop the prompts of
// a proxy, such as a jump host's ssh, which gets none of our options. So logins through one take turns until it proves quiet.
func (s *launcher) reach(ctx context.Context, host spec.Host) (*link.Link, error) {
	if isOpenSSH(s.cluster) && (canPrompt() || hasDisplay()) {
		if proxy := s.proxyOf(ctx, host); proxy != "" && !s.quiet.has(proxy) {
			l, err := s.logInAlone(ctx, host, proxy)
			if !errors.Is(err, errProxyIsQuiet) {
				return l, err
			}
		}
	}
	l, err := s.logIn(ctx, host, withoutPrompts)
	if errors.Is(err, errNoStdin) && s.cluster.Launcher == "rsh" {
		return s.attempt(ctx, host, withoutPrompts, overTCP)
	}
	var refusal loginRefusal
	if errors.As(err, &refusal) && refusal.wantsAnswer() && isOpenSSH(s.cluster) {
		return s.logInWithPrompts(ctx, host, err)
	}
	return l, err
}

var errProxyIsQuiet = errors.New("the proxy has proved quiet meanwhile")

// logInAlone logs in while no other login may prompt, and learns whether its proxy is quiet.
func (s *launcher) logInAlone(ctx context.Context, host spec.Host, proxy string) (*link.Link, error) {
	if err := s.keyboard.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.keyboard.Release(1)
	if s.quiet.has(proxy) {
		return nil, errProxyIsQuiet
	}
	wasAsked := watchQuestions()
	l, err := s.logIn(ctx, host, prompting(canPrompt()))
	if !wasAsked() && ctx.Err() == nil {
		s.quiet.add(proxy)
	}
	return l, err
}

// logInWithPrompts logs in again, so that ssh may ask its questions. It returns refusal if nobody can answer.
func (s *launcher) logInWithPrompts(ctx context.Context, host spec.Host, refusal error) (*link.Link, error) {
	if err := s.keyboard.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.keyboard.Release(1)
	if !canPrompt() {
		return nil, refusal
	}
	return s.logIn(ctx, host, withPrompts)
}

func (s *launcher) logIn(ctx context.Context, host spec.Host, prompts prompting) (*link.Link, error) {
	return s.retrier.run(ctx, func() (*link.Link, error) { return s.attempt(ctx, host, prompts, overStdin) })
}

// A way is how a login comes to be an agent's link.
type way int

const (
	overStdin way = iota
	overTCP
)

func (s *launcher) attempt(ctx context.Context, host spec.Host, prompts prompting, how way) (*link.Link, error) {
	self, err := s.self()
	if err != nil {
		return nil, launch.OwnFault(fmt.Errorf("cannot read Muster's own binary: %w", err))
	}
	words, err := loginCommand(s.cluster, host, prompts)
	if err != nil {
		return nil, err
	}
	if how == overTCP {
		words = append(words, listenerWords(self, s.cluster)...)
	}
	if err := s.inFlight.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.inFlight.Release(1)
	login, err := s.logins.start(words)
	if err != nil {
		return nil, launch.OwnFault(err)
	}
	watch := watchLogin(ctx, login, s.cluster.HostTimeout)
	var l *link.Link
	if how == overTCP {
		l, err = callListener(ctx, login)
	} else {
		l, err = bootstrap(login, self, s.cluster, host, watch.progress)
	}
	interruption := watch.stop()
	if interruption != nil {
		err = interruption
	}
	if err != nil {
		_ = login.Close() // it has no error to give
		return nil, err
	}
	return l, nil
}
