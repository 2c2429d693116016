package keeper_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/keeper"
	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
)

func TestEndSignalsAndCountsWhatRanksHaveLeft(t *testing.T) {
	n := newNode(t)
	escaped := n.run(escaper).printedPID()
	expect[exited](n)
	awaitName(t, escaped, "sleep")
	n.end(unix.SIGTERM, 0)
	same(t, "the outcome", expect[gone](n).Outcome, keeper.Outcome{Leftovers: keeper.Processes{Count: 1, Name: "sleep", PID: escaped}})
	same(t, "the leftover", stateOf(escaped), "gone")
	same(t, "the keeper", stateOf(n.keeper.PID()), "gone")
}

func awaitName(t *testing.T, pid int, name string) {
	t.Helper()
	check(t, testenv.Eventually(func() error {
		if process, _ := sys.ReadProcess(pid); process.Name != name {
			return fmt.Errorf("process %d is %q, want %q", pid, process.Name, name)
		}
		return nil
	}))
}

func TestEndLetsARankHandleItsSignalAndThenKills(t *testing.T) {
	n := newNode(t)
	r := n.run(`trap 'echo caught' TERM; (trap '' TERM; ` + escaper + `); echo ready; while :; do read line && echo "$line"; done`)
	lines := []string{r.line(keeper.Stdout), r.line(keeper.Stdout)}
	escaped, err := strconv.Atoi(slices.Min(lines)) // a number sorts before "ready"
	check(t, err)
	awaitState(t, r.pid, "S")
	n.end(unix.SIGTERM, 0)
	r.says(keeper.Stdout, "caught")
	r.send(keeper.Stdin, "alive")
	r.says(keeper.Stdout, "alive")

	n.orderStart(shell(`true`), keeper.Rank{}) // too late to be started
	n.end(unix.SIGKILL, 0)
	same(t, "the survivors", n.awaitGone().Survivors, keeper.Processes{})
	same(t, "the rank", stateOf(r.pid), "gone")
	same(t, "the process that left its session", stateOf(escaped), "gone")
}

func TestEndDoesNotSignalWhatEndsWhileItSettles(t *testing.T) {
	n := newNode(t)
	r := n.run(`read _; exit 4`)
	n.end(unix.SIGTERM, time.Hour)
	n.order(func(*keeper.Keeper) { r.ends[keeper.Stdin].Close() })
	same(t, "the status", expect[exited](n).status.ExitStatus(), 4)
	same(t, "the outcome", expect[gone](n).Outcome, keeper.Outcome{})
}

func TestEndWithSIGKILLWakesAStoppedKeeper(t *testing.T) {
	n := newNode(t)
	r := n.run(`read _`)
	check(t, sys.Kill(n.keeper.PID(), unix.SIGSTOP))
	awaitState(t, n.keeper.PID(), "T")
	n.end(unix.SIGKILL, 0)
	n.awaitGone()
	same(t, "the rank", stateOf(r.pid), "gone")
}

func TestReleaseSparesWhatRanksHaveLeft(t *testing.T) {
	n := newNode(t)
	escaped := n.run(escaper).printedPID()
	defer killOrphan(t, escaped)
	expect[exited](n)
	n.order((*keeper.Keeper).Release)
	same(t, "the outcome", expect[gone](n).Outcome, keeper.Outcome{})
	awaitState(t, escaped, "S")
}

func TestFilesAreRemovedNowOrAtTheEnd(t *testing.T) {
	folder := t.TempDir()
	create := func(name string) string { return newFile(t, filepath.Join(folder, name), "", 0o600) }
	now, matched, inFolder, literal, kept := create("now"), create("shm_1"), create("shm_2/inner"), create("a*"), create("ab")
	n := newNode(t)
	n.order(func(k *keeper.Keeper) {
		k.Remove(keeper.Literal(folder)+"/shm_*", false)
		k.Remove(keeper.Literal(literal), false)
		k.Remove(keeper.Literal(now), false)
		k.Remove(keeper.Literal(now), true)
	})
	n.run(`read _`) // orders are carried out in turn
	same(t, "existing after its removal", exists(now), false)
	same(t, "existing while ranks run", exists(matched), true)

	create("now") // its pattern is forgotten
	n.end(unix.SIGKILL, 0)
	n.awaitGone()
	for path, want := range map[string]bool{now: true, matched: false, inFolder: false, literal: false, kept: true} {
		same(t, "the existence of "+path, exists(path), want)
	}
}

