package forked

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
)

func TestEachKillForMemoryExplainsOneSIGKILL(t *testing.T) {
	kills := 5
	watch := OOMKills{kills: func() int { return kills }, accounted: kills}
	for i, step := range []struct {
		newKills int
		exit     msg.Exited
		want     bool
	}{
		{0, msg.Exited{Signal: unix.SIGKILL}, false},
		{1, msg.Exited{Signal: unix.SIGSEGV}, false},
		{0, msg.Exited{Signal: unix.SIGKILL}, true},
		{0, msg.Exited{Signal: unix.SIGKILL}, false},
		{1, msg.Exited{Code: 137}, true},
	} {
		kills += step.newKills
		if watch.explains(step.exit) != step.want {
			t.Errorf("step %d: want %v", i, step.want)
		}
	}
}
