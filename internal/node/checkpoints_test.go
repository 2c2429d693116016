package node_test

import (
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/msg"
)

var checkpoint = msg.Checkpoint{Signal: syscall.SIGUSR2}

const signalled = "source sends 12 to rank 0"

func TestARankThatIsNotSeenToCatchTheSignalGetsItWhenItHasHadItsTime(t *testing.T) {
	r := newRig(t)
	r.runRank()
	r.Obey(checkpoint)
	r.Obey(checkpoint)
	r.Obey(msg.Forward{Signal: syscall.SIGSTOP})
	r.loop.Pass(time.Hour)
	r.Obey(msg.Forward{Signal: syscall.SIGCONT})
	r.loop.Pass(9 * time.Second)
	r.expect("source obeys Forward", "source obeys Forward")
	r.loop.Pass(time.Minute)
	r.expect(signalled)

	r = newRig(t)
	r.runRank()
	r.core.Report(msg.Inited{})
	r.Obey(checkpoint)
	r.expect("Inited")
	r.loop.Pass(time.Second)
	r.expect(signalled)
}

func TestARankThatHasDroppedItsHandlerGetsNoMoreSignals(t *testing.T) {
	r := newRig(t)
	r.runRank()
	r.catches = true
	r.Obey(checkpoint)
	r.catches = false
	r.Obey(checkpoint)
	r.loop.Pass(time.Minute)
	r.expect(signalled)
}
