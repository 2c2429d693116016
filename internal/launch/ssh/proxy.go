package ssh

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/muster/muster/internal/spec"
)

// maxSettingsBytes bounds what is read of `ssh -G`.
const maxSettingsBytes = 1 << 20

// proxyOf returns the ProxyJump or ProxyCommand that ssh would use for a host, or "". ssh connects to nothing for this.
// A failure is left for the login itself to report.
func (s *launcher) proxyOf(ctx context.Context, host spec.Host) string {
	words, err := loginCommand(s.cluster, host, withoutPrompts)
	if err != nil || s.inFlight.Acquire(ctx, 1) != nil {
		return ""
	}
	defer s.inFlight.Release(1)
	query, err := s.logins.start(slices.Insert(words, 1, "-G"))
	if err != nil {
		return ""
	}
	_ = query.CloseWrite() // A wrapper that disregards -G must not wait for a script.
	watch := watchLogin(ctx, query, s.cluster.HostTimeout)
	settings, _ := io.ReadAll(io.LimitReader(query, maxSettingsBytes))
	_, _ = watch.stop(), query.Close()
	for line := range strings.Lines(string(settings)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); (name == "proxyjump" || name == "proxycommand") && value != "none" {
			return value
		}
	}
	return ""
}

// quietProxies are those through which a login has gone without a question. Any goroutine may use them.
type quietProxies struct {
	mutex sync.Mutex
	known map[string]bool
}

func (q *quietProxies) has(proxy string) bool {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return q.known[proxy]
}

func (q *quietProxies) add(proxy string) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.known == nil {
		q.known = map[string]bool{}
	}
	q.known[proxy] = true
}
