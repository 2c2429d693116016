package sys_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/internal/sys"
	"github.com/muster/muster/internal/testenv"
)

// ownerVariable makes this binary a process that starts a helper, prints its id, and exits.
const ownerVariable = "MUSTER_TEST_OWNER"

func TestMain(m *testing.M) {
	if os.Getenv(ownerVariable) != "" {
		helper := tiedCommand("sleep", "600")
		if _, err := new(sys.Supervisor).Start(helper); err != nil {
			panic(err)
		}
		fmt.Println(helper.Process.Pid)
		os.Exit(0)
	}
	testenv.Main(m)
}

func tiedCommand(name string, args ...string) *exec.Cmd {
	command := exec.Command(name, args...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	return command
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	check(t, testenv.Eventually(func() error {
		if !holds() {
			return errors.New("waited in vain for " + what)
		}
		return nil
	}))
}

func isDead(pid int) bool {
	p, exists := sys.ReadProcess(pid)
	return !exists || p.IsZombie()
}

// onAThreadThatEnds returns once the thread that has made the call is gone.
func onAThreadThatEnds(t *testing.T, call func()) {
	t.Helper()
	thread := make(chan int)
	var try func()
	try = func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // the main thread never ends
			go try()
			return
		}
		call()
		thread <- unix.Gettid()
	}
	go try()
	folder := fmt.Sprint("/proc/self/task/", <-thread)
	await(t, "the thread's end", func() bool {
		_, err := os.Stat(folder)
		return err != nil
	})
}

func TestAHelperOutlivesTheThreadThatAskedForItAndOtherHelpers(t *testing.T) {
	var helpers sys.Supervisor
	cat := tiedCommand("cat")
	input, err := cat.StdinPipe()
	check(t, err)
	var wait func() error
	onAThreadThatEnds(t, func() { wait, err = helpers.Start(cat) })
	check(t, err)

	waitForOther, err := helpers.Start(tiedCommand("true"))
	check(t, err)
	check(t, waitForOther())
	for range 20 { // this would use up a thread that the supervisor had let go of
		onAThreadThatEnds(t, func() {})
	}
	input.Close()
	check(t, wait())
}

func TestAHelperDiesWithItsProcess(t *testing.T) {
	owner := exec.Command(sys.OwnProgram)
	owner.Env = append(os.Environ(), ownerVariable+"=1", "GORACE=atexit_sleep_ms=0")
	printed, err := owner.Output()
	check(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(printed)))
	check(t, err)
	await(t, "the helper's death", func() bool { return isDead(pid) })
}

func pinnedThreads() int {
	stacks := make([]byte, 1<<20)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("sys.runPinned("))
}

func TestHelpersShareOneThreadAndGiveItBack(t *testing.T) {
	var helpers sys.Supervisor
	for range 2 {
		await(t, "the thread's release", func() bool { return pinnedThreads() == 0 })
		var waits []func() error
		for range 3 {
			wait, err := helpers.Start(tiedCommand("true"))
			check(t, err)
			waits = append(waits, wait)
		}
		if _, err := helpers.Start(tiedCommand("/nowhere")); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the start of a missing program gave %v", err)
		}
		if count := pinnedThreads(); count != 1 {
			t.Errorf("%d threads are pinned", count)
		}
		for _, wait := range waits {
			check(t, wait())
		}
	}
}

func TestAHelperStartsWithJustItsOwnSignalsBlocked(t *testing.T) {
	var helpers sys.Supervisor
	maskOf := func(blocked ...syscall.Signal) string {
		helper := tiedCommand("sleep", "600")
		wait, err := helpers.Start(helper, blocked...)
		check(t, err)
		t.Cleanup(func() {
			check(t, helper.Process.Kill())
			_ = wait() // it was killed
		})
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", helper.Process.Pid))
		check(t, err)
		_, rest, _ := strings.Cut(string(status), "SigBlk:")
		return strings.Fields(rest)[0]
	}
	if mask := maskOf(unix.SIGHUP, unix.SIGTERM); mask != "0000000000004001" {
		t.Errorf("the mask is %s", mask)
	}
	if mask := maskOf(); mask != "0000000000000000" {
		t.Errorf("the next helper's mask is %s", mask)
	}
}

func TestOnlyTheForkedChildInheritsWhatIsPassed(t *testing.T) {
	var helpers sys.Supervisor
	reading, writing, err := sys.Pipe()
	check(t, err)
	defer sys.Close(reading, writing)
	args := []string{"sh", "-c", fmt.Sprintf("test -e /proc/$$/fd/%d", writing)}
	for wantedStatus, passed := range [][]int{{writing}, nil} {
		pid, err := helpers.Fork("/bin/sh", args, &syscall.ProcAttr{}, passed...)
		check(t, err)
		if status := helpers.Reap(pid).ExitStatus(); status != wantedStatus {
			t.Errorf("when %v is passed, the look for the descriptor gives status %d", passed, status)
		}
	}
}

func TestOnlyOrphansThatAreNotSparedAreReaped(t *testing.T) {
	var helpers sys.Supervisor
	helper, orphan, spared := exec.Command("true"), exec.Command("true"), exec.Command("true")
	wait, err := helpers.Start(helper)
	check(t, errors.Join(err, orphan.Start(), spared.Start()))
	forked, err := helpers.Fork(helper.Path, helper.Args, &syscall.ProcAttr{})
	check(t, err)
	for _, pid := range []int{helper.Process.Pid, orphan.Process.Pid, spared.Process.Pid, forked} {
		await(t, "a child's end", func() bool { return isDead(pid) })
	}
	found, reaped := helpers.ReapOrphans(func(p sys.Process) bool { return p.PID == spared.Process.Pid })
	if len(found) != 1 || !slices.Equal(reaped, []int{orphan.Process.Pid}) {
		t.Errorf("it found %v and reaped %v, want only %d", found, reaped, orphan.Process.Pid)
	}
	helpers.Reap(forked)
	check(t, errors.Join(wait(), spared.Wait()))
}

// Signal 0 only asks whether there is anything to signal, so a fault here harms no process.
func TestNoSignalGoesToOurOwnGroupOrToEveryProcess(t *testing.T) {
	for i, err := range []error{sys.Kill(0, 0), sys.Kill(-1, 0), sys.KillGroup(0, 0), sys.KillGroup(-os.Getpid(), 0)} {
		if !errors.Is(err, unix.ESRCH) {
			t.Errorf("call %d gave %v", i, err)
		}
	}
}
