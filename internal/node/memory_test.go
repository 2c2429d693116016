package node

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/msg"
)

func TestSharedMemoryIsNamedAsMPICH5DoesIt(t *testing.T) {
	// MPICH 5.0.2 made mpich_shm_3233234d_0 when it was given this name.
	if got, want := sharedMemoryOf("muster_28527_73aa5cd00413b225_0"), "/dev/shm/mpich_???_3233234d_*"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachKillForMemoryExplainsOneSIGKILL(t *testing.T) {
	kills := 5
	watch := memoryWatch{kills: func() int { return kills }, accounted: kills}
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
		if kills += step.newKills; watch.explains(step.exit) != step.want {
			t.Errorf("step %d: want %v", i, step.want)
		}
	}
}
