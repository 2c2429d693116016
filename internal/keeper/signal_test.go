package keeper_test

import (
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/sys"
)

func TestASignalReachesOneRanksGroupOrEveryRanks(t *testing.T) {
	n := newNode(t)
	const script = `sleep 600 & echo $!; wait`
	first, second, third := n.run(script), n.run(script), n.run(script)
	child := first.printedPID()
	n.signal(first.id, unix.SIGUSR1)
	exit := expect[exited](n)
	same(t, "the id", exit.id, first.id)
	same(t, "the signal", exit.status.Signal(), unix.SIGUSR1)
	awaitState(t, child, "gone")

	n.signal(first.id, unix.SIGKILL) // it is no more, so this must reach nobody
	n.order(func(k *keeper.Keeper) { k.PassOn(unix.SIGTERM, keeper.ByMpiexec) })
	signals := map[keeper.ID]syscall.Signal{}
	for range 2 {
		exit := expect[exited](n)
		signals[exit.id] = exit.status.Signal()
	}
	same(t, "the second's signal", signals[second.id], unix.SIGTERM)
	same(t, "the third's signal", signals[third.id], unix.SIGTERM)
}

func TestTheKeeperOutlivesASignalToAllAndItsRanksDoNotInheritThat(t *testing.T) {
	n := newNode(t)
	n.run(`read _`) // which shows that the keeper is ready
	for _, signal := range []syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGTERM} {
		check(t, sys.Kill(n.keeper.PID(), signal))
		check(t, sys.Kill(n.run(`read _`).pid, signal))
		same(t, "the rank's signal", expect[exited](n).status.Signal(), signal)
	}
}

func TestOnlyAStopForTheTerminalIsReported(t *testing.T) {
	n := newNode(t)
	awaitState(t, n.run(`kill -STOP $$`).pid, "T")
	r := n.run(`kill -TTIN $$`)
	same(t, "the stop", expect[stopped](n), stopped{r.id, unix.SIGTTIN})
}

func TestSuspendStopsAndResumesEverything(t *testing.T) {
	n := newNode(t)
	r := n.run(escaper + `read _`)
	escaped := r.printedPID()
	n.order(func(k *keeper.Keeper) { k.Suspend(true) })
	awaitState(t, r.pid, "T")
	awaitState(t, escaped, "T")
	n.order(func(k *keeper.Keeper) { k.Suspend(false) })
	awaitState(t, r.pid, "S")
	awaitState(t, escaped, "S")
}

func TestOnlyAReplaceableRankThatFailsTakesItsGroupAlong(t *testing.T) {
	n := newNode(t)
	childOf := func(replaceable bool, status string) int {
		program := shell(`sleep 600 & echo $!; exit ` + status)
		program.Replaceable = replaceable
		child := n.start(program, keeper.Rank{}).printedPID()
		expect[exited](n)
		return child
	}
	spared := []int{childOf(false, "1"), childOf(true, "0")}
	awaitState(t, childOf(true, "1"), "gone")
	for _, child := range spared {
		awaitState(t, child, "S")
	}
}
