package console

import (
	"sync"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
)

// A keyboard has the terminal on stdin pass on each key as it is, unechoed, for a rank whose own terminal does the rest.
// Ctrl-C is one of them, so that it spares the rest of a pipeline; Ctrl-Z and Ctrl-\ still send their signals.
// Any goroutine may use it.
type keyboard struct {
	mutex    sync.Mutex
	wanted   bool
	giveBack func() // It is nil unless the keyboard is taken.
}

// want says whether the keyboard is wanted, and takes it or gives it back accordingly.
func (k *keyboard) want(wanted bool) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.wanted = wanted
	k.adjust()
}

// retake takes a keyboard that is wanted, in case mpiexec has come to the foreground.
func (k *keyboard) retake() {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	k.adjust()
}

func (k *keyboard) adjust() {
	isTaken := k.giveBack != nil
	if k.wanted == isTaken || !inForeground() {
		return
	}
	if k.wanted {
		k.giveBack = sys.TakeKeys(unix.Stdin)
		return
	}
	k.giveBack()
	k.giveBack = nil
}