func TestTheKeeperCleansUpAfterItsNodeIsKilled(t *testing.T) {
	newParent(t) // so that the keeper lands here, and can be waited for
	folder := t.TempDir()
	leftover, fifo := newFile(t, folder+"/leftover", "", 0o600), folder+"/fifo"
	check(t, unix.Mkfifo(fifo, 0o600))
	printed, err := os.OpenFile(fifo, os.O_RDWR, 0)
	check(t, err)
	defer printed.Close()
	check(t, printed.SetDeadline(testenv.Deadline()))

	node := exec.Command(sys.OwnProgram, leftover)
	node.Env = append(os.Environ(), nodeVariable+`=exec >'`+fifo+`'; echo $PPID $$; `+escaper+`exec sleep 600`)
	check(t, node.Start())
	var keeperPID, rankPID, escaped int
	_, err = fmt.Fscan(printed, &keeperPID, &rankPID, &escaped)
	check(t, errors.Join(err, node.Process.Kill()))
	_ = node.Wait() // it was killed

	awaitState(t, keeperPID, "Z")
	_, err = unix.Wait4(keeperPID, nil, 0, nil)
	check(t, err)
	same(t, "the rank", stateOf(rankPID), "gone")
	same(t, "the process that left its session", stateOf(escaped), "gone")
	same(t, "the file's existence", exists(leftover), false)
}

func TestTheNodeSweepsUpAfterItsKeeperIsKilled(t *testing.T) {
	earlier := exec.Command("sleep", "600") // as in `x & exec mpiexec`
	earlier.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	check(t, earlier.Start())
	defer killOrphan(t, earlier.Process.Pid)
	parent := newParent(t)
	same(t, "having strangers", parent.HasStrangers(), true)

	helper := exec.Command("sleep", "600")
	wait, err := parent.Supervisor.Start(helper)
	check(t, err)
	defer func() {
		_ = helper.Process.Kill() // the test tells if it has ended
		_ = wait()
	}()
	neighbor := newNodeOf(t, parent).run(`read _`)

	n := newNodeOf(t, parent)
	leftover := newFile(t, t.TempDir()+"/leftover", "", 0o600)
	n.order(func(k *keeper.Keeper) { k.Remove(keeper.Literal(leftover), false) })
	r := n.run(escaper + `read _`)
	escaped := r.printedPID()

	check(t, sys.Kill(n.keeper.PID(), unix.SIGKILL))
	same(t, "the cause", expect[died](n).err.Error(), fmt.Sprintf("the keeper (pid %d) was killed by SIGKILL", n.keeper.PID()))
	same(t, "the outcome", expect[gone](n).Outcome, keeper.Outcome{})
	same(t, "the rank", stateOf(r.pid), "gone")
	same(t, "the process that left its session", stateOf(escaped), "gone")
	same(t, "the file's existence", exists(leftover), false)
	for _, spared := range []int{earlier.Process.Pid, helper.Process.Pid, neighbor.pid} {
		awaitState(t, spared, "S")
	}
}

func TestRanksDieWithTheKeeperEvenIfNobodySweeps(t *testing.T) {
	n := newNode(t)
	r := n.run(`read _`)
	resume := make(chan struct{})
	defer close(resume)
	n.order(func(k *keeper.Keeper) {
		_ = sys.Kill(k.PID(), unix.SIGKILL) // or else the rank lives on
		<-resume
	})
	awaitState(t, r.pid, "Z", "gone") // The keeper's last thread may still have reaped it.
}

func TestAKeeperThatLacksThreadsSaysSo(t *testing.T) {
	n := newNode(t)
	stderr, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", n.keeper.PID()), os.O_WRONLY, 0)
	check(t, err)
	defer stderr.Close()
	_, err = stderr.WriteString("runtime: failed to create new OS thread (have 5 already; errno=11)\nfatal error: newosproc\n")
	check(t, errors.Join(err, sys.Kill(n.keeper.PID(), unix.SIGKILL)))
	if cause := expect[died](n).err; !errors.Is(cause, unix.EAGAIN) {
		t.Errorf("the cause is %q, want EAGAIN", cause)
	}
}

func TestReapStrangersLeavesHelpersToTheirOwners(t *testing.T) {
	parent := newParent(t)
	stranger, helper := exec.Command("true"), exec.Command("true")
	wait, err := parent.Supervisor.Start(helper)
	check(t, errors.Join(err, stranger.Start()))
	awaitState(t, stranger.Process.Pid, "Z")
	awaitState(t, helper.Process.Pid, "Z")
	parent.ReapStrangers()
	same(t, "the stranger", stateOf(stranger.Process.Pid), "gone")
	check(t, wait())
}

func TestAKeeperWhoseLeaseRunsOutSaysSoAndKills(t *testing.T) {
	parent := newParent(t)
	n := newNodeOf(t, parent)
	r := n.run(`read _`)
	n.order(func(*keeper.Keeper) { parent.Lease(10 * time.Millisecond) })
	expect[died](n)
	n.awaitGone()
	same(t, "the rank", stateOf(r.pid), "gone")
}
