package ssh

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/internal/link"
)

func TestShedLoginsWaitForTheirTurns(t *testing.T) {
	for _, c := range []struct {
		name          string
		hosts, places int
		login         time.Duration
		wantFailed    int
		within        time.Duration
	}{
		{"many hosts", 200, 2, 500 * time.Millisecond, 0, 2 * time.Minute},
		{"slow logins", 6, 2, 20 * time.Second, 0, 2 * time.Minute},
		{"a server that takes none", 32, 0, 0, 32, loginRetryTime},
		{"a place that is not given back", 3, 1, time.Hour, 2, time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, places, failures := retrier{patience: 30 * time.Second}, make(chan bool, c.places), make(chan error, c.hosts)
			logIn := func() (*link.Link, error) {
				select {
				case places <- true:
					time.Sleep(c.login)
					<-places
					return new(link.Link), nil
				default:
					return nil, loginRefusal("Connection closed by 10.0.0.1 port 22")
				}
			}
			var hosts sync.WaitGroup
			began := time.Now()
			for range c.hosts {
				hosts.Go(func() {
					if _, err := r.run(t.Context(), logIn); err != nil {
						failures <- err
					}
				})
			}
			hosts.Wait()
			if took := time.Since(began); len(failures) != c.wantFailed || took > c.within {
				t.Errorf("%s: %d logins failed in %v, want %d within %v", c.name, len(failures), took, c.wantFailed, c.within)
			}
		})
	}
}
