package keeper_test

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
)

func newReusingNode(t *testing.T) *node {
	parent := newParent(t)
	parent.ReusesKeepers = true
	return newNodeOf(t, parent)
}

// A succession is a listener that starts the next node as soon as its own keeper is gone.
type succession struct {
	recorder
	next func()
}

func (s succession) Gone(outcome keeper.Outcome) {
	s.next()
	s.recorder.Gone(outcome)
}

// nextNodeHasSameKeeper gives a second keeper some work, ends it, and reports whether the node after that has the same process.
func (n *node) nextNodeHasSameKeeper(work func(), end func(*keeper.Keeper)) (isSame bool) {
	n.t.Helper()
	start := func(listener keeper.Listener) {
		var err error
		if n.keeper, err = n.parent.Start(n.loop, listener); err != nil {
			panic(err)
		}
	}
	var used int
	n.order(func(first *keeper.Keeper) {
		first.End(unix.SIGKILL, 0)
		start(succession{n.heard, func() { start(n.heard) }})
		used = n.keeper.PID()
	})
	n.awaitGone()
	work()
	n.order(end)
	n.awaitGone()
	n.lastID = 0
	parentOfRank := n.run("echo $PPID").printedPID()
	expect[exited](n)
	return parentOfRank == used
}

func TestAKeeperServesTheNextNodeOnlyIfNothingIsLeftOfTheLast(t *testing.T) {
	finish := func(k *keeper.Keeper) { k.End(unix.SIGTERM, 0) }
	deaf := shell("true")
	deaf.IgnoresSIGPIPE = true
	for name, test := range map[string]struct {
		program  *keeper.Program
		end      func(*keeper.Keeper)
		isReused bool
	}{
		"a clean end":        {shell("exit 3"), finish, true},
		"a process is left":  {shell("sleep 600 &"), finish, false},
		"SIGPIPE is ignored": {deaf, finish, false},
		"a signal may be on its way": {shell("true"), func(k *keeper.Keeper) {
			k.PassOn(unix.SIGUSR1, keeper.ByMpiexec)
			finish(k)
		}, false},
		"an order crosses the end": {shell("true"), func(k *keeper.Keeper) {
			finish(k)
			k.Remove("nothing", false)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			n, file := newReusingNode(t), newFile(t, t.TempDir()+"/left", "", 0o600)
			work := func() {
				n.order(func(k *keeper.Keeper) { k.Remove(keeper.Literal(file), false) })
				n.start(test.program, keeper.Rank{})
				expect[exited](n)
			}
			same(t, "that the keeper is used again", n.nextNodeHasSameKeeper(work, test.end), test.isReused)
			same(t, "that the file is left", exists(file), false)
		})
	}
}

func TestAKeeperThatNoNodeTakesLeaves(t *testing.T) {
	n := newReusingNode(t)
	pid := n.run("echo $PPID").printedPID()
	expect[exited](n)
	n.end(unix.SIGTERM, time.Minute)
	n.awaitGone()
	awaitState(t, pid, "gone")
}
